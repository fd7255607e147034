// Built kernels, kept between processes. Entries are code that will run, so the folder must be its user's
// alone. They are written whole and carry a checksum, and any fault is a miss: the cache never fails a run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace xirrt {

class KernelCache {
 public:
  static constexpr uint64_t kDefaultLimit = uint64_t{512} << 20;

  /// An empty `folder`, or one that cannot be made private, gives a cache that holds nothing.
  explicit KernelCache(const std::string& folder, uint64_t limitBytes = kDefaultLimit);

  /// The parts are everything that the built kernel depends on.
  static std::string keyOf(std::initializer_list<std::string_view> parts);

  bool enabled() const { return !folder_.empty(); }
  std::optional<std::string> find(const std::string& key) const;
  /// Also removes the entries that were used longest ago, until the rest are within the limit.
  void store(const std::string& key, std::string_view binary) const;

 private:
  void trim() const;
  std::filesystem::path pathOf(const std::string& key) const;

  std::filesystem::path folder_;
  uint64_t limitBytes_;
};

}  // namespace xirrt
