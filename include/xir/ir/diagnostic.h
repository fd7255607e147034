// How a fault in a source file is shown. Whatever bytes the file holds, the result is short, printable text.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "xirrt/text.h"

namespace xir {

using xirrt::characterSize;

/// `name:line:column: error: message`, then the line that holds byte `offset` of `text`, and a caret. The
/// text may be a part of the file that begins with `firstLine`.
std::string formatDiagnostic(std::string_view name, std::string_view text, size_t offset,
                             std::string_view message, std::string_view severity = "error",
                             int firstLine = 1);

/// `word`, clipped and made printable, for use within a message.
std::string excerpt(std::string_view word);

/// `; did you mean NAME?` for the first of the names that are nearest to `word`, or nothing if none is near.
std::string suggestNearest(std::string_view word, std::span<const std::string_view> names);

}  // namespace xir
