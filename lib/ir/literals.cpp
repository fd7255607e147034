#include "literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "lexer.h"
#include "xir/ir/diagnostic.h"

namespace xir {
namespace {

using xirrt::Reading;

constexpr std::string_view kEscapeLetters = "\"\\nrt", kEscapedCharacters = "\"\\\n\r\t";

[[noreturn]] void failNotA(std::string_view token, std::string_view what) {
  throw SyntaxError(token, fmt::format("'{}' is not {}", excerpt(token), what));
}

template <class T>
[[noreturn]] void failTooLarge(std::string_view token) {
  throw SyntaxError(token, fmt::format("{} does not fit {}{}", excerpt(token),
                                       std::is_integral_v<T> ? 'i' : 'f', sizeof(T) * 8));
}

template <class T>
T readInteger(std::string_view token) {
  T number = 0;
  const Reading reading = xirrt::readNumber(token, number);
  if (reading == Reading::Word) failNotA(token, "an integer");
  if (reading == Reading::Misfit) failTooLarge<T>(token);
  return number;
}

template <class T>
T readFloat(std::string_view token) {
  double number = 0;
  const Reading reading = xirrt::readNumber(token, number);
  if (reading == Reading::Word) failNotA(token, "a number");
  const auto rounded = static_cast<T>(number);
  if (reading == Reading::Misfit || (std::isinf(rounded) && std::isfinite(number))) failTooLarge<T>(token);
  return rounded;
}

uint8_t readBool(std::string_view token) {
  if (token == "1" || token == "true") return 1;
  if (token != "0" && token != "false") failNotA(token, "a bool: write 0, 1, false or true");
  return 0;
}

template <class T>
void writeItem(std::string& out, T item) {
  std::array<char, 32> buffer{};
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.data(), buffer.data() + buffer.size(), item).ptr);
  // An f32 is read through f64, and rounding twice can miss it.
  if constexpr (std::is_same_v<T, float>)
    if (std::isfinite(item) && readFloat<float>(text) != item) return writeItem<double>(out, item);
  out += text;
  if (std::is_floating_point_v<T> && text.find_first_of(".en") == std::string_view::npos) out += ".0";
}

char readHexByte(std::string_view digits) {
  uint8_t byte = 0;
  const char* end = digits.data() + digits.size();
  if (digits.size() != 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end)
    failNotA(digits, "a pair of hexadecimal digits");
  return static_cast<char>(byte);
}

std::string readString(std::string_view token) {
  const std::string_view inside = token.substr(1, token.size() - 2);
  std::string text;
  for (size_t i = 0; i < inside.size(); ++i) {
    if (inside[i] != '\\') {
      text += inside[i];
    } else if (const size_t escape = kEscapeLetters.find(inside[++i]); escape != std::string_view::npos) {
      text += kEscapedCharacters[escape];
    } else if (inside[i] == 'x') {
      text += readHexByte(inside.substr(i + 1, 2));
      i += 2;
    } else {
      failNotA(inside.substr(i - 1, 2), R"(an escape: write \", \\, \n, \r, \t or \xHH)");
    }
  }
  return text;
}

}  // namespace

template <class T>
T readItem(std::string_view token) {
  if constexpr (std::is_floating_point_v<T>)
    return readFloat<T>(token);
  else if constexpr (std::is_signed_v<T>)
    return readInteger<T>(token);
  else
    return readBool(token);
}

template uint8_t readItem(std::string_view);
template int32_t readItem(std::string_view);
template int64_t readItem(std::string_view);
template float readItem(std::string_view);
template double readItem(std::string_view);

void writeItems(std::string& out, const Array& items) {
  withType(items.type().scalar, [&]<class T>(T) {
    for (T item : items.items<T>()) writeItem(out += ' ', item);
  });
}

std::string readHex(std::string_view token) {
  std::string bytes;
  bytes.reserve(token.size() / 2);
  for (size_t i = 1; i < token.size(); i += 2) bytes += readHexByte(token.substr(i, 2));
  return bytes;
}

std::string readMessage(std::string_view token) {
  std::string text = token.starts_with('"') ? readString(token) : readHex(token);
  for (std::string_view rest = text; !rest.empty();) {
    const size_t size = characterSize(rest);
    if (size == 0) throw SyntaxError(token, "the message is not UTF-8");
    rest.remove_prefix(size);
  }
  return text;
}

void writeMessage(std::string& out, std::string_view message) {
  std::string escaped;
  for (char c : message) {
    const size_t escape = kEscapedCharacters.find(c);
    escape == std::string_view::npos ? escaped += c : escaped += {'\\', kEscapeLetters[escape]};
  }
  out += '"' + xirrt::printable(escaped) + '"';
}

}  // namespace xir
