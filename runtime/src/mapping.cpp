#include "mapping.h"

#include <sys/mman.h>

#include <list>
#include <mutex>
#include <tuple>

namespace xirrt {
namespace {

struct Mapping {
  std::byte* start;
  std::string path;
  struct stat status;
  Error fault;  ///< Made beforehand, since a signal's handler cannot allocate.

  /// A file that has been replaced under its name lives on for those who have it mapped.
  bool hasChanged() const {
    struct stat now {};
    const auto state = [](const struct stat& of) {
      return std::tie(of.st_size, of.st_mtim.tv_sec, of.st_mtim.tv_nsec);
    };
    return ::stat(path.c_str(), &now) == 0 && now.st_dev == status.st_dev && now.st_ino == status.st_ino &&
           state(now) != state(status);
  }
};

std::mutex mutex;
std::list<Mapping> mappings;

}  // namespace

FileBytes mapWhole(const Descriptor& file, const std::string& path, const struct stat& status) {
  const size_t size = status.st_size;
  const Error fault(path +
                    " was changed while it was being read; replace it by renaming, or wait for the run");
  std::list<Mapping> made = {{nullptr, path, status, fault}};
  const auto mapping = made.begin();
  mapping->start = static_cast<std::byte*>(::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0));
  file.require(mapping->start != MAP_FAILED);
  {
    const std::scoped_lock lock(mutex);
    mappings.splice(mappings.end(), made);
  }
  const auto unmap = [mapping, size](std::byte* start) {
    const std::scoped_lock lock(mutex);
    mappings.erase(mapping);
    ::munmap(start, size);
  };
  return {{mapping->start, unmap}, size};
}

void checkMappedFiles() {
  const std::scoped_lock lock(mutex);
  for (const Mapping& mapping : mappings)
    if (mapping.hasChanged()) throw mapping.fault;
}

// The thread that faulted was reading items, so it does not hold the lock.
const char* truncationAt(const void* address) {
  const std::scoped_lock lock(mutex);
  for (const Mapping& mapping : mappings)
    if (address >= mapping.start && address < mapping.start + mapping.status.st_size)
      return mapping.fault.what();
  return nullptr;
}

}  // namespace xirrt
