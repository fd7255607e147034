#include "xirrt/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>

namespace xirrt {

size_t characterSize(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> size);
  for (const char c : text.substr(1, size - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kLeastCode[size] || code > 0x10ffff || surrogate ? 0 : size;
}

size_t printableSize(std::string_view text) {
  const size_t size = characterSize(text);
  const char lead = text[0];
  // The second range of controls is U+0080 to U+009F.
  const bool control = size == 1 ? lead == '\x7f' || (lead < ' ' && lead != '\n' && lead != '\t')
                                 : size == 2 && lead == '\xc2' && (text[1] & 0xe0) == 0x80;
  return control ? 0 : size;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t size = printableSize(text);
    size > 0 ? shown += text.substr(0, size)
             : shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return shown;
}

template <class T>
Reading readNumber(std::string_view word, T& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, fault] = std::from_chars(word.begin(), word.end(), number);
  // A NaN may not have a payload, as in `nan(1)`.
  if (fault == std::errc::invalid_argument || end != word.end() || word.ends_with(')')) return Reading::Word;
  if (fault == std::errc()) return Reading::Number;
  if constexpr (std::is_floating_point_v<T>) {
    // `from_chars` does not say which end of the range was passed.
    static const locale_t kPlain = ::newlocale(LC_ALL_MASK, "C", nullptr);
    number = ::strtod_l(std::string(word).c_str(), nullptr, kPlain);
    if (std::isfinite(number)) return Reading::Number;
  }
  return Reading::Misfit;
}

template Reading readNumber(std::string_view, int32_t&);
template Reading readNumber(std::string_view, int64_t&);
template Reading readNumber(std::string_view, double&);

}  // namespace xirrt
