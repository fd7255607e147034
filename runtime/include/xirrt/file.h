// Whole files in and out. The path `-` is the standard stream, and every fault is an Error that names the
// path.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace xirrt {

inline std::string_view asChars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A file's contents, read-only, which live as long as any copy of `data`.
struct FileBytes {
  std::shared_ptr<std::byte> data;
  size_t size = 0;

  std::string_view view() const { return asChars({data.get(), size}); }
};

/// Takes the pieces of some contents, in order.
using Sink = std::function<void(std::string_view)>;

/// What is read into memory has a limit, since a stream need never end.
inline constexpr size_t kMostReadBytes = size_t{1} << 30;

std::string readFile(const std::string& path, size_t mostBytes = kMostReadBytes);

/// Maps a large regular file, of any size, without copying it. Reads anything else, such as a pipe.
FileBytes mapFile(const std::string& path, size_t mostReadBytes = kMostReadBytes);

/// Throws an Error if a file that is still mapped has been written to.
void checkMappedFiles();
/// For a handler of SIGBUS: the same Error's text if the address is in a mapped file, or else null.
const char* truncationAt(const void* address);

/// Writes the file whole or not at all: a reader sees the old contents or the new. Links are followed, and
/// the old file's owner and permissions are kept.
void writeFile(const std::string& path, std::string_view contents);
void writeFileParts(const std::string& path, std::initializer_list<std::string_view> parts);
void streamFile(const std::string& path, const std::function<void(const Sink&)>& produce);

/// Throws the Error that writing would begin with. Gives the file's one true name, or nothing for a stream.
std::string checkWritable(const std::string& path);
/// Whether it is what a killed writer leaves, on a file system where every file has a name.
bool isDraft(const std::string& path);

/// In lower case, with its dot; empty if there is none.
std::string extensionOf(const std::string& path);

}  // namespace xirrt
