// XIR text to a checked Program, in time linear in the text. docs/language.md defines the language.
#pragma once

#include <string>
#include <string_view>

#include "xir/ir/program.h"

namespace xir {

/// Throws an Error that shows the first fault at its place in `fileName`.
Program parse(std::string_view text, const std::string& fileName);

}  // namespace xir
