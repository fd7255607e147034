// The host's side of the protocol for failed checks, which `Site` describes. It touches no device.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xirrt/manifest.h"

namespace xirrt {

/// A loop that the host is running.
class OpenLoop {
 public:
  /// `counts` are those of its items, or one for them all.
  OpenLoop(const Loop& loop, std::vector<int64_t> counts);

  int64_t trips() const { return trips_; }
  int64_t trip() const { return trip_; }
  void advance();

  /// No failure in the coming trip of the last of `nest`, or in a later one, has a key that begins lower.
  static std::vector<uint64_t> leastKey(std::span<const OpenLoop> nest);

 private:
  void skipFinished();

  std::span<const Level> path_;
  std::vector<int64_t> counts_;
  int64_t trips_ = 0, trip_ = 0;
  int64_t item_ = 0;  ///< The first that needs this trip.
};

/// The host's copy of the status buffer, and the search for the least key.
class Status {
 public:
  explicit Status(std::span<const Site> sites);

  /// The size of a buffer that holds any key.
  static int64_t bytesFor(std::span<const Site> sites);

  /// What the device's buffer must hold before the next run.
  std::span<const uint32_t> words() const { return words_; }
  /// Where the device's first word is to be read to.
  uint32_t& least() { return words_[kLeast]; }

  /// After a first run: whether a check failed.
  bool failed() const { return words_[kLeast] != kNone; }

  /// Whether a failure whose key begins with these numbers could still lower `least`.
  bool couldLower(std::span<const uint64_t> keyPrefix) const;

  /// Takes `least` as the key's next word. Gives the message if that ends the key; otherwise another run is
  /// needed.
  std::optional<std::string> learn();

  /// Forgets the key, ready for a first run.
  void reset();

 private:
  static constexpr size_t kLeast = 0, kKnown = 1, kKey = 2;
  static constexpr uint32_t kNone = UINT32_MAX;

  void append(uint32_t word);
  uint64_t number(size_t index) const;

  std::span<const Site> sites_;
  std::vector<uint32_t> words_;
};

}  // namespace xirrt
