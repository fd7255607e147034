// Arrays as people type them and spreadsheets save them. What has one meaning is read; what has two is
// refused.
#pragma once

#include <string>
#include <string_view>

#include "xirrt/array.h"

namespace xirrt {

bool beginsWithNumber(std::string_view text);
/// True of an empty list too.
bool isNumberList(std::string_view text);

/// Reads the items of input `name`. `path` is for errors, and is empty for a list on the command line.
Array parseTextArray(std::string_view text, const std::string& path, const Type& want,
                     const std::string& name);

}  // namespace xirrt
