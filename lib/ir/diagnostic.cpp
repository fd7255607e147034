#include "xir/ir/diagnostic.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <vector>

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

/// Tabs become spaces, so that the caret lines up.
std::string printable(std::string_view text) {
  std::string shown = xirrt::printable(text);
  std::ranges::replace(shown, '\t', ' ');
  return shown;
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
                             std::string_view message, std::string_view severity, int firstLine) {
  std::string_view before = text.substr(0, offset), after = text.substr(offset);
  const auto line = std::ranges::count(before, '\n') + firstLine;
  before.remove_prefix(before.rfind('\n') + 1);
  after = after.substr(0, kContextBytes + 1);
  after = after.substr(0, after.find_first_of("\r\n"));
  const std::string left = tail(before, kContextBytes);
  return fmt::format("{}:{}:{}: {}: {}\n  {}{}\n  {}^", printable(name), line, countCharacters(before) + 1,
                     severity, message, left, head(after, kContextBytes),
                     std::string(countColumns(left), ' '));
}

std::string excerpt(std::string_view word) { return head(word, kWordBytes); }

std::string suggestNearest(std::string_view word, std::span<const std::string_view> names) {
  const auto nearest = xirrt::nearestName(word, std::vector<std::string>(names.begin(), names.end()));
  return nearest ? fmt::format("; did you mean {}?", *nearest) : std::string();
}

}  // namespace xir
