#include "xir/ir/diagnostic.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

namespace xir {
namespace {

constexpr size_t kContextBytes = 60;  // Shown on each side of the caret.
constexpr size_t kWordBytes = 48;

bool continuesCharacter(char c) { return (static_cast<uint8_t>(c) & 0xc0) == 0x80; }

size_t countCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continuesCharacter);
}

/// Tabs become spaces, so that the caret lines up; control characters and stray bytes become `?`.
std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t size = characterSize(text);
    const auto lead = static_cast<uint8_t>(text[0]);
    const bool c1Control = size == 2 && lead == 0xc2 && static_cast<uint8_t>(text[1]) < 0xa0;
    if (size == 0 || lead < 0x20 || lead == 0x7f || c1Control)
      out += lead == '\t' ? ' ' : '?';
    else
      out += text.substr(0, size);
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return out;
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

/// Insertions, deletions, substitutions and swaps of neighbours each cost one.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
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
                     message, left, head(after, kContextBytes), std::string(countCharacters(left), ' '));
}

std::string excerpt(std::string_view word) { return head(word, kWordBytes); }

std::string suggestNearest(std::string_view word, std::span<const std::string_view> names) {
  if (word.size() > kWordBytes) return {};
  std::string_view nearest;
  size_t least = word.size() / 3 + 1;
  for (std::string_view name : names) {
    if (name.size() >= word.size() + least || word.size() >= name.size() + least) continue;
    if (const size_t distance = editDistance(word, name); distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest.empty() ? std::string() : fmt::format("; did you mean {}?", nearest);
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
