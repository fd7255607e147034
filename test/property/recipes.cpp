#include <algorithm>
#include <array>
#include <numeric>

#include "scope.h"
#include "xir/ir/ops.h"

namespace xir::property {
namespace {

constexpr int kMaxDepth = 3;
constexpr int64_t kMaxGeneratedRank = 5;

Fn chooseFunction(Random& random, int operands, Scalar scalar) {
  while (true) {
    const auto fn = static_cast<Fn>(random.below(static_cast<int64_t>(Fn::Left)));
    const FnInfo& info = infoOf(fn);
    // Comparisons lose most of what their operands hold, so they are drawn less often.
    if (info.operands == operands && contains(info.domain, scalar) && (!info.givesBool || random.percent(30)))
      return fn;
  }
}

int64_t countOrOne(const Type& type) {
  return std::accumulate(type.shape.begin(), type.shape.end(), int64_t{1},
                         [](int64_t count, int64_t length) { return count * std::max<int64_t>(length, 1); });
}

}  // namespace

ValueId Scope::applyRecipe() {
  enum Trait : uint8_t { Checks = 1, Nests = 2, Idiom = 4 };
  struct Recipe {
    ValueId (Scope::*make)();
    int weight;
    int traits = 0;
  };
  // clang-format off
  static constexpr auto kRecipes = std::to_array<Recipe>({
      {&Scope::unaryMap, 7},   {&Scope::binaryMap, 14},    {&Scope::selection, 4},     {&Scope::conversion, 3},
      {&Scope::reduction, 10}, {&Scope::product, 7},       {&Scope::slice, 6},         {&Scope::reshaping, 6},
      {&Scope::pairing, 6},    {&Scope::transposition, 5}, {&Scope::rotation, 4},      {&Scope::concatenation, 4},
      {&Scope::topItems, 2},   {&Scope::softmax, 3},       {&Scope::argmax, 2},        {&Scope::windows, 2},
      {&Scope::specialFloats, 1}, {&Scope::indexArithmetic, 2},
      {&Scope::layers, 3, Idiom},      {&Scope::pairwise, 1, Idiom},      {&Scope::attention, 1, Idiom},
      {&Scope::convolution, 1, Idiom}, {&Scope::normalization, 1, Idiom}, {&Scope::forces, 1, Idiom},
      {&Scope::gather, 5, Checks}, {&Scope::division, 2, Checks}, {&Scope::guard, 2, Checks}, {&Scope::finiteTest, 1, Checks},
      {&Scope::once, 1, Nests},    {&Scope::each, 3, Nests},      {&Scope::repeat, 2, Nests | Idiom},
      {&Scope::stencil, 3, Nests | Idiom}, {&Scope::packedLoop, 2, Nests}, {&Scope::search, 1, Nests | Idiom},
  });
  // clang-format on
  if (context_.options.exact && depth_ == 0 && random_.percent(12)) return longSum();
  while (true) {
    const Recipe recipe = random_.among(kRecipes);
    if ((recipe.traits & Nests) && depth_ == kMaxDepth) continue;
    // A program that may fail is rich in checks, so that several compete to be the first.
    const int64_t boost = (recipe.traits & Checks) && context_.mayFail                   ? 5
                          : (recipe.traits & Idiom) && context_.idiomatic && depth_ <= 1 ? 30
                                                                                         : 1;
    if (random_.percent(boost * recipe.weight)) return (this->*recipe.make)();
  }
}

/// Within [0.5, 8.5].
ValueId Scope::positive(ValueId id) { return mapNumber(Fn::Add, map(Fn::Abs, fit(id, 8)), 0.5); }

/// A map or table, of any function if none is given, with the operands brought within its domain.
ValueId Scope::combine(Op op, ValueId a, ValueId b, std::optional<Fn> given) {
  const Scalar scalar = typeOf(a).scalar;
  const Fn fn = given ? *given : chooseFunction(random_, 2, scalar);
  if (fn == Fn::Div) b = positive(b);
  if (fn == Fn::Pow) {
    a = positive(a);
    b = fit(b, 2);
  }
  if ((fn == Fn::Idiv || fn == Fn::Mod) && !riskFailure())
    b = map(Fn::Add, b, cast(scalar, mapNumber(Fn::Eq, b, 0)));
  const ValueId id = add({.op = op, .operands = {a, b}, .fn = fn});
  return withBound(id, fn == Fn::Div ? 2 * boundOf(a) : fn == Fn::Pow ? 8.5 * 8.5 : boundOf(id));
}

ValueId Scope::unaryMap() {
  const ValueId a = pickAny();
  const Fn fn = chooseFunction(random_, 1, typeOf(a).scalar);
  switch (fn) {
    case Fn::Exp: return map(fn, fit(a, 4));
    case Fn::Log:
    case Fn::Sqrt: return withBound(map(fn, positive(a)), 3);
    case Fn::Sin:
    case Fn::Cos: return withBound(map(fn, fit(a, 16)), 1);
    default: return map(fn, a);
  }
}

ValueId Scope::binaryMap() {
  const ValueId a = pickAny(), b = operandOrSingle(typeOf(a));
  return random_.percent(50) ? combine(Op::Map, a, b) : combine(Op::Map, b, a);
}

ValueId Scope::division() {
  const ValueId a = pick([](const Type& type) { return isInteger(type.scalar); }),
                b = operandOrSingle(typeOf(a));
  return combine(Op::Map, a, b, random_.among({Fn::Idiv, Fn::Mod}));
}

ValueId Scope::selection() {
  const ValueId a = pickAny(), b = operandOrSingle(typeOf(a));
  const ValueId mask = operandOrSingle({Scalar::Bool, typeOf(a).shape});
  return add({.op = Op::Select,
              .operands = random_.percent(50) ? std::vector{mask, a, b} : std::vector{mask, b, a}});
}

ValueId Scope::conversion() {
  const ValueId a = pickAny();
  return convert(a, random_.percent(15) ? Scalar::Bool : numberScalar());
}

ValueId Scope::reduction() {
  const ValueId a = pickNumbers();
  const Fn fn = random_.among({Fn::Add, Fn::Add, Fn::Add, Fn::Mul, Fn::Min, Fn::Max});
  const int axis = random_.percent(20) ? kAllAxes : axisOf(a);
  if (fn != Fn::Mul) return reduce(fn, axis, a);
  // Odd integers never multiply to zero, and floats this near 1 stay within a factor of e.
  const Type type = typeOf(a);
  if (isInteger(type.scalar)) return reduce(fn, axis, mapNumber(Fn::Add, map(Fn::Add, a, a), 1));
  const auto terms = static_cast<double>(axis == kAllAxes ? type.count() : type.shape[axis]);
  return reduce(fn, axis, mapNumber(Fn::Add, fit(a, 1 / (terms + 1)), 1));
}

ValueId Scope::product() {
  const ValueId known = pickNumbers();
  const Type type = typeOf(known);
  const bool isLeft = random_.percent(70);
  const int64_t terms = isLeft ? type.shape.back() : type.shape.front();
  const int64_t rank = std::ssize(type.shape) < kMaxGeneratedRank ? random_.among({0, 1, 1, 1, 2}) : 1;
  Shape others = shape(rank, budget_ / std::max(terms, type.count() / terms));
  others.insert(isLeft ? others.begin() : others.end(), terms);
  const ValueId other = operand({type.scalar, others});
  return add({.op = Op::Matmul, .operands = isLeft ? std::vector{known, other} : std::vector{other, known}});
}

ValueId Scope::slice() {
  const ValueId a = pickArray();
  const int axis = axisOf(a);
  const int64_t length = typeOf(a).shape[axis];
  const int64_t kept = random_.percent(4) ? 0 : random_.between(std::min<int64_t>(length, 1), length);
  const int64_t sign = random_.among({1, -1});
  return random_.percent(50) ? along(Op::Take, axis, {a}, {sign * kept})
                             : along(Op::Drop, axis, {a}, {sign * (length - kept)});
}

ValueId Scope::reshaping() {
  const ValueId a = pickAny();
  int64_t count = typeOf(a).count();
  if (count == 0 || random_.percent(20)) return add({.op = Op::Ravel, .operands = {a}});
  if (random_.percent(30)) return reshape(shape(random_.between(0, 3), budget_), a);
  Shape factors;
  for (int attempt = 0; attempt < 12 && factors.size() < 3; ++attempt)
    if (const int64_t factor = length(count); count % factor == 0) count /= factors.emplace_back(factor);
  factors.insert(factors.begin() + random_.between(0, std::ssize(factors)), count);
  return reshape(factors, a);
}

ValueId Scope::pairing() {
  ValueId a =
      pick([&](const Type& type) { return type.shape.size() < 4 && countOrOne(type) <= budget_ / 2; });
  const Shape others = shape(random_.among({0, 1, 1, 1, 2}), budget_ / countOrOne(typeOf(a)));
  const bool spreads = random_.percent(45), swaps = random_.percent(50);
  ValueId b = operand({spreads ? Scalar::I64 : typeOf(a).scalar, others});
  if (swaps) std::swap(a, b);
  return spreads ? table(swaps ? Fn::Right : Fn::Left, a, b) : combine(Op::Table, a, b);
}

ValueId Scope::transposition() {
  const ValueId a = pick([&](const Type& type) { return type.shape.size() > 1 || random_.percent(10); });
  std::vector<int64_t> order;
  for (int64_t axis = 0; axis < std::ssize(typeOf(a).shape); ++axis)
    order.insert(order.begin() + random_.between(0, axis), axis);
  return along(Op::Transpose, 0, {a}, order);
}

ValueId Scope::rotation() {
  const ValueId a = pickArray();
  const Type type = typeOf(a);
  const bool hasRoom = 3 * type.count() <= budget_ && std::ssize(type.shape) < kMaxGeneratedRank;
  std::vector<int64_t> amounts(hasRoom ? random_.among({1, 1, 2, 3}) : 1);
  for (int64_t& amount : amounts)
    amount = random_.percent(80) ? random_.between(-3, 3) : static_cast<int64_t>(random_.bits());
  return along(Op::Rotate, axisOf(a), {a}, amounts);
}

ValueId Scope::positions(const Shape& shape, int64_t length) {
  const Type type{random_.among({Scalar::I32, Scalar::I64}), shape};
  const int64_t margin = riskFailure() ? random_.between(1, 3) : 0;
  const int64_t least = 1 - margin / 2, span = length + margin;
  if (random_.percent(35))
    return supply(makeArray(type, [&](int64_t) { return least + random_.below(span); }), 1);
  const ValueId offsets = mapNumber(Fn::Mod, operand(type), static_cast<double>(span));
  return mapNumber(Fn::Add, offsets, static_cast<double>(least));
}

ValueId Scope::gather() {
  const ValueId a = pick([](const Type& type) { return !type.shape.empty() && type.count() > 0; });
  const Type type = typeOf(a);
  const int axis = random_.percent(60) ? 0 : axisOf(a);
  const int64_t rank =
      axis == 0 && type.shape.size() < 4 ? random_.among({0, 1, 1, 2}) : random_.among({0, 1, 1});
  const int64_t length = type.shape[axis];
  return along(Op::Lookup, axis, {positions(shape(rank, budget_ / (type.count() / length)), length), a});
}

ValueId Scope::concatenation() {
  const ValueId a = pick([&](const Type& type) { return type.count() <= budget_; });
  Type other = typeOf(a);
  const int axis = other.shape.empty() ? 0 : axisOf(a);
  if (other.shape.size() <= 1)
    other.shape = shape(random_.between(0, 1), budget_);
  else
    other.shape[axis] = shape(1, other.shape[axis] + 2)[0];
  const ValueId b = operand(other);
  return along(Op::Concat, axis, random_.percent(50) ? std::vector{a, b} : std::vector{b, a});
}

ValueId Scope::topItems() {
  const ValueId a = pickNumbers();
  const int axis = random_.percent(60) ? lastAxisOf(a) : axisOf(a);
  return along(Op::Topk, axis, {a}, {random_.among({1, 1, 2, 3, 8, 40})});
}

ValueId Scope::guard() {
  ValueId bad = condition();
  if (!riskFailure())
    bad = map(Fn::And, bad, supply(makeArray({Scalar::Bool, {}}, [](int64_t) { return 0; }), 1));
  const std::string text = random_.among({"guard ", "a \"quoted\" \\ # */ %s é\n"});
  return add({.op = Op::Guard, .operands = {bad}, .message = text + std::to_string(random_.below(1000))});
}

}  // namespace xir::property
