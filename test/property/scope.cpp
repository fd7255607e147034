#include "scope.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>

namespace xir::property {
namespace {

/// The product of two floats within this bound, summed over any axis, is far from overflowing an f32.
constexpr double kPoolBound = 4096;

/// Primes, powers of two and their neighbours: around a vector, a warp, a tile and a work-group.
constexpr auto kLengths =
    std::to_array<int64_t>({1,  1,  2,  2,  3,   3,   4,   5,   7,    8,    13,   16,   17,  31,
                            32, 33, 64, 97, 128, 130, 256, 257, 1000, 1024, 1025, 2053, 4099});

}  // namespace

Scope::Scope(Context& context, Scope* outer, int64_t budget)
    : Builder(outer ? "b" + std::to_string(++context.bodies) + "_" : "v"),
      context_(context),
      random_(context.random),
      outer_(outer),
      depth_(outer ? outer->depth_ + 1 : 0),
      budget_(budget) {}

ValueId Scope::grow(int64_t steps) {
  for (int64_t step = 0; step < steps; ++step) {
    std::vector<ValueId> predicates;
    while (random_.percent(predicates.empty() ? 7 : 25)) predicates.push_back(condition());
    const auto firstNew = std::ssize(program().values);
    const ValueId id = applyRecipe();
    if (Value& value = program().values[id]; id >= firstNew && !value.operands.empty())
      value.predicates = predicates;
    remember(id);
  }
  return pool_.back();
}

void Scope::chooseOutputs() {
  std::vector<bool> used(program().values.size());
  for (const Value& value : program().values)
    for (ValueId id : value.operands) used[id] = true;
  for (ValueId id : pool_)
    if (random_.percent(used[id] ? 6 : 90)) program().outputs.push_back(id);
  if (program().outputs.empty()) program().outputs.push_back(pool_.back());
}

ValueId Scope::remember(ValueId id) {
  return pool_.emplace_back(boundOf(id) > kPoolBound ? fit(id, 16) : id);
}

int64_t Scope::length(int64_t room) {
  const std::span fitting(kLengths.begin(), std::ranges::upper_bound(kLengths, std::max<int64_t>(room, 1)));
  return room > 8 * kLengths.back() && random_.percent(10) ? random_.between(room / 2, room)
                                                           : random_.among(fitting);
}

Shape Scope::shape(int64_t rank, int64_t room) {
  Shape lengths;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t chosen = length(room);
    room /= chosen;
    const int64_t place = random_.between(0, axis);
    lengths.insert(lengths.begin() + place, random_.percent(2) ? 0 : chosen);
  }
  return lengths;
}

Scalar Scope::numberScalar() {
  return random_.among({Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F32, Scalar::F64});
}

int Scope::axisOf(ValueId id) { return static_cast<int>(random_.below(std::ssize(typeOf(id).shape))); }

Array Scope::roughFloats(const Type& type, double bound) {
  const int least = type.scalar == Scalar::F32 ? -126 : -1022;
  const int exponent = random_.percent(10) ? random_.among({least, least / 2, 62, 120}) : 0;
  const int64_t spread = random_.among({0, 4, 20}), zeros = random_.among({0, 0, 0, 5, 60, 100});
  return makeArray(type, [&](int64_t) {
    if (random_.percent(zeros)) return random_.percent(80) ? -0.0 : 0.0;
    const double item = bound * random_.signedUnit();
    return std::ldexp(item, exponent - static_cast<int>(random_.between(0, spread)));
  });
}

/// Floats are either whole, so that ties are common and exact, or continuous, so that near ties are rare.
Array Scope::randomItems(const Type& type, double bound) {
  const auto reach = static_cast<int64_t>(bound);
  if (type.scalar == Scalar::Bool) return makeArray(type, [&](int64_t) { return random_.below(2); });
  if (isFloat(type.scalar) && context_.options.exact && random_.percent(90)) return roughFloats(type, bound);
  if (isFloat(type.scalar) && random_.percent(60))
    return makeArray(type, [&](int64_t) { return bound * random_.signedUnit(); });
  if (isFloat(type.scalar) || random_.percent(85))
    return makeArray(type, [&](int64_t) { return random_.between(-reach, reach); });
  const int shift = type.scalar == Scalar::I64 && context_.options.wideIntegers ? 0 : 32;
  using Limits = std::numeric_limits<int64_t>;
  return makeArray(type, [&](int64_t) {
    return random_.among({Limits::min(), Limits::max(), int64_t{-1}, static_cast<int64_t>(random_.bits())}) >>
           shift;
  });
}

/// A few scattered ones, or a run of one kind, such as masks the start of a row.
void Scope::addSpecials(const Array& items) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const int64_t count = items.type().count(), run = random_.percent(30) ? length(count) : 1;
  for (int64_t runs = run > 1 ? 1 : random_.among({1, 1, 3, 9}); runs > 0; --runs) {
    const double special =
        random_.among({std::numeric_limits<double>::quiet_NaN(), kInf, -kInf, -kInf, -0.0});
    const int64_t first = random_.among({int64_t{0}, count - run, random_.between(0, count - run)});
    withType(items.type().scalar, [&]<class T>(T) {
      std::ranges::fill(items.items<T>().subspan(first, run), static_cast<T>(special));
    });
  }
}

/// An input of the whole program, passed down through every enclosing region.
ValueId Scope::supply(const Array& items, double bound) {
  if (outer_) return capture(outer_->supply(items, bound));
  context_.inputs.push_back(items);
  return input(items.type(), bound);
}

ValueId Scope::capture(ValueId outerId) {
  arguments_.push_back(outerId);
  return input(outer_->typeOf(outerId), outer_->boundOf(outerId));
}

ValueId Scope::source(const Type& type) {
  if (outer_ && random_.percent(60)) return capture(outer_->operand(type));
  const double bound = isFloat(type.scalar) ? random_.among({1, 2, 4}) : random_.among({3, 9, 100});
  if (type.scalar != Scalar::Bool && random_.percent(8)) {
    const int64_t first = random_.between(-2, 2);
    return fit(iota(type, first, random_.among({1, 1, 2, -1})), kPoolBound);
  }
  if (random_.percent(5)) return constant(type, static_cast<double>(random_.below(2)));
  const Array items = randomItems(type, bound);
  if (context_.specials && isFloat(type.scalar) && type.count() > 0 && random_.percent(40))
    addSpecials(items);
  if (!random_.percent(type.count() <= 64 ? 30 : 3)) return supply(items, bound);
  return withBound(add({.type = type, .op = Op::Const, .items = items}), bound);
}

/// Prefers recent values, which makes long chains.
ValueId Scope::pick(const Filter& filter) {
  for (const ValueId id : std::views::reverse(pool_))
    if (const Type type = typeOf(id); filter(type) && type.count() <= 2 * budget_ && random_.percent(65))
      return id;
  while (true) {
    const Scalar scalar = random_.percent(8) ? Scalar::Bool : numberScalar();
    const Type type{scalar, shape(random_.among({0, 1, 1, 2, 2, 2, 3, 4}), budget_)};
    if (filter(type)) return remember(source(type));
  }
}

ValueId Scope::pickAny() {
  return pick([](const Type&) { return true; });
}

ValueId Scope::pickArray() {
  return pick([](const Type& type) { return !type.shape.empty(); });
}

/// An array of numbers with at least one item.
ValueId Scope::pickNumbers() {
  return pick([](const Type& type) {
    return type.scalar != Scalar::Bool && !type.shape.empty() && type.count() > 0;
  });
}

ValueId Scope::pickFloats() {
  return pick(
      [](const Type& type) { return isFloat(type.scalar) && !type.shape.empty() && type.count() > 0; });
}

/// A value of just this type: an old one, an old one made to fit, or a new one.
ValueId Scope::operand(const Type& type) {
  for (const ValueId id : std::views::reverse(pool_))
    if (const Type old = typeOf(id); old.shape == type.shape && random_.percent(old == type ? 45 : 20))
      return convert(id, type.scalar);
  return !pool_.empty() && random_.percent(25) ? adapt(random_.among(pool_), type) : source(type);
}

ValueId Scope::operandOrSingle(const Type& type) {
  return operand(random_.percent(25) ? Type{type.scalar, {}} : type);
}

ValueId Scope::convert(ValueId id, Scalar scalar) {
  const Scalar from = typeOf(id).scalar;
  if (from == scalar) return id;
  if (isInteger(from) && isFloat(scalar)) return withBound(cast(scalar, mapNumber(Fn::Mod, id, 13)), 13);
  return scalar == Scalar::Bool && random_.percent(80) ? mapNumber(Fn::Gt, id, 0) : cast(scalar, id);
}

/// A value of the type that depends on `id`, unless that has no items.
ValueId Scope::adapt(ValueId id, const Type& type) {
  const Type old = typeOf(id);
  if (old.count() == 0 && type.count() > 0) return source(type);
  if (type.shape.empty() && !old.shape.empty() && old.scalar != Scalar::Bool)
    id = fit(reduce(random_.among({Fn::Add, Fn::Max}), kAllAxes, id), kPoolBound);
  else if (old.shape != type.shape)
    id = reshape(type.shape, id);
  return convert(id, type.scalar);
}

ValueId Scope::condition() {
  const Type truth{Scalar::Bool, {}};
  return random_.percent(60) ? adapt(pickAny(), truth) : operand(truth);
}

}  // namespace xir::property
