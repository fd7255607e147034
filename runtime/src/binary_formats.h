// The headers of the binary array formats, which say how the items after them are stored.
#pragma once

#include <string>
#include <string_view>

#include "xirrt/array.h"

namespace xirrt {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY", kXtaMagic = "XTLARR01";

/// How a file stores items. NumPy knows more types than XIR does.
struct Storage {
  char kind = 'f';  ///< `b`ool, `i`nteger, `u`nsigned or `f`loat.
  int itemBytes = 8;
  Shape shape;  ///< As the file gives it: the product may overflow.
  size_t offset = 0;
  bool bigEndian = false, columnOrder = false;
};

/// How this runtime stores an array of `type`.
Storage storageOf(const Type& type);

Storage parseNpyHeader(std::string_view file, const std::string& path);
Storage parseXtaHeader(std::string_view file, const std::string& path);

std::string npyHeader(const Type& type);
/// The type is f32, f64 or i64.
std::string xtaHeader(const Type& type, const std::string& path);

}  // namespace xirrt
