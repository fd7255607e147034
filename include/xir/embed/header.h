// A bundle as a C header, with typed functions over the runtime's C API. docs/embedding.md shows one.
#pragma once

#include <string>
#include <string_view>

#include "xirrt/bundle.h"

namespace xir {

/// Every name in it begins with `name`, which is made into an identifier.
std::string cHeader(const xirrt::Bundle& bundle, std::string_view name);

}  // namespace xir
