#include <algorithm>
#include <numeric>

#include "rewrite.h"
#include "xir/interp/interpreter.h"
#include "xir/ir/ops.h"
#include "xir/simplify/simplify.h"

namespace xir {
namespace {

/// A larger result is better left as an expression, which lowering can turn into index arithmetic rather than
/// loads. This holds a 4 by 4 matrix.
constexpr int64_t kMaxResultItems = 16;
/// Bounds the work of one fold, which keeps the pass linear.
constexpr int64_t kMaxOperandItems = 1024;

bool isKnown(const Value& value) { return value.op == Op::Const || value.op == Op::Iota; }

std::optional<bool> knownTruth(const Value& condition) {
  if (condition.op != Op::Const) return std::nullopt;
  return condition.items.items<uint8_t>()[0] != 0;
}

Array zeroOf(Scalar scalar) {
  Array zero(Type{scalar, {}});
  std::ranges::fill(zero.bytes(), std::byte{});
  return zero;
}

/// The items of `value`, if they are few, depend only on constants, and pass their check. A region may run
/// for any time, so none is tried, nor is a kernel.
std::optional<Array> tryToCompute(const Program& program, const Value& value, Order order) {
  if (value.operands.empty() || value.op >= Op::Region || value.type.count() > kMaxResultItems)
    return std::nullopt;
  Program single;
  for (int i = 0; i < std::ssize(value.operands); ++i) {
    const Value& operand = program.values[value.operands[i]];
    if (i == shapeOnlyOperand(value))
      single.values.push_back(simplify::constantFor(operand, zeroOf(operand.type.scalar)));
    else if (isKnown(operand) && operand.type.count() <= kMaxOperandItems)
      single.values.push_back(operand);
    else
      return std::nullopt;
  }
  single.outputs = {static_cast<ValueId>(single.values.size())};
  Value& copy = single.values.emplace_back(value);
  copy.predicates.clear();
  std::iota(copy.operands.begin(), copy.operands.end(), 0);
  try {
    return interpret(single, {}, order)[0];
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Array> tryToFold(const Program& program, Value& value, Order order) {
  const auto isKnownAs = [&](bool truth) {
    return [&program, truth](ValueId id) { return knownTruth(program.values[id]) == truth; };
  };
  if (std::ranges::any_of(value.predicates, isKnownAs(false))) return zeroOf(value.type.scalar);
  std::erase_if(value.predicates, isKnownAs(true));
  // A guard that passes gives false whatever its predicates are.
  return value.predicates.empty() || value.op == Op::Guard ? tryToCompute(program, value, order)
                                                           : std::nullopt;
}

}  // namespace

Program fold(Program program, Order order) {
  simplify::rewriteBodies(program, [&](Program body) { return fold(std::move(body), order); });
  const auto limits = simplify::findPositionLimits(program);
  for (size_t id = 0; id < program.values.size(); ++id) {
    Value& value = program.values[id];
    std::optional<Array> items = tryToFold(program, value, order);
    if (items && (!limits[id] || simplify::areWithin(*items, *limits[id])))
      value = simplify::constantFor(value, std::move(*items));
  }
  return program;
}

}  // namespace xir
