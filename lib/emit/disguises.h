// NVIDIA's compiler gets some integer code wrong. Portable code passes through it too, so every OpenCL kernel
// keeps it from seeing these patterns:
//
// - From Hopper on, it merges two 32-bit minima or maxima into one instruction, and drops the sign of an
//   operand that is a negation. So max(max(a, -b), c) becomes max(a, b, c).
// - It takes an absolute value never to be negative, though that of the least integer is.
// - It does 32-bit arithmetic between a narrowing and a widening in the upper half of a 64-bit register, and
//   then takes sums that differ only in a constant to be equal.
// - After a loop that has branches, it may make an address from one of the loop's last trip, and get the
//   constant between them wrong. It cannot where the loop might not have run.
#pragma once

#include <unordered_set>

#include "xir/kernel/kernel.h"

namespace xir {

std::unordered_set<const Instr*> findValuesToDisguise(const Kernel& kernel);

/// The loops that may branch, and step through memory that is used again after them.
std::unordered_set<const Instr*> findLoopsToDisguise(const Kernel& kernel);

/// Whether the kernel makes a 64-bit value of a 32-bit one. Offsets in memory are widened too, but come out
/// right.
bool widensValues(const Kernel& kernel);

/// The same value, mixed with a zero that no compiler knows.
std::string disguised(const std::string& value);

/// One of OpenCL's 64-bit numbers, which fits in 31 bits, as an `int` that does not look narrowed.
std::string narrowed(std::string_view number);

}  // namespace xir
