#include "lexer.h"

#include <fmt/core.h>

#include <array>

#include "xir/ir/diagnostic.h"

namespace xir {
namespace {

enum class Kind : uint8_t { Word, Space, Punctuation, Quote, Comment };

constexpr auto kKinds = [] {
  std::array<Kind, 256> kinds{};
  for (uint8_t c : std::string_view(" \t\r\v\f")) kinds[c] = Kind::Space;
  for (uint8_t c : std::string_view("[]={}")) kinds[c] = Kind::Punctuation;
  kinds['"'] = Kind::Quote;
  kinds['#'] = Kind::Comment;
  return kinds;
}();

Kind kindOf(char c) { return kKinds[static_cast<uint8_t>(c)]; }

const char* skip(Kind kind, const char* from, const char* end) {
  while (from != end && kindOf(*from) == kind) ++from;
  return from;
}

const char* endOfString(const char* quote, const char* end) {
  for (const char* c = quote + 1; c != end; ++c) {
    if (*c == '"') return c + 1;
    if (*c == '\\' && c + 1 != end) ++c;
  }
  throw SyntaxError({quote, 1}, "the string has no closing quote");
}

}  // namespace

// Whatever was expected, a comma within a word is the likelier fault.
SyntaxError::SyntaxError(std::string_view token, const std::string& message)
    : Error(token.starts_with('"') || token.find(',') == std::string_view::npos
                ? message
                : message + "; XIR separates items with spaces, not commas"),
      at_(token.data()) {}

SyntaxError SyntaxError::within(std::string_view text, std::string_view token) const {
  SyntaxError outer(token, what());
  outer.notes_ =
      '\n' + formatDiagnostic("<hex>", text, at_ - text.data(), "in this decoded text", "note") + notes_;
  return outer;
}

std::string SyntaxError::render(std::string_view fileName, std::string_view text) const {
  return formatDiagnostic(fileName, text, at_ - text.data(), what()) + notes_;
}

void Lexer::scan(const char* from) {
  const char* end = line_.data() + line_.size();
  const char* start = skip(Kind::Space, from, end);
  switch (start == end ? Kind::Comment : kindOf(*start)) {
    case Kind::Word: token_ = {start, skip(Kind::Word, start, end)}; break;
    case Kind::Punctuation: token_ = {start, 1}; break;
    case Kind::Quote: token_ = {start, endOfString(start, end)}; break;
    default: token_ = {from, from};
  }
}

bool Lexer::nextLine() {
  while (!rest_.empty()) {
    line_ = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line_.size() + 1, rest_.size()));
    ++lineNumber_;
    scan(line_.data());
    if (!token_.empty()) return true;
  }
  return false;
}

std::optional<std::string_view> Lexer::takeBlock() {
  const std::string closing = std::string(indent()) + '}';
  const char* start = rest_.data();
  while (!rest_.empty() && !rest_.starts_with(closing)) {
    rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size() - 1) + 1);
    ++lineNumber_;
  }
  const std::string_view block(start, rest_.data());
  return nextLine() ? std::optional(block) : std::nullopt;
}

std::string_view Lexer::take() {
  const std::string_view token = token_;
  scan(token.data() + token.size());
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) failExpecting(fmt::format("'{}'", token));
}

void Lexer::expectLineEnd() const {
  if (!token_.empty()) failExpecting("the end of the line");
}

void Lexer::failExpecting(std::string_view what) const {
  const std::string found = token_.empty() ? "the end of the line" : fmt::format("'{}'", excerpt(token_));
  throw SyntaxError(token_, fmt::format("expected {}, but found {}", what, found));
}

}  // namespace xir
