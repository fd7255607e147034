// Splits XIR into lines of tokens. A token is a view into the text, so it is also its own position.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "xir/ir/program.h"

namespace xir {

/// A fault at a byte of the text being read. Whoever owns that text turns it into a diagnostic.
class SyntaxError : public Error {
 public:
  SyntaxError(std::string_view token, const std::string& message);

  /// This fault in `text`, moved to the hexadecimal `token` that holds `text`. A note keeps the inner place.
  SyntaxError within(std::string_view text, std::string_view token) const;
  std::string render(std::string_view fileName, std::string_view text) const;

 private:
  const char* at_;
  std::string notes_;
};

/// A token is one of `[ ] = { }`, a quoted string, or a run of other characters. At the end of a line it is
/// empty.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text), token_(text.substr(0, 0)) {}

  /// Moves to the next line that holds a token, if there is one.
  bool nextLine();

  /// The white space that begins this line.
  std::string_view indent() const { return line_.substr(0, line_.find_first_not_of(" \t")); }
  /// Gives the lines after this one as they stand, up to the first that has `}` at this one's indentation,
  /// and moves to that brace. With no such line, it gives nothing.
  std::optional<std::string_view> takeBlock();

  std::string_view peek() const { return token_; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void expectLineEnd() const;
  [[noreturn]] void failExpecting(std::string_view what) const;

  Position position() const { return {lineNumber_, static_cast<int>(token_.data() - line_.data()) + 1}; }
  /// An upper bound on the tokens left in this line that spaces separate.
  int64_t wordsLeft() const { return (line_.data() + line_.size() - token_.data() + 1) / 2; }

 private:
  void scan(const char* from);

  std::string_view rest_, line_, token_;
  int lineNumber_ = 0;
};

}  // namespace xir
