// A Program as text.
#pragma once

#include <string>

#include "xir/ir/program.h"

namespace xir {

/// XIR in the readable spellings. Parsing it gives the same program, bit for bit but for a NaN's payload.
std::string print(const Program& program);

/// A line `%name : type` for every value, with bodies indented, then one for every output.
std::string printTypes(const Program& program);

}  // namespace xir
