// The reference meaning of a Program: every value computed whole, in program order. It shares nothing with
// lowering, so that it can judge it.
#pragma once

#include <span>
#include <vector>

#include "xir/ir/program.h"
#include "xirrt/order.h"

namespace xir {

using xirrt::Order;

/// The outputs, which may share storage with the inputs and constants. A failed check throws its text as an
/// Error. Under `Order::Any`, folds run from the right, f32 is summed in f64, and the functions are the C
/// library's.
std::vector<Array> interpret(const Program& program, std::span<const Array> inputs, Order order = Order::Any);

/// Throws an Error if a hand-written kernel has no reference, which is what the interpreter runs in its
/// place.
void requireReferences(const Program& program);

}  // namespace xir
