#include "signs.h"

#include <algorithm>
#include <cfloat>

#include "xir/ir/ops.h"

namespace xir::xetal {
namespace {

Sign signOfNumber(double number) {
  return number >= FLT_MIN ? Sign::Positive : number >= 0 ? Sign::NotNegative : Sign::Any;
}

Sign signOfItems(const Array& items) {
  Sign sign = Sign::Positive;
  withType(items.type().scalar, [&]<class T>(T) {
    for (const T item : items.items<T>()) sign = std::min(sign, signOfNumber(static_cast<double>(item)));
  });
  return sign;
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

Sign signOfFunction(const Program& program, std::span<const Sign> signs, const Value& value) {
  const ValueId a = value.operands.front(), b = value.operands.back();
  const Sign least = std::min(signs[a], signs[b]);
  // The greater of a NaN and a number is the number, so only a constant sets a floor.
  const auto floorOf = [&](ValueId id) { return program.values[id].op == Op::Const ? signs[id] : least; };
  switch (value.fn) {
    case Fn::Left: return signs[a];
    case Fn::Right: return signs[b];
    case Fn::Min: return least;
    case Fn::Max: return std::max(floorOf(a), floorOf(b));
    case Fn::Mod: return std::min(signs[b], Sign::NotNegative);
    default: break;
  }
  // Integers wrap.
  if (!isFloat(value.type.scalar)) return Sign::Any;
  switch (value.fn) {
    case Fn::Add:
      if (value.op == Op::Reduce && sumsShiftedExponentials(program, value)) return Sign::Positive;
      return least == Sign::Any ? least : std::max(signs[a], signs[b]);
    // These may underflow to zero.
    case Fn::Mul:
      return value.op == Op::Map && a == b ? Sign::NotNegative : std::min(least, Sign::NotNegative);
    case Fn::Div: return std::min(least, Sign::NotNegative);
    case Fn::Pow: return std::min(signs[a], Sign::NotNegative);
    case Fn::Exp:
    case Fn::Abs:
    case Fn::Sqrt: return std::max(least, Sign::NotNegative);
    default: return Sign::Any;
  }
}

}  // namespace

Sign signOf(const Program& program, std::span<const Sign> signs, const Value& value) {
  if (value.op == Op::Const) return signOfItems(value.items);
  if (value.type.scalar == Scalar::Bool) return Sign::NotNegative;
  if (hasField(value.op, Field::Function)) return signOfFunction(program, signs, value);
  if (value.op == Op::Iota)
    return value.numbers[1] < 0 ? Sign::Any : signOfNumber(static_cast<double>(value.numbers[0]));
  if (value.op == Op::Cast && !isFloat(program.values[value.operands[0]].type.scalar))
    return signs[value.operands[0]];
  if (value.op == Op::Select || value.op == Op::Concat)
    return std::min(signs[value.operands.back()], signs[value.operands.rbegin()[1]]);
  return movesItems(value) ? signs[value.operands.back()] : Sign::Any;
}

}  // namespace xir::xetal
