// NVIDIA's assembler, from Hopper on, merges two 32-bit integer minima or maxima into one instruction, and
// drops the sign of an operand that is a negation: it takes max(max(a, -b), c) as max(a, b, c). Portable code
// passes through it too, so every OpenCL kernel hides its negations from it.
#pragma once

#include <unordered_set>

#include "xir/kernel/kernel.h"

namespace xir {

/// The values that a driver's optimiser could turn into such an operand.
std::unordered_set<const Instr*> findNegationsToHide(const Kernel& kernel);

/// Launches have one dimension, so the group's number in the second is a zero that no compiler knows.
inline std::string hidden(const std::string& value) { return "(" + value + " ^ (int)get_group_id(1))"; }

}  // namespace xir
