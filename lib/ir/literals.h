// XIR's literals, read and written side by side so that each is the other's exact inverse.
// The readers take a token and throw SyntaxError.
#pragma once

#include <string>
#include <string_view>

#include "xir/ir/program.h"

namespace xir {

/// `T` is one of the types that `withType` passes.
template <class T>
T readItem(std::string_view token);
/// Appends the items, each after a space.
void writeItems(std::string& out, const Array& items);

/// The bytes of an `xHEX` token.
std::string readHex(std::string_view token);

/// The UTF-8 text of a quoted string or an `xHEX` token.
std::string readMessage(std::string_view token);
void writeMessage(std::string& out, std::string_view message);

}  // namespace xir
