// The invariants of a Program, for checking the work of a pass or a front end.
#pragma once

#include "xir/ir/program.h"

namespace xir {

/// Throws std::logic_error, naming the value at fault, unless `program` is well formed and well typed.
void verify(const Program& program);

}  // namespace xir
