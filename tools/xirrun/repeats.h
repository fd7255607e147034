// The repeats of one xirrun, and what changes between them.
#pragma once

#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "flags.h"
#include "xirrt/session.h"

namespace xirrun {

class Repeats {
 public:
  /// Reads the inputs, and finds the slips in the flags that need no device.
  Repeats(const xirrt::Manifest& manifest, const Flags& flags);

  /// Binds the inputs, and tells the session how they change.
  /// Brings in the pages of large mapped inputs until the thread is destroyed, as while the device starts.
  std::jthread readAhead() const;
  void prepare(xirrt::Session& session);

  /// Makes every repeat. `save` may be empty, or is called after each with its number from 0.
  void run(xirrt::Session& session, const std::function<void(int64_t)>& save);

  /// Those of the first repeat before `prepare`. Under `--check`, those of the last repeat after `run`.
  std::span<const xirrt::Array> inputs() const { return inputs_; }

 private:
  xirrt::Array read(int input) const;
  void bind(xirrt::Session& session, int input);
  void runSome(xirrt::Session& session, int64_t times);
  void recallInputs(xirrt::Session& session);

  const xirrt::Manifest& manifest_;
  const Flags& flags_;
  std::vector<const std::string*> values_;  ///< Of each input's `--bind`.
  std::vector<xirrt::Array> inputs_;
  std::vector<xirrt::Link> links_;
  std::vector<std::pair<int, int64_t>> steps_;
  std::vector<int> refreshed_;
};

}  // namespace xirrun
