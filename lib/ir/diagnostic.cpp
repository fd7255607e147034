#include "xir/ir/diagnostic.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "xirrt/error.h"
#include "xirrt/print.h"
#include "xirrt/suggest.h"

namespace xir {
namespace {

constexpr size_t kContextBytes = 60;  // Shown on each side of the caret.
constexpr size_t kWordBytes = 48;

bool continuesCharacter(char c) { return (static_cast<uint8_t>(c) & 0xc0) == 0x80; }

size_t countCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continuesCharacter);
}

/// The combining marks from U+0300, such as an underline, begin with this byte and take no room.
size_t countColumns(std::string_view text) {
  return countCharacters(text) - std::ranges::count(text, '\xcc');
}

/// Tabs become spaces, so that the caret lines up, and bytes that are not UTF-8 become `?`.
std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t size = characterSize(text);
    out += size == 0 ? "?" : text[0] == '\t' ? " " : text.substr(0, size);
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return xirrt::printable(out);
}

std::string head(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return printable(text);
  while (bytes > 0 && continuesCharacter(text[bytes])) --bytes;
  return printable(text.substr(0, bytes)) + "...";
}

std::string tail(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return printable(text);
  while (bytes > 0 && continuesCharacter(text[text.size() - bytes])) --bytes;
  return "..." + printable(text.substr(text.size() - bytes));
}

}  // namespace

std::string formatDiagnostic(std::string_view name, std::string_view text, size_t offset,
                             std::string_view message, std::string_view severity) {
  std::string_view before = text.substr(0, offset), after = text.substr(offset);
  const auto line = std::ranges::count(before, '\n') + 1;
  before.remove_prefix(before.rfind('\n') + 1);
  after = after.substr(0, after.find_first_of("\r\n"));
  const std::string left = tail(before, kContextBytes);
  return fmt::format("{}:{}:{}: {}: {}\n  {}{}\n  {}^", name, line, countCharacters(before) + 1, severity,
                     message, left, head(after, kContextBytes), std::string(countColumns(left), ' '));
}

std::string_view withoutByteOrderMark(std::string_view name, std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw xirrt::Error(fmt::format("{}:1:1: error: the file is UTF-16; save it as UTF-8", name));
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string excerpt(std::string_view word) { return head(word, kWordBytes); }

std::string suggestNearest(std::string_view word, std::span<const std::string_view> names) {
  const auto nearest = xirrt::nearestName(word, std::vector<std::string>(names.begin(), names.end()));
  return nearest ? fmt::format("; did you mean {}?", *nearest) : std::string();
}

size_t characterSize(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = std::countl_one(lead);
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> size);
  for (char c : text.substr(1, size - 1)) {
    if (!continuesCharacter(c)) return 0;
    code = code << 6 | (static_cast<uint8_t>(c) & 0x3f);
  }
  constexpr std::array<uint32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kLeastCode[size] || code > 0x10ffff || surrogate ? 0 : size;
}

}  // namespace xir
