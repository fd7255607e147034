// The reference meaning of a Program: every value computed whole, in program order. It shares nothing with
// lowering, so that it can judge it.
#pragma once

#include <span>
#include <vector>

#include "xir/ir/program.h"

namespace xir {

/// The outputs, which may share storage with the inputs and constants. A failed check throws its text as an
/// Error.
std::vector<Array> interpret(const Program& program, std::span<const Array> inputs);

}  // namespace xir
