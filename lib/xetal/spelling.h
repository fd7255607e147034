// The display spelling, turned back into the ASCII that it stands for. The two may be mixed freely.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xir::xetal {

struct Ascii {
  /// Without comments. Strings, and characters that stand for nothing, are as they were.
  std::string text;
  /// For each byte of `text`, and then for its end, the offset in the source. They never decrease.
  std::vector<uint32_t> origins;
};

Ascii toAscii(std::string_view source);

/// The size of the string literal that begins `text`. One with no closing quote ends with its line.
size_t stringSize(std::string_view text);

}  // namespace xir::xetal
