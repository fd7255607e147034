// Text that someone else wrote: its characters, its numbers, and how to show it safely.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xirrt {

/// The size of the well-formed UTF-8 character that begins `text`, or 0. The text is not empty.
size_t characterSize(std::string_view text);

/// As `characterSize`, but 0 for any control character other than newline and tab.
size_t printableSize(std::string_view text);

/// Spells out as `\xNN` each byte that is no part of a printable character. What it gives, it leaves alone.
std::string printable(std::string_view text);

enum class Reading : uint8_t { Number, Misfit, Word };

/// Reads the whole word as a decimal i32, i64 or f64, whatever the locale. Underflow is only rounding.
template <class T>
Reading readNumber(std::string_view word, T& number);

}  // namespace xirrt
