// Source files, places in them, and faults shown at those places.
#pragma once

#include <string>
#include <string_view>

#include "xir/ir/program.h"

namespace xir::xetal {

struct File {
  std::string name, text;
  /// The file's name without its folder, so that a bundle does not depend on where its sources lie.
  std::string shortName;
  bool isLibrary = false;
};

struct Place {
  const File* file = nullptr;
  uint32_t offset = 0;
  Position position;
};

/// The line of `place`, with a caret.
std::string diagnosticAt(const Place& place, std::string_view message, std::string_view severity = "error");

[[noreturn]] inline void fail(const Place& place, std::string_view message) {
  throw Error(diagnosticAt(place, message));
}

/// Counts one level of a recursive walk for as long as it lives. All walks share the stack that `translate`
/// provides, and this bound keeps them within it.
class Level {
 public:
  static constexpr int kMost = 30000;

  explicit Level(int& depth) : depth_(++depth) {}
  Level(const Level&) = delete;
  ~Level() { --depth_; }

  bool tooDeep() const { return depth_ > kMost; }

 private:
  int& depth_;
};

}  // namespace xir::xetal
