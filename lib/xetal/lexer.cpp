#include "lexer.h"

#include <fmt/core.h>

#include "spelling.h"
#include "xir/ir/diagnostic.h"

namespace xir::xetal {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kMarks = "|-/\\+*<>~!?%$&", kSpaces = " \t\r\v\f";

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isLower(char c) { return c >= 'a' && c <= 'z'; }
bool isLetter(char c) { return isLower(c) || (c >= 'A' && c <= 'Z'); }
bool isWordPart(char c) { return isLetter(c) || isDigit(c); }
bool isOneOf(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

class Lexer {
 public:
  explicit Lexer(const File& file) : ascii_(toAscii(file.text)), place_{&file, 0, {1, 1}} {}

  std::vector<Token> run() {
    while (at_ < ascii_.text.size()) {
      start_ = at_;
      if (isOneOf(peek(), kSpaces))
        ++at_;
      else
        readToken();
    }
    start_ = at_;
    add(Kind::End);
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const {
    return at_ + ahead < ascii_.text.size() ? ascii_.text[at_ + ahead] : 0;
  }
  char before() const { return start_ == 0 ? ' ' : ascii_.text[start_ - 1]; }
  std::string_view rest() const { return std::string_view(ascii_.text).substr(at_); }
  bool atNumber(size_t ahead = 0) const { return isDigit(peek(ahead + (peek(ahead) == '-'))); }

  bool accept(std::string_view text) {
    if (!rest().starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  void skip(bool (*belongs)(char)) {
    while (belongs(peek())) ++at_;
  }

  /// Of the token being read.
  const Place& place() {
    for (; place_.offset < ascii_.origins[start_]; ++place_.offset) {
      const char c = place_.file->text[place_.offset];
      if (c == '\n') place_.position = {place_.position.line + 1, 0};
      place_.position.column += (static_cast<uint8_t>(c) & 0xc0) != 0x80;
    }
    return place_;
  }

  void add(Kind kind, std::string text) { tokens_.push_back({kind, std::move(text), place()}); }
  void add(Kind kind, size_t skipped = 0) {
    add(kind, ascii_.text.substr(start_ + skipped, at_ - start_ - skipped));
  }

  bool touchesItem() const { return !isOneOf(before(), kSpaces) && !isOneOf(before(), "\n({[;,'"); }

  void readToken() {
    if (peek() == '"') return readString();
    if (isLetter(peek()) || (rest().starts_with("[]") && isLetter(peek(2)))) return readName();
    if (peek() == '_') return readUnderscore();
    if (atNumber()) return readNumber(Kind::Number);
    if (peek() == '^' && touchesItem()) {
      ++at_;
      if (atNumber()) return readNumber(Kind::Exponent);
      return add(Kind::Fault, "a ^ that touches takes a literal number; for any other power, write x ^ n");
    }
    if (accept("|>")) return add(Kind::Fault, "the pipeline |> is outside the subset that compiles");
    if (accept(":=") || accept("->")) return add(Kind::Punctuation);
    if (accept("!=") || accept("<=") || accept(">=")) return add(Kind::Symbol);
    const char c = peek();
    const size_t size = characterSize(rest());
    at_ += std::max<size_t>(size, 1);
    if (isOneOf(c, "+-*/^=<>&|")) return add(Kind::Symbol);
    if (isOneOf(c, "()[]{},;\n'@~?")) return add(Kind::Punctuation);
    if (c == '.') return add(Kind::Fault, "a number needs a digit on each side of its point");
    add(Kind::Fault, size == 0 ? "the text is not UTF-8" : unknownCharacter(size));
  }

  std::string unknownCharacter(size_t size) const {
    const std::string_view bytes = std::string_view(ascii_.text).substr(start_, size);
    uint32_t code = static_cast<uint8_t>(bytes[0]) & (size == 1 ? 0x7fU : 0x7fU >> size);
    for (const char c : bytes.substr(1)) code = code << 6 | (static_cast<uint8_t>(c) & 0x3f);
    return fmt::format("the character '{}' (U+{:04X}) means nothing here", excerpt(bytes), code);
  }

  void readString() {
    const std::string_view literal = rest().substr(0, stringSize(rest()));
    at_ += literal.size();
    std::string text;
    for (size_t i = 1; i < literal.size();) {
      const size_t size = characterSize(literal.substr(i));
      if (size == 0) return add(Kind::Fault, "the string is not UTF-8");
      if (literal[i] == '"') return add(Kind::String, std::move(text));
      if (literal[i] == '\\' && ++i < literal.size()) {
        if (!isOneOf(literal[i], "\"\\nt"))
          return add(Kind::Fault, R"(the only escapes are \" \\ \n and \t)");
        text += literal[i] == 'n' ? '\n' : literal[i] == 't' ? '\t' : literal[i];
      } else {
        text += literal.substr(i, size);
      }
      i += size;
    }
    add(Kind::Fault, "the string has no closing quote");
  }

  void readNumber(Kind kind) {
    const bool ambiguous = accept("-") && kind == Kind::Number && (touchesItem() || before() == '\'');
    skip(isDigit);
    if (peek() == '.' && isDigit(peek(1))) {
      ++at_;
      skip(isDigit);
    }
    if (isOneOf(peek(), "eE") && atNumber(1)) {
      at_ += 2;
      skip(isDigit);
    }
    if (ambiguous)
      return add(Kind::Fault, "this minus is ambiguous: x - 1 subtracts, and -1 after a space is a number");
    if (isLetter(peek())) return add(Kind::Fault, "a number cannot touch a letter");
    add(kind, kind == Kind::Exponent);
  }

  void readUnderscore() {
    ++at_;
    if (before() == ')' && !isWordPart(peek())) return add(Kind::Call);
    skip(isWordPart);
    if (at_ == start_ + 1) return add(Kind::Punctuation);
    if (at_ > start_ + 2 || !isOneOf(ascii_.text[start_ + 1], "lr"))
      return add(Kind::Fault, "only _l and _r begin with an underscore");
    add(Kind::Variable);
    start_ = at_;
    if (accept("_")) add(Kind::Call);
  }

  void readName() {
    accept("[]");
    skip([](char c) { return isLower(c) || isDigit(c); });
    if (at_ > start_ && peek() == ':' && isLetter(peek(1))) ++at_;
    skip(isWordPart);
    if (peek() == '"') return add(Kind::Fault, "raw and code strings are outside the subset that compiles");
    if (peek() == '_') return readFunctionName();
    if (!accept("!")) return add(Kind::Variable);
    if (peek() == '=') return add(Kind::Fault, "write a space before !=");
    add(Kind::Variable);
  }

  void readFunctionName() {
    const bool underlinesLetter = isLetter(ascii_.text[at_++ - 1]);
    skip(isWordPart);
    if (isOneOf(peek(), kMarks) && !rest().starts_with("->")) ++at_;
    if (!underlinesLetter) return add(Kind::Fault, "the _ in a function's name must follow a letter");
    add(Kind::Function);
    start_ = at_;
    if (!accept("_")) return;
    skip(isWordPart);
    const std::string digits = ascii_.text.substr(start_ + 1, at_ - start_ - 1);
    bool valid = !digits.empty();
    for (size_t i = 0; valid && i < digits.size(); ++i)
      valid = isDigit(digits[i]) && digits[i] != '0' && digits.find(digits[i]) == i;
    if (valid) return add(Kind::Axes, digits);
    add(Kind::Fault, "a name has one _; a second begins a subscript of distinct axes from 1 to 9");
  }

  const Ascii ascii_;
  size_t start_ = 0, at_ = 0;
  Place place_;
  std::vector<Token> tokens_;
};

}  // namespace

std::string diagnosticAt(const Place& place, std::string_view message, std::string_view severity) {
  // Faults may be made and dropped many times over, so none reads more than its own line.
  const std::string_view text = place.file->text;
  const size_t start = text.substr(0, place.offset).rfind('\n') + 1;
  return formatDiagnostic(place.file->name, text.substr(start), place.offset - start, message, severity,
                          std::max(place.position.line, 1));
}

std::vector<Token> tokenize(const File& file) { return Lexer(file).run(); }

}  // namespace xir::xetal
