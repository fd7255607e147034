#include <algorithm>

#include "scope.h"

namespace xir::property {
namespace {

/// Every float state is within this on entry to a step, and is brought back within it.
constexpr double kStateBound = 8;
constexpr int64_t kMaxTrips = 7;

}  // namespace

ValueId Scope::region(RegionMode mode, Scope& body, ValueId result, std::vector<int64_t> numbers) {
  body.program().outputs = {result};
  const ValueId id = add({.op = Op::Region,
                          .operands = body.arguments_,
                          .numbers = std::move(numbers),
                          .mode = mode,
                          .body = std::make_shared<const Program>(body.program())});
  return withBound(id,
                   mode == RegionMode::Once || mode == RegionMode::Each ? body.boundOf(result) : kStateBound);
}

ValueId Scope::once() {
  const ValueId argument = pickAny();
  Scope body(context_, this, budget_);
  body.remember(body.capture(argument));
  return region(RegionMode::Once, body, body.grow(random_.between(1, 4)));
}

ValueId Scope::each() {
  const ValueId like = pickAny();
  const Type type = typeOf(like);
  const bool reuses = type.shape.size() == 1 && type.count() <= budget_ / 2;
  const ValueId vector = reuses ? like : adapt(like, {type.scalar, shape(1, budget_ / 4)});
  Scope body(context_, this, std::max<int64_t>(budget_ / std::max<int64_t>(typeOf(vector).count(), 1), 4));
  body.arguments_.push_back(vector);
  const ValueId item = body.remember(body.input({type.scalar, {}}, boundOf(vector)));
  if (random_.percent(60))
    body.remember(body.combine(Op::Map, item, body.operand({type.scalar, body.shape(1, body.budget_)})));
  const ValueId last = body.grow(random_.between(1, 5));
  return region(RegionMode::Each, body, body.adapt(last, {body.typeOf(last).scalar, {}}));
}

/// Unless `trips` says how many, a fixed or dynamic repeat of at most `kMaxTrips` steps.
ValueId Scope::loop(ValueId initial, const std::function<ValueId(Scope&, ValueId)>& step, int64_t trips) {
  initial = fit(initial, kStateBound);
  Scope body(context_, this, std::max(budget_ / 4, std::max<int64_t>(typeOf(initial).count(), 4)));
  const ValueId next = body.fit(step(body, body.withBound(body.capture(initial), kStateBound)), kStateBound);
  if (trips > 0 || random_.percent(65))
    return region(RegionMode::Repeat, body, next, {trips > 0 ? trips : random_.between(0, kMaxTrips)});
  const ValueId seed = pickAny();
  ValueId count =
      mapNumber(Fn::Mod, adapt(seed, {random_.among({Scalar::I32, Scalar::I64}), {}}), kMaxTrips + 1);
  if (riskFailure()) count = mapNumber(Fn::Sub, count, 3);
  body.capture(count);
  return region(RegionMode::RepeatDynamic, body, next);
}

/// A successor to `state`, made from it and from whatever a few recipes give.
ValueId Scope::advance(ValueId state) {
  const Type type = typeOf(remember(state));
  const ValueId change = fit(adapt(grow(random_.between(1, 3)), type), kStateBound);
  const Fn fn = type.scalar == Scalar::Bool ? Fn::Ne : random_.among({Fn::Add, Fn::Add, Fn::Sub, Fn::Max});
  return fit(map(fn, state, change), kStateBound);
}

ValueId Scope::repeat() {
  return loop(pickAny(), [](Scope& body, ValueId state) { return body.advance(state); });
}

/// Each item's neighbour. Beyond the edge that is the far side, the edge itself, or a constant.
ValueId Scope::shifted(ValueId state, int axis, int64_t distance) {
  if (typeOf(state).shape[axis] <= std::abs(distance) || random_.percent(50))
    return along(Op::Rotate, axis, {state}, {distance});
  const ValueId inside = along(Op::Drop, axis, {state}, {distance});
  ValueId border = along(Op::Take, axis, {state}, {-distance});
  if (random_.percent(50)) border = constant(typeOf(border), 1);
  return along(Op::Concat, axis, distance > 0 ? std::vector{inside, border} : std::vector{border, inside});
}

ValueId Scope::stencil() {
  const Shape grid =
      random_.percent(50) ? Shape{side(5), side(5)} : Shape{length(8), side(5) / 2, side(5) / 2};
  const ValueId initial = depth_ > 0 || random_.percent(context_.idiomatic ? 15 : 50)
                              ? pickNumbers()
                              : operand({numberScalar(), grid});
  return loop(
      initial,
      [&](Scope& body, ValueId state) {
        ValueId sum = state;
        for (int64_t neighbours = random_.between(1, 4); neighbours > 0; --neighbours) {
          const int axis = body.axisOf(state);
          const ValueId from = random_.percent(20) ? sum : state;
          sum = body.map(Fn::Add, sum, body.shifted(from, axis, random_.among({-2, -1, -1, 1, 1})));
        }
        return random_.percent(30) ? body.map(Fn::Sub, sum, body.operand(body.typeOf(state))) : sum;
      },
      random_.percent(50) ? random_.between(2, 13) : 0);
}

/// Each item moves only while several comparisons hold, so that kernels skip the later ones, and leave the
/// loop once all have come to rest.
ValueId Scope::search() {
  const Type type{floatScalar(), shape(random_.between(1, 2), budget_ / 4)};
  const auto step = [&](Scope& body, ValueId state) {
    const auto other = [&] { return body.fit(body.source(type), 2); };
    ValueId hit = body.map(Fn::Gt, state, other());
    for (int64_t test = random_.between(0, 3); test > 0; --test) {
      const ValueId gap = body.map(Fn::Sub, state, other()), divisor = body.positive(gap);
      const ValueId scale = body.map(Fn::Div, body.constant({type.scalar, {}}, 1), divisor);
      const ValueId measure = body.map(Fn::Mul, body.map(Fn::Add, state, other()), scale);
      const Fn fn = random_.among({Fn::Lt, Fn::Le, Fn::Gt, Fn::Ge});
      hit = body.map(Fn::And, hit, body.mapNumber(fn, measure, fn == Fn::Lt || fn == Fn::Le ? 1.5 : -0.5));
    }
    // It stops within a step of what it is compared with.
    const ValueId moved = body.mapNumber(Fn::Sub, state, 0.125);
    return body.withBound(body.add({.op = Op::Select, .operands = {hit, moved, state}}), kStateBound);
  };
  return loop(operand(type), step, random_.among({3, 16, 21, 40}));
}

/// A state of a few rows, the last of which counts the steps and picks from a table. The others may swap
/// places.
ValueId Scope::packedLoop() {
  const int64_t rows = random_.between(1, 3);
  const Type row{numberScalar(), shape(random_.between(0, 1), budget_ / 4)};
  const auto stacked = [&](int64_t count) {
    Shape lengths = row.shape;
    lengths.insert(lengths.begin(), count);
    return lengths;
  };
  const ValueId start = fit(operand({row.scalar, stacked(rows)}), kStateBound);
  const ValueId initial = along(Op::Concat, 0, {start, constant({row.scalar, stacked(1)}, 1)});
  return loop(initial, [&](Scope& body, ValueId state) {
    const auto rowAt = [&](int64_t i) {
      return body.reshape(row.shape, body.along(Op::Take, 0, {body.along(Op::Drop, 0, {state}, {i})}, {1}));
    };
    const ValueId counter = rowAt(rows);
    const ValueId choices = body.operand({row.scalar, {riskFailure() ? kMaxTrips / 2 : kMaxTrips}});
    body.remember(body.along(Op::Lookup, 0, {body.cast(Scalar::I64, counter), choices}));
    ValueId next = body.reshape(stacked(1), body.withBound(body.mapNumber(Fn::Add, counter, 1), kStateBound));
    const int64_t turn = random_.below(rows);
    for (int64_t i = rows - 1; i >= 0; --i) {
      const ValueId old = rowAt((i + turn) % rows);
      next = body.along(Op::Concat, 0,
                        {body.reshape(stacked(1), random_.percent(70) ? body.advance(old) : old), next});
    }
    return next;
  });
}

}  // namespace xir::property
