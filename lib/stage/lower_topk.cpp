// Lowers `topk` to a comparison with each line's threshold. A few rounds over the line find that for a small
// N. For a large one the line is sorted, so no N costs more than the square of the logarithm of its length.
#include "lowering.h"

namespace xir {
namespace {

using enum Operator;

constexpr int64_t kMostTripsWrittenOut = 7;
/// A step of a sort gathers and stores, and so takes about as long as this many rounds.
constexpr int64_t kRoundsPerStep = 8;

/// Each step of a bitonic sort pairs the places that differ in the bits of its mask. In this form the greater
/// item always takes the lower place, so a line needs no padding to a power of two.
std::vector<int64_t> sortingMasks(int64_t length) {
  std::vector<int64_t> masks;
  for (int64_t run = 1; run < length; run *= 2) {
    masks.push_back(2 * run - 1);
    for (int64_t bit = run / 2; bit > 0; bit /= 2) masks.push_back(bit);
  }
  return masks;
}

/// Holds twice any place along `axis`.
Scalar placeType(Index axis) { return axis.greatest() < 1 << 29 ? Scalar::I32 : Scalar::I64; }

std::vector<Index> without(std::vector<Index> axes, int axis) {
  axes.erase(axes.begin() + axis);
  return axes;
}

std::vector<Index> moved(std::vector<Index> axes, int axis, Index to) {
  axes[axis] = to;
  return axes;
}

/// `place` counts from 0.
Index offsetAt(ExprPool& exprs, Expr place, int64_t length) {
  return exprs.offsetOf(exprs.apply(Add, place, exprs.number(place->type, 1)), length);
}

}  // namespace

Expr Lowering::lowerTopk(const Operation& op) {
  const int64_t wanted = op.value.numbers[0], length = op.value.type.shape[op.value.axis];
  Expr item = at(*op.operands[0], op.axes);
  if (wanted >= length) return addStage(op.value, exprs_.apply(Eq, item, item), op.axes);
  const std::vector<int64_t> masks = sortingMasks(length);
  Expr threshold = wanted <= kRoundsPerStep * std::ssize(masks)
                       ? thresholdByRounds(op, item)
                       : thresholdOfSorted(op, sorted(op, item, masks));
  return addStage(op.value, exprs_.apply(Ge, item, threshold), op.axes);
}

/// Each round finds the greatest item below the last round's, or the lowest number when there is none.
Expr Lowering::thresholdByRounds(const Operation& op, Expr item) {
  const std::vector<Index> lines = without(op.axes, op.value.axis);
  const auto greatest = [&](Expr of) { return addStage(op.value, of, lines, Max, {op.axes[op.value.axis]}); };
  const auto next = [&](const View& last, Index) {
    Expr below = exprs_.apply(Lt, item, last.expr);
    return greatest(exprs_.select(below, item, exprs_.literal(Number::lowest(item->type))));
  };
  return iterate(op.value, {greatest(item), lines}, op.value.numbers[0] - 1, item->uses, next);
}

/// The greatest first. A NaN becomes the lowest number, which as a threshold chooses the same items as the
/// least of the others would.
View Lowering::sorted(const Operation& op, Expr item, std::span<const int64_t> masks) {
  const int axis = op.value.axis;
  const int64_t length = op.value.type.shape[axis];
  const Scalar type = placeType(op.axes[axis]);
  const auto exchange = [&](const View& line, Index trip) {
    Expr place = exprs_.position(type, op.axes[axis]);
    Expr partner = exprs_.apply(BitXor, place, exprs_.cast(type, addTable(op.value, masks, trip)));
    Expr other = at(line, moved(op.axes, axis, offsetAt(exprs_, partner, length)));
    Expr exists = exprs_.apply(Lt, partner, exprs_.number(type, length));
    Expr first = exprs_.apply(Lt, place, partner);
    Expr misplaced = exprs_.apply(Eq, first, exprs_.apply(Lt, line.expr, other));
    return addStage(op.value, exprs_.select(exprs_.apply(And, exists, misplaced), other, line.expr), op.axes);
  };
  Expr number = exprs_.select(exprs_.apply(Eq, item, item), item, exprs_.literal(Number::lowest(item->type)));
  return {iterate(op.value, {number, op.axes}, std::ssize(masks), item->uses, exchange), op.axes};
}

/// Bisects for the last place up to which the line falls fewer than N times.
Expr Lowering::thresholdOfSorted(const Operation& op, const View& items) {
  const int axis = op.value.axis;
  const int64_t length = op.value.type.shape[axis];
  const Index along = op.axes[axis];
  const Scalar type = placeType(along);
  const std::vector<Index> lines = without(op.axes, axis);
  Expr previous = at(items, moved(op.axes, axis, within(along + -1, length)));
  Expr falls = exprs_.apply(And, exprs_.negative(along * -1), exprs_.apply(Lt, items.expr, previous));
  std::vector<int64_t> bits;
  for (int64_t bit = powerOfTwoBelow(length - 1); bit > 0; bit /= 2) bits.push_back(bit);
  const auto refine = [&](const View& last, Index trip) {
    Expr tried = exprs_.apply(Add, last.expr, exprs_.cast(type, addTable(op.value, bits, trip)));
    Expr counts = exprs_.apply(And, falls, exprs_.apply(Le, exprs_.position(type, along), tried));
    Expr count = addStage(op.value, exprs_.cast(type, counts), lines, Add, {along});
    Expr few = exprs_.apply(Lt, count, exprs_.number(type, op.value.numbers[0]));
    Expr exists = exprs_.apply(Lt, tried, exprs_.number(type, length));
    return addStage(op.value, exprs_.select(exprs_.apply(And, exists, few), tried, last.expr), lines);
  };
  Expr place = iterate(op.value, {exprs_.number(type, 0), lines}, std::ssize(bits), items.expr->uses, refine);
  return addStage(op.value, at(items, moved(op.axes, axis, offsetAt(exprs_, place, length))), lines);
}

Expr Lowering::iterate(const Value& value, View state, int64_t trips, Uses uses,
                       const std::function<Expr(const View&, Index)>& step) {
  if (trips > kMostTripsWrittenOut && frames_.size() < kLoopBits) {
    return addLoop(value, state, {.trips = trips, .uses = uses},
                   [&](const View& last) { return step(last, frames_.back().item); });
  }
  for (int64_t trip = 0; trip < trips; ++trip) state.expr = step(state, trip);
  return state.expr;
}

}  // namespace xir
