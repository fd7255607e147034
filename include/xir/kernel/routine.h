// The elementary functions of lib/math as kernel IR, for kernels to call.
#pragma once

#include "xir/kernel/kernel.h"

namespace xir {

/// A function of numbers. Its parameters are the first variables of `code`, and its result is left in the
/// last.
struct Routine {
  Kernel code;
  size_t parameters = 0;
};

bool hasRoutine(Operator op);

/// The usual part of a function leaves rare operands to the other, which it calls by applying `op` again.
enum class RoutinePart : uint8_t { Usual, Rare };

/// `op` on floats of `type`, in vectors if `lanes` is above 1.
Routine buildRoutine(IndexPool& indices, Operator op, RoutinePart part, Scalar type, int lanes);

}  // namespace xir
