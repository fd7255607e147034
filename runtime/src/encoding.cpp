#include "xirrt/encoding.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "xirrt/error.h"

namespace xirrt {
namespace {

std::string fromUtf16(std::string_view name, std::string_view bytes) {
  // Two bytes become three at most.
  std::string text(bytes.size() / 2 * 3, '\0');
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Error(fmt::format("{}: the C library cannot read UTF-16; save the file as UTF-8", name));
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  size_t unread = bytes.size(), unfilled = text.size();
  ::iconv(converter, &from, &unread, &to, &unfilled);
  ::iconv_close(converter);
  text.resize(text.size() - unfilled);
  if (unread == 0) return text;
  throw Error(fmt::format("{}:{}: the file begins as UTF-16, but a character is broken or cut short", name,
                          std::ranges::count(text, '\n') + 1));
}

}  // namespace

std::string_view asUtf8(std::string_view name, std::string_view bytes, std::string& room) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return room = fromUtf16(name, bytes);
  return bytes.substr(bytes.starts_with(kMark) ? kMark.size() : 0);
}

std::string sourceText(std::string_view name, std::string_view bytes) {
  std::string room;
  std::string text(asUtf8(name, bytes, room));
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1))
    if (text[at + 1] != '\n') text[at] = '\n';
  return text;
}

}  // namespace xirrt
