// Changing an array's scalar type without changing what it says.
#pragma once

#include <string_view>

#include "xirrt/array.h"

namespace xirrt {

/// The same items as `to`. An f64 may round to f32; any other change of value, overflow included, is an Error
/// that begins with `context` and names the first such item. An array already of that type is shared.
Array convertItems(const Array& array, Scalar to, std::string_view context);

/// The same items, in storage of their own.
Array copyOf(const Array& array);

}  // namespace xirrt
