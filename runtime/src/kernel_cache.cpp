#include "kernel_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "xirrt/device.h"
#include "xirrt/file.h"

namespace xirrt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".xirkernel";
/// An older draft is of a process that was killed.
constexpr std::chrono::hours kLongestWrite{1};

std::string digestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// Makes the folder if it is missing, and says whether nobody else can reach into it, or put another in its
/// place.
bool makePrivate(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat own {
  }, parent{};
  if (::lstat(folder.c_str(), &own) != 0 || ::stat(folder.parent_path().c_str(), &parent) != 0) return false;
  const bool open = (parent.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH;
  return S_ISDIR(own.st_mode) && own.st_uid == ::geteuid() && (own.st_mode & (S_IRWXG | S_IRWXO)) == 0 &&
         (parent.st_uid == own.st_uid || parent.st_uid == 0) && !open;
}

}  // namespace

std::string defaultCacheFolder() {
  if (const char* folder = std::getenv("XIR_CACHE_DIR")) return folder;
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches && *caches == '/')
    return fs::path(caches) / "xir";
  if (const char* home = std::getenv("HOME"); home && *home == '/') return fs::path(home) / ".cache/xir";
  return "";
}

KernelCache::KernelCache(const std::string& folder, uint64_t limitBytes) : limitBytes_(limitBytes) {
  const fs::path kernels = fs::path(folder) / "kernels";
  if (!folder.empty() && makePrivate(kernels)) folder_ = kernels;
}

std::string KernelCache::keyOf(std::initializer_list<std::string_view> parts) {
  std::string digests;
  for (const std::string_view part : parts) digests += digestOf(part);
  return digestOf(digests);
}

std::optional<std::string> KernelCache::find(const std::string& key) const {
  if (!enabled()) return std::nullopt;
  try {
    const std::string entry = readFile(pathOf(key));
    // The checksum is as long as a key, and covers it, so that an entry under the wrong name misses.
    std::string binary = entry.substr(std::min(entry.size(), key.size()));
    if (!entry.starts_with(keyOf({key, binary}))) return std::nullopt;
    std::error_code ignored;
    fs::last_write_time(pathOf(key), fs::file_time_type::clock::now(), ignored);
    return binary;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void KernelCache::store(const std::string& key, std::string_view binary) const {
  if (!enabled()) return;
  try {
    writeFileParts(pathOf(key), {keyOf({key, binary}), binary});
  } catch (const std::runtime_error&) {
    // A full disk costs only a later build.
  }
  trim();
}

void KernelCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code fault;
  for (fs::directory_iterator file(folder_, fault); !fault && file != end(file); file.increment(fault)) {
    std::error_code gone;
    Entry entry{file->last_write_time(gone), file->file_size(gone), file->path()};
    if (gone) continue;
    if (isDraft(entry.path) && fs::file_time_type::clock::now() - entry.used > kLongestWrite)
      fs::remove(entry.path, gone);
    if (entry.path.extension() == kExtension) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limitBytes_) fs::remove(entry.path, fault);
  }
}

fs::path KernelCache::pathOf(const std::string& key) const { return (folder_ / key).concat(kExtension); }

}  // namespace xirrt
