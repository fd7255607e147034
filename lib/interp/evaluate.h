// One operation on whole arrays. Item types come from the arrays rather than the program, so that a caller
// may hold values wider than declared, or move data of its own along the same paths.
#pragma once

#include <span>

#include "xir/interp/interpreter.h"

namespace xir::interp {

/// Null for an operand that gives only its shape.
using Operands = std::span<const Array* const>;

/// Any operation but `input` and `region`, with no regard to predicates. The result's items are `scalar`.
Array evaluate(const Program& program, const Value& value, Operands operands, Scalar scalar,
               Order order = Order::Any);

[[noreturn]] void failCheck(const Program& program, const Value& value, int64_t offender = 0);

/// As `cast` does. An array that is already `scalar` is shared, not copied.
Array convert(const Array& array, Scalar scalar);
Array zeros(const Type& type);
/// The only item of a bool or integer array.
int64_t singleInteger(const Array& array);
/// The items from `first` on, in row order, that fill `shape`.
Array itemsOf(const Array& array, int64_t first, const Shape& shape);
void setItems(const Array& array, int64_t first, const Array& items);

/// An array seen along one axis, as [outer length inner].
struct Lines {
  int64_t outer = 1, length = 1, inner = 1;

  /// The index in row order of item `k` of one of the `outer * inner` lines.
  int64_t at(int64_t line, int64_t k) const { return (line / inner * length + k) * inner + line % inner; }
};
Lines linesOf(const Shape& shape, int axis);

// The families of operations. Each fills a `result` that has at least one item.
void computeItemwise(const Value& value, Operands operands, const Array& result, Order order);
void computeMovement(const Value& value, Operands operands, const Array& result);
void computeReduce(const Value& value, const Array& source, const Array& result, Order order);
void computeMatmul(const Array& a, const Array& b, const Array& result, Order order);
void computeTopk(const Value& value, const Array& source, const Array& result);

}  // namespace xir::interp
