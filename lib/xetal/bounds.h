// A floor under a value's items, so that a check that cannot fail is never made. It holds with floats
// narrowed too. It says nothing of NaNs, on which no check fires.
#pragma once

#include <span>

#include "xir/ir/program.h"

namespace xir::xetal {

/// Negative if any item may be. `bounds` has those of the values in `program`.
double lowerBound(const Program& program, std::span<const double> bounds, const Value& value);

}  // namespace xir::xetal
