#include "xirrt/host_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <map>
#include <optional>

#include "xirrt/print.h"

namespace xirrt {
namespace {

/// The file names of one version of control groups.
struct Hierarchy {
  std::string_view marker;  ///< What precedes the group's path in /proc/self/cgroup.
  const char *mount, *limit, *usage, *statPrefix;
};
constexpr Hierarchy kHierarchies[] = {
    {"0::", "/sys/fs/cgroup", "/memory.max", "/memory.current", ""},
    {":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_"}};

std::optional<int64_t> numberIn(const std::string& path) {
  int64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

/// Of lines that begin with a name and a number.
std::map<std::string, int64_t> numbersIn(const std::string& path) {
  std::map<std::string, int64_t> numbers;
  std::ifstream file(path);
  std::string rest;
  for (std::string name; file >> name >> numbers[name];) std::getline(file, rest);
  return numbers;
}

/// Cached files count as free, since the kernel drops them first.
int64_t freeInGroup(const Hierarchy& hierarchy, const std::string& folder) {
  const std::optional<int64_t> limit = numberIn(folder + hierarchy.limit);
  if (!limit) return INT64_MAX;
  std::map<std::string, int64_t> stat = numbersIn(folder + "/memory.stat");
  const std::string prefix = hierarchy.statPrefix;
  const int64_t cached = stat[prefix + "active_file"] + stat[prefix + "inactive_file"];
  return *limit - std::max<int64_t>(numberIn(folder + hierarchy.usage).value_or(0) - cached, 0);
}

/// Any enclosing group may set the limit. A container sees its own group at the mount point.
int64_t freeInGroups(const std::string& root) {
  int64_t least = INT64_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const Hierarchy& hierarchy : kHierarchies) {
      const size_t marker = line.find(hierarchy.marker);
      if (marker == std::string::npos) continue;
      const std::string path = line.substr(marker + hierarchy.marker.size()) + '/';
      for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1))
        least = std::min(least, freeInGroup(hierarchy, root + hierarchy.mount + path.substr(0, end)));
    }
  }
  return least;
}

}  // namespace

int64_t freeHostBytes(const std::string& root) {
  std::map<std::string, int64_t> kibibytes = numbersIn(root + "/proc/meminfo");
  const int64_t onMachine = kibibytes.contains("MemAvailable:")
                                ? 1024 * (kibibytes["MemAvailable:"] + kibibytes["SwapFree:"])
                                : INT64_MAX;
  return std::max<int64_t>(std::min(onMachine, freeInGroups(root)) - kUncheckedBytes, 0);
}

void requireHostMemory(int64_t bytes) {
  // The interpreter makes small arrays by the million, and no program can keep enough of them to matter.
  constexpr int64_t kLeastCounted = 4096;
  static std::atomic<int64_t> unchecked = 0;
  if (bytes < kLeastCounted || (bytes < kUncheckedBytes && (unchecked += bytes) < kUncheckedBytes)) return;
  unchecked = 0;
  if (const int64_t available = freeHostBytes(); bytes > available)
    throw OutOfMemory(describeShortage("an array", bytes, "the host's free memory is", available));
}

std::string describeShortage(std::string_view what, int64_t needed, std::string_view limit,
                             int64_t available) {
  return fmt::format("{} needs {} bytes ({}), but {} {} bytes ({})", what, needed, formatBytes(needed), limit,
                     available, formatBytes(available));
}

}  // namespace xirrt
