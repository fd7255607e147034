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

/// Maps a regular file of any size without copying it, and reads anything else, such as a pipe.
FileBytes mapFile(const std::string& path, size_t mostReadBytes = kMostReadBytes);

/// Writes the file whole or not at all: a reader sees the old contents or the new.
void writeFile(const std::string& path, std::string_view contents);
void writeFileParts(const std::string& path, std::initializer_list<std::string_view> parts);
void streamFile(const std::string& path, const std::function<void(const Sink&)>& produce);

/// In lower case, with its dot; empty if there is none.
std::string extensionOf(const std::string& path);

}  // namespace xirrt
