#include "xirrt/file.h"

#include <array>
#include <cctype>
#include <filesystem>

#include "mapping.h"

namespace xirrt {
namespace {

/// A smaller file is read within a millisecond, and is then safe from whatever happens to it.
constexpr off_t kLeastMappedBytes = 4 << 20;

/// The size is 0 for anything but a regular file.
struct stat openToRead(Descriptor& file, const std::string& path) {
  path == "-" ? file.share(STDIN_FILENO) : file.take(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  file.require(::fstat(file.number(), &status) == 0);
  if (!S_ISREG(status.st_mode)) status.st_size = 0;
  return status;
}

std::string readAll(const Descriptor& file, size_t expectedBytes, size_t mostBytes) {
  const auto limit = [&](size_t bytes) {
    if (bytes > mostBytes) file.fail(fmt::format("it is larger than the limit of {} MiB", mostBytes >> 20));
    return bytes;
  };
  std::string contents;
  contents.reserve(limit(expectedBytes));
  std::array<char, 1 << 16> block;
  while (const size_t count =
             file.transfer([&](int number) { return ::read(number, block.data(), block.size()); })) {
    limit(contents.size() + count);
    contents.append(block.data(), count);
  }
  return contents;
}

}  // namespace

std::string readFile(const std::string& path, size_t mostBytes) {
  Descriptor file(Descriptor::Use::Read, path);
  const size_t size = openToRead(file, path).st_size;
  return readAll(file, size, mostBytes);
}

FileBytes mapFile(const std::string& path, size_t mostReadBytes) {
  Descriptor file(Descriptor::Use::Read, path);
  const struct stat status = openToRead(file, path);
  if (path != "-" && status.st_size >= kLeastMappedBytes) return mapWhole(file, path, status);
  const size_t size = status.st_size;
  const auto contents = std::make_shared<std::string>(
      readAll(file, size, path == "-" ? mostReadBytes : std::max(size, mostReadBytes)));
  return {{contents, reinterpret_cast<std::byte*>(contents->data())}, contents->size()};
}

std::string extensionOf(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace xirrt
