#include "xirrt/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "xirrt/error.h"

namespace xirrt {
namespace {

namespace fs = std::filesystem;

/// An open file, with the words for its faults.
class Descriptor {
 public:
  /// Opens `file`, which the user knows as `path`.
  Descriptor(const std::string& file, int flags, std::string path)
      : path_(std::move(path)), writing_((flags & O_ACCMODE) != O_RDONLY) {
    const int stream = writing_ ? STDOUT_FILENO : STDIN_FILENO;
    number_ =
        file == "-" ? ::fcntl(stream, F_DUPFD_CLOEXEC, 0) : ::open(file.c_str(), flags | O_CLOEXEC, 0666);
    require(number_ >= 0);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }

  void require(bool succeeded) const {
    if (!succeeded) fail(std::generic_category().message(errno));
  }

  [[noreturn]] void fail(std::string_view cause) const {
    const std::string_view stream = writing_ ? "standard output" : "standard input";
    throw Error(
        fmt::format("cannot {} {}: {}", writing_ ? "write" : "read", path_ == "-" ? stream : path_, cause));
  }

  /// 0 for anything but a regular file.
  size_t size() const {
    struct stat status {};
    require(::fstat(number_, &status) == 0);
    return S_ISREG(status.st_mode) ? status.st_size : 0;
  }

  std::string readAll(size_t mostBytes) const {
    const auto limit = [&](size_t bytes) {
      if (bytes > mostBytes) fail(fmt::format("it is larger than the limit of {} MiB", mostBytes >> 20));
      return bytes;
    };
    std::string contents;
    contents.reserve(limit(size()));
    std::array<char, 1 << 16> block;
    while (const ssize_t count = ::read(number_, block.data(), block.size())) {
      require(count > 0 || errno == EINTR);
      if (count < 0) continue;
      limit(contents.size() + count);
      contents.append(block.data(), count);
    }
    return contents;
  }

  /// Closes too, since some file systems report a full disk only then.
  void writeAll(const std::function<void(const Sink&)>& produce) {
    produce([&](std::string_view rest) {
      while (!rest.empty()) {
        const ssize_t count = ::write(number_, rest.data(), rest.size());
        require(count >= 0 || errno == EINTR);
        if (count > 0) rest.remove_prefix(count);
      }
    });
    require(::close(std::exchange(number_, -1)) == 0);
  }

 private:
  std::string path_;
  bool writing_;
  int number_ = -1;
};

}  // namespace

std::string readFile(const std::string& path, size_t mostBytes) {
  return Descriptor(path, O_RDONLY, path).readAll(mostBytes);
}

FileBytes mapFile(const std::string& path, size_t mostReadBytes) {
  const Descriptor file(path, O_RDONLY, path);
  const size_t size = path == "-" ? 0 : file.size();
  if (size == 0) {
    const auto contents = std::make_shared<std::string>(file.readAll(mostReadBytes));
    return {{contents, reinterpret_cast<std::byte*>(contents->data())}, contents->size()};
  }
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  file.require(start != MAP_FAILED);
  return {{static_cast<std::byte*>(start), [size](std::byte* mapped) { ::munmap(mapped, size); }}, size};
}

void writeFile(const std::string& path, std::string_view contents) { writeFileParts(path, {contents}); }

void writeFileParts(const std::string& path, std::initializer_list<std::string_view> parts) {
  streamFile(path, [&](const Sink& sink) {
    for (const std::string_view part : parts) sink(part);
  });
}

void streamFile(const std::string& path, const std::function<void(const Sink&)>& produce) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  // Streams and devices cannot be replaced.
  if (path == "-" || (exists && !S_ISREG(old.st_mode)))
    return Descriptor(path, O_WRONLY, path).writeAll(produce);

  const fs::path target = exists ? fs::canonical(path) : fs::path(path);
  const fs::path draft =
      target.parent_path() / fmt::format(".xir-{:x}-{:x}", ::getpid(), std::random_device()());
  Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL, path);
  try {
    if (exists) file.require(::fchmod(file.number(), old.st_mode & ACCESSPERMS) == 0);
    file.writeAll(produce);
    file.require(::rename(draft.c_str(), target.c_str()) == 0);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

std::string extensionOf(const std::string& path) {
  std::string extension = fs::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace xirrt
