#include "bounds.h"

#include <algorithm>
#include <cmath>

#include "xir/ir/ops.h"

namespace xir::xetal {
namespace {

constexpr double kUnknown = -1;

double leastItem(const Array& items) {
  double least = INFINITY;
  withType(items.type().scalar, [&]<class T>(T) {
    for (const T item : items.items<T>()) least = std::min(least, item >= 0 ? double(item) : kUnknown);
  });
  return least;
}

/// Whether each line that `sum` adds up is exp(x - max x). Its greatest term is then 1, or one is NaN.
bool sumsShiftedExponentials(const Program& program, const Value& sum) {
  const auto operand = [&](const Value& of, int i) -> const Value& { return program.values[of.operands[i]]; };
  const Value& terms = operand(sum, 0);
  if (terms.op != Op::Map || terms.fn != Fn::Exp) return false;
  const Value& shifted = operand(terms, 0);
  if (shifted.op != Op::Map || shifted.fn != Fn::Sub) return false;
  const Value* greatest = &operand(shifted, 1);
  int axis = kAllAxes;
  if (const int unread = shapeOnlyOperand(*greatest); unread >= 0) {
    axis = unread == 0 ? 0 : static_cast<int>(shifted.type.shape.size()) - 1;
    greatest = &operand(*greatest, 1 - unread);
  }
  return greatest->op == Op::Reduce && greatest->fn == Fn::Max &&
         greatest->operands[0] == shifted.operands[0] && greatest->axis == axis && sum.axis == axis;
}

double boundOfFunction(const Program& program, std::span<const double> bounds, const Value& value) {
  const ValueId left = value.operands.front(), right = value.operands.back();
  const double a = bounds[left], b = bounds[right], least = std::min(a, b);
  // The greater of a NaN and a number is the number, so only a constant sets a floor.
  const auto floorOf = [&](ValueId id) { return program.values[id].op == Op::Const ? bounds[id] : least; };
  switch (value.fn) {
    case Fn::Left: return a;
    case Fn::Right: return b;
    case Fn::Min: return least;
    case Fn::Max: return std::max(floorOf(left), floorOf(right));
    case Fn::Mod: return std::min(b, 0.0);
    default: break;
  }
  if (!isFloat(value.type.scalar)) return kUnknown;  // Integers wrap.
  const bool reduces = value.op == Op::Reduce;
  switch (value.fn) {
    case Fn::Add:
      if (reduces && sumsShiftedExponentials(program, value)) return 1;
      return least < 0 || reduces ? least : a + b;
    case Fn::Mul:
      if (least < 0) return value.op == Op::Map && left == right ? 0 : kUnknown;
      return reduces ? 0 : a * b;
    case Fn::Div: return std::min(least, 0.0);
    case Fn::Pow: return std::min(a, 0.0);
    case Fn::Exp: return a < 0 ? 0 : 1;
    case Fn::Abs: return std::max(a, 0.0);
    case Fn::Sqrt: return std::sqrt(std::max(a, 0.0));
    default: return kUnknown;
  }
}

double exactBound(const Program& program, std::span<const double> bounds, const Value& value) {
  if (value.op == Op::Const) return leastItem(value.items);
  if (value.type.scalar == Scalar::Bool) return 0;
  if (hasField(value.op, Field::Function)) return boundOfFunction(program, bounds, value);
  if (value.op == Op::Iota) return value.numbers[1] < 0 ? kUnknown : double(value.numbers[0]);
  if (value.op == Op::Cast && !isFloat(program.values[value.operands[0]].type.scalar))
    return bounds[value.operands[0]];
  if (value.op == Op::Select || value.op == Op::Concat)
    return std::min(bounds[value.operands.back()], bounds[value.operands.rbegin()[1]]);
  return movesItems(value) ? bounds[value.operands.back()] : kUnknown;
}

}  // namespace

double lowerBound(const Program& program, std::span<const double> bounds, const Value& value) {
  // Room for an f32's rounding and range.
  constexpr double kRounding = 1 - 1e-5, kSmallest = 1e-37, kLargest = 1e37;
  const double bound = exactBound(program, bounds, value);
  return bound < 0 ? kUnknown : bound < kSmallest ? 0 : std::min(bound, kLargest) * kRounding;
}

}  // namespace xir::xetal
