// An open file, with the words for its faults.
#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "xirrt/error.h"

namespace xirrt {

class Descriptor {
 public:
  enum class Use : uint8_t { Read, Write };

  /// Holds nothing until `take`. The user knows the file as `path`.
  Descriptor(Use use, std::string path) : use_(use), path_(std::move(path)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  /// Takes what `open` or its like has given.
  void take(int number) { require((number_ = number) >= 0); }
  /// Takes a copy of one of the process's descriptors, which shares its position.
  void share(int number) { take(::fcntl(number, F_DUPFD_CLOEXEC, 0)); }
  int number() const { return number_; }

  void require(bool succeeded) const {
    if (!succeeded) fail(std::generic_category().message(errno));
  }

  [[noreturn]] void fail(std::string_view cause) const {
    const bool writing = use_ == Use::Write;
    const std::string_view stream = writing ? "standard output" : "standard input";
    throw Error(
        fmt::format("cannot {} {}: {}", writing ? "write" : "read", path_ == "-" ? stream : path_, cause));
  }

  /// Makes a `read` or `write` that gives a count. A parent process may have left a stream non-blocking.
  size_t transfer(const auto& call) const {
    while (true) {
      if (const ssize_t count = call(number_); count >= 0) return count;
      require(errno == EINTR || errno == EAGAIN);
      pollfd ready{number_, static_cast<short>(use_ == Use::Write ? POLLOUT : POLLIN), 0};
      ::poll(&ready, 1, -1);
    }
  }

 private:
  Use use_;
  std::string path_;
  int number_ = -1;
};

}  // namespace xirrt
