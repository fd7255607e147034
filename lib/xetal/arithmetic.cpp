// The primitives that work item by item, with the failures that X_eTaL has and XIR lacks.
#include <array>
#include <cmath>

#include "meanings.h"
#include "xir/ir/ops.h"

namespace xir::xetal {
namespace {

/// The smallest array that has the same items as `a`, which has some.
ValueId unspread(const Graph& graph, ValueId a) {
  while (shapeOnlyOperand(graph[a]) >= 0) a = graph[a].operands[1 - shapeOnlyOperand(graph[a])];
  return a;
}

void checkNotNegative(Graph& graph, ValueId a, std::string_view problem) {
  if (graph.mayBeNegative(a)) check(graph, map(graph, Fn::Lt, a, integer(graph, 0)), problem);
}

/// From this exponent on, every base but 0, 1 and -1 overflows.
constexpr int kGreatestExponent = 64;

/// The magnitude of the greatest base of this sign whose power is an Int.
int64_t greatestBase(int exponent, int sign) {
  const auto fits = [&](int64_t base) {
    int64_t product = 1;
    for (int i = 0; i < exponent; ++i)
      if (__builtin_mul_overflow(product, base * sign, &product)) return false;
    return true;
  };
  auto base = static_cast<int64_t>(std::exp2(63.0 / exponent)) + 1;
  while (!fits(base)) --base;
  return base;
}

void checkPowerFits(Graph& graph, ValueId base, ValueId exponent) {
  std::array<int64_t, kGreatestExponent + 1> least{INT64_MIN, INT64_MIN}, greatest{INT64_MAX, INT64_MAX};
  for (int i = 2; i <= kGreatestExponent; ++i) {
    least[i] = -greatestBase(i, -1);
    greatest[i] = greatestBase(i, 1);
  }
  const ValueId row =
      map(graph, Fn::Add, map(graph, Fn::Max, exponent, integer(graph, 0)), integer(graph, 1));
  const ValueId below = map(graph, Fn::Lt, base, lookup(graph, row, integers(graph, least)));
  const ValueId above = map(graph, Fn::Gt, base, lookup(graph, row, integers(graph, greatest)));
  check(graph, map(graph, Fn::Or, below, above), "the power overflows Int; use a Float base");
}

/// By squaring.
ValueId integerPower(Graph& graph, ValueId base, ValueId exponent) {
  const auto with = [&](Fn fn, ValueId a, int64_t number) {
    return map(graph, fn, a, integer(graph, number));
  };
  checkNotNegative(graph, exponent, "an Int has no negative power; use a Float base");
  const ValueId odd = with(Fn::Mod, exponent, 2);
  exponent = with(Fn::Min, exponent, kGreatestExponent);
  checkPowerFits(graph, base, exponent);
  const ValueId one = filled(graph, {Scalar::I64, commonShape(graph, base, exponent)}, 1);
  ValueId result = one;
  for (int bit = 1; bit <= kGreatestExponent; bit *= 2, base = map(graph, Fn::Mul, base, base)) {
    const ValueId wanted = with(Fn::Ne, bit == 1 ? odd : with(Fn::Mod, with(Fn::Idiv, exponent, bit), 2), 0);
    const Array* known = graph.rank(wanted) == 0 ? graph.known(wanted) : nullptr;
    if (known && !known->items<uint8_t>()[0]) continue;
    const ValueId product = result == one ? base : map(graph, Fn::Mul, result, base);
    result = known ? product : select(graph, wanted, product, result);
  }
  return result;
}

ValueId floatPower(Graph& graph, ValueId base, ValueId exponent) {
  const auto always = [&](ValueId truths) {
    const Array* items = graph.known(reduceTruths(graph, Fn::And, truths, kAllAxes));
    return items && items->items<uint8_t>()[0];
  };
  const auto is = [&](double number) {
    return graph.rank(exponent) == 0 &&
           always(map(graph, Fn::Eq, exponent, reals(graph, {&number, 1}, true)));
  };
  const ValueId whole = map(graph, Fn::Eq, exponent, cast(graph, Scalar::I64, exponent));
  if (graph.mayBeNegative(base) && !always(whole)) {
    const ValueId negative = map(graph, Fn::Lt, base, integer(graph, 0));
    check(graph, map(graph, Fn::And, negative, map(graph, Fn::Not, whole)),
          "a negative number has no fractional power");
  }
  // These round the same, and cost far less. The root of -0.0 would keep its sign.
  if (is(2)) return map(graph, Fn::Mul, base, base);
  if (is(0.5)) return map(graph, Fn::Sqrt, map(graph, Fn::Abs, base));
  return map(graph, Fn::Pow, base, exponent);
}

}  // namespace

Object monadic(const Call& call) {
  Graph& graph = call.graph;
  const bool floats = infoOf(call.fn()).domain == Domain::Floats;
  return map(graph, call.fn(), floats ? toFloat(call).id : asNumber(graph, call.array(0)));
}

Object dyadic(const Call& call) {
  const ValueId b = call.array(1), a = call.array(0);
  return map(call.graph, call.fn(), a, b);
}

Object logic(const Call& call) {
  Graph& graph = call.graph;
  const ValueId a = asTruth(graph, call.array(0));
  return call.fn() == Fn::Not ? map(graph, Fn::Not, a)
                              : map(graph, call.fn(), a, asTruth(graph, call.array(1)));
}

Object divide(const Call& call) {
  Graph& graph = call.graph;
  const ValueId b = call.array(1), a = call.array(0);
  if (xirrt::countOf(commonShape(graph, a, b)) > 0 && !graph.isPositive(b))
    check(graph, map(graph, Fn::Eq, unspread(graph, b), integer(graph, 0)), "division by zero");
  return map(graph, Fn::Div, a, b);
}

Object toPower(const Call& call) {
  Graph& graph = call.graph;
  const ValueId exponent = asNumber(graph, call.array(1)), base = asNumber(graph, call.array(0));
  const Shape shape = commonShape(graph, base, exponent);
  if (xirrt::countOf(shape) == 0) return filled(graph, {graph.scalar(base), shape}, 0);
  return isFloat(graph.scalar(base)) ? floatPower(graph, base, exponent)
                                     : integerPower(graph, base, exponent);
}

Object toFloat(const Call& call) { return cast(call.graph, call.graph.floatType, call.array(0)); }

Object roundDown(const Call& call) { return cast(call.graph, Scalar::I64, call.array(0)); }

Object roundUp(const Call& call) {
  Graph& graph = call.graph;
  const ValueId a = call.array(0);
  if (!isFloat(graph.scalar(a))) return a;
  // Only a fraction lies above its floor, unless the cast has saturated, and then adding 1 would wrap.
  const ValueId floor = cast(graph, Scalar::I64, a), above = map(graph, Fn::Gt, a, floor);
  return map(graph, Fn::Max, floor, map(graph, Fn::Add, floor, above));
}

}  // namespace xir::xetal
