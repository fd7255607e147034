#include "spelling.h"

#include <algorithm>
#include <array>

namespace xir::xetal {
namespace {

struct Glyph {
  std::string_view shown, ascii;
};

// The spaces keep a symbol from joining the name before it. A minus is read as if it were typed.
constexpr auto kGlyphs = std::to_array<Glyph>({
    {"\u0332", "_"}, {"←", " := "}, {"→", " -> "}, {"◆", ";"},    {"⋄", ";"},   {"−", "-"},   {"×", " * "},
    {"÷", " / "},    {"≠", " != "}, {"≤", " <= "}, {"≥", " >= "}, {"∧", " & "}, {"∨", " | "}, {"⍺", "_l"},
    {"⍵", "_r"},     {"α", "_l"},   {"ω", "_r"},   {"ₗ", "_l"},   {"ᵣ", "_r"},  {"⎕", "[]"},  {"▷", " |> "},
});

/// Small characters, of which a run stands for `before`, their plain forms, and `after`.
struct Alphabet {
  std::string_view shown, ascii, before, after;
};

constexpr auto kAlphabets = std::to_array<Alphabet>({
    {"ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ", "abcdefghijklmnoprstuvwxyz", "", ":"},
    {"₀₁₂₃₄₅₆₇₈₉", "0123456789", "_", ""},
    {"⁰¹²³⁴⁵⁶⁷⁸⁹⁻·", "0123456789-.", "^", ""},
});

constexpr std::string_view kLamp = "⍝", kRaisedEquals = "⁼";

bool continuesCharacter(char c) { return (static_cast<uint8_t>(c) & 0xc0) == 0x80; }

/// Takes a character of `alphabet` off the front of `text`, and gives its plain form, or else 0.
char takeLetter(const Alphabet& alphabet, std::string_view& text) {
  std::string_view rest = alphabet.shown;
  for (const char plain : alphabet.ascii) {
    const size_t size = std::find_if_not(rest.begin() + 1, rest.end(), continuesCharacter) - rest.begin();
    if (text.starts_with(rest.substr(0, size))) {
      text.remove_prefix(size);
      return plain;
    }
    rest.remove_prefix(size);
  }
  return 0;
}

/// Takes what is not ASCII off the front of `text`, and gives what it stands for.
std::string takeGlyphs(std::string_view& text) {
  for (const Glyph& glyph : kGlyphs) {
    if (!text.starts_with(glyph.shown)) continue;
    text.remove_prefix(glyph.shown.size());
    return std::string(glyph.ascii);
  }
  for (const Alphabet& alphabet : kAlphabets) {
    std::string run(alphabet.before);
    while (const char plain = takeLetter(alphabet, text)) run += plain;
    if (run == alphabet.before) continue;
    run += alphabet.after;
    if (!text.starts_with(kRaisedEquals)) return run;
    text.remove_prefix(kRaisedEquals.size());
    return '"' + run + "\" ";
  }
  const char unknown = text[0];
  text.remove_prefix(1);
  return {unknown};
}

}  // namespace

size_t stringSize(std::string_view text) {
  size_t size = 1;
  for (bool escaped = false; size < text.size() && text[size] != '\n'; ++size) {
    if (text[size] == '"' && !escaped) return size + 1;
    escaped = text[size] == '\\' && !escaped;
  }
  return size;
}

Ascii toAscii(std::string_view source) {
  Ascii ascii;
  for (std::string_view rest = source; !rest.empty();) {
    const auto origin = static_cast<uint32_t>(source.size() - rest.size());
    if (rest[0] == '#' || rest.starts_with(kLamp)) {
      rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
    } else if (static_cast<uint8_t>(rest[0]) >= 0x80) {
      ascii.text += takeGlyphs(rest);
      ascii.origins.resize(ascii.text.size(), origin);
    } else {
      const size_t size = rest[0] == '"' ? stringSize(rest) : 1;
      ascii.text += rest.substr(0, size);
      for (uint32_t i = 0; i < size; ++i) ascii.origins.push_back(origin + i);
      rest.remove_prefix(size);
    }
  }
  ascii.origins.push_back(static_cast<uint32_t>(source.size()));
  return ascii;
}

}  // namespace xir::xetal
