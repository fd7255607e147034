// Text files as editors and shells save them, made into the one form that the readers know.
#pragma once

#include <string>
#include <string_view>

namespace xirrt {

/// The text of the file `name` as UTF-8, less any byte-order mark. If the mark is UTF-16's, the text is
/// converted into `room`, and an Error names the line of a broken character.
std::string_view asUtf8(std::string_view name, std::string_view bytes, std::string& room);

/// The same, with LF for each carriage return that ends a line by itself.
std::string sourceText(std::string_view name, std::string_view bytes);

}  // namespace xirrt
