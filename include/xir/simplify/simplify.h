// Passes from Program to Program. Each takes linear time, reaches into region bodies, keeps the inputs and
// outputs in order, and gives a program that prints and parses again. Only `narrow` and `freeze` change what
// a program computes; the others keep every bit of its outputs and every word of its first failure.
#pragma once

#include <string_view>

#include "xir/ir/program.h"
#include "xirrt/order.h"

namespace xir {

/// A constant list of equal items becomes one item, and one of evenly spaced whole numbers an iota.
Program findRanges(Program program);

/// Retypes f64 as f32 and i64 as i32, inputs and outputs included. A constant or iota that would overflow is
/// an Error, placed in `fileName`.
Program narrow(Program program, bool floatsToF32, bool intsToI32, std::string_view fileName = "<program>");

/// Input number `input`, from 0, becomes a constant with these items, which must have its type.
Program freeze(Program program, int input, Array items);

/// Computes small values whose operands are constant, and settles constant predicates and guards that pass.
/// A check that fails is left for the run to report. The values are the interpreter's under `order`.
Program fold(Program program, xirrt::Order order = xirrt::Order::Any);

/// Keeps only the first of values that are computed in the same way.
Program eliminateCommon(Program program);

/// Drops values that no output and no check needs, and arguments that a body does not use. The program's own
/// inputs stay.
Program eliminateDead(Program program);

}  // namespace xir
