// The invariants of a Program, for checking the work of a pass or a front end.
#pragma once

#include "xir/ir/program.h"

namespace xir {

/// Whether `name` may follow a `%`.
bool isName(std::string_view name);

/// Throws std::logic_error, naming the value at fault, unless `program` is well formed and well typed.
void verify(const Program& program);

}  // namespace xir
