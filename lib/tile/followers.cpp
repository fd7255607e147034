#include "followers.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <ranges>

namespace xir {

using enum Operator;

std::vector<Instr*> Followers::extremes(const std::vector<Item>& items,
                                        const std::vector<Instr*>& sums) const {
  std::vector<Instr*> values;
  for (size_t i = 0; i < items.size(); ++i) {
    if (isExtreme(items[i])) values.push_back(sums[i]);
  }
  return values;
}

/// A maximum that can be subtracted from -inf. It is NaN before the first term.
Instr* Followers::finiteMaximum(Instr* maximum) {
  return b_.apply(Max, {maximum, b_.literal(Number::ofReal(
                                     maximum->type, maximum->type == Scalar::F32 ? -FLT_MAX : -DBL_MAX))});
}
Instr* Followers::decay(Instr* before, Instr* after) {
  return b_.apply(exponential(), {b_.apply(Sub, {finiteMaximum(before), finiteMaximum(after)})});
}

/// Brings the followers' sums from the extremes `before` to those in `sums`.
void Followers::correct(const std::vector<Item>& items, std::vector<Instr*>& sums,
                        std::span<Instr* const> before) {
  latest_ = extremes(items, sums);
  for (size_t i = 0; i < sums.size(); ++i) {
    const Item& item = items[i % items.size()];
    const int slot = item.point.slot;
    if (item.anchor->follows == Follower::Exponential) {
      sums[i] = b_.apply(Mul, {sums[i], decay(before[slot], latest_[slot])});
    } else if (item.anchor->follows != Follower::None) {
      Instr* beaten = b_.apply(extreme().stage->reducer == Max ? Gt : Lt, {latest_[slot], before[slot]});
      sums[i] = b_.apply(Select, {beaten, b_.literal(item.anchor->miss), sums[i]});
    }
  }
}

void Followers::share(const std::vector<Item>& items, std::vector<Instr*>& sums) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (isExtreme(items[i])) sums[i] = shop_.teams.reduce(sums[i], extreme().stage->reducer, team_);
  }
}

/// The first of some distances, in rising order, at which a condition holds; or `miss`.
Instr* Followers::leastHit(std::span<const std::pair<int64_t, Instr*>> hits, Instr* miss) {
  constexpr int64_t kFewHits = 8, kBias = 127;
  if (std::ssize(hits) <= kFewHits || std::ssize(hits) > 4 * kFewHits || hits.back().first >= kBias ||
      reduced_.lanes == 1 || reduced_.vector > kFewHits) {
    for (const auto& [distance, hit] : std::views::reverse(hits))
      miss = b_.apply(Select, {hit, b_.literal(Number::of(miss->type, distance)), miss});
    return miss;
  }
  // Drivers turn a long chain of choices into branches. Each hit adds 2^-distance instead, and the exponent
  // of the sum tells the first.
  const auto real = [&](double value) { return b_.literal(Number::ofReal(Scalar::F32, value)); };
  const auto whole = [&](int64_t value) { return b_.literal(Number::of(Scalar::I32, value)); };
  Instr* marks = real(0);
  for (const auto& [distance, hit] : hits)
    marks =
        b_.apply(Fma, {b_.apply(Select, {hit, real(1), real(0)}), real(std::exp2(-double(distance))), marks});
  Instr* first = b_.apply(Sub, {whole(kBias), b_.apply(ShiftRight, {b_.apply(Bits, {marks}), whole(23)})});
  return b_.apply(Select, {b_.apply(Eq, {marks, real(0)}), miss, b_.apply(Convert, miss->type, {first})});
}

/// The least term of a block, where a hit's term is its position.
Instr* Followers::firstHit(const Item& item, Index block) {
  const Stage& stage = *item.point.member->stage;
  const Index start = reduced_.position(block, lane_, 0);
  std::vector<std::pair<int64_t, Instr*>> hits;
  for (int64_t term = 0; term < reduced_.items(); ++term) {
    const Index position = reduced_.position(block, lane_, term);
    if (position.least() >= reduced_.extent) continue;
    Point point = item.point.with(stage.reducedBits(), position);
    point.item = block * reduced_.items() + term;
    Instr* hit = shop_.evaluate(
        termSoFar(Follower::FirstHit, point.slot, tile_.instantiate(stage.body->operands[0], point)));
    hits.emplace_back((position - start).constant(), b_.both(hit, b_.negative(position + -reduced_.extent)));
  }
  Instr* distance = leastHit(hits, b_.literal(item.anchor->miss));
  return b_.apply(Min,
                  {b_.apply(Add, {b_.position(stage.type, start + item.anchor->firstPosition), distance}),
                   b_.literal(item.anchor->miss)});
}

void Followers::advance(const std::vector<Item>& items, std::vector<Instr*>& sums,
                        std::span<Instr* const> before) {
  // A product mixes the terms of its team's lanes, so they must agree on the maximum.
  if (std::ranges::any_of(products_.sums(),
                          [](const auto& sum) { return sum.first->follows != Follower::None; }))
    share(items, sums);
  correct(items, sums, before);
}

Expr Followers::termSoFar(Follower kind, int slot, Expr term) {
  const bool decays = kind == Follower::Exponential;
  Expr read = tile_.itemAt(tile_.pointOf(extreme(), slot));
  Expr running = shop_.evaluate.wrap(decays ? finiteMaximum(latest_[slot]) : latest_[slot]);
  term = Rewriter(shop_.exprs, {.node = [&](Expr node) { return node == read ? running : nullptr; }})(term);
  return decays ? shop_.exprs.apply(exponential(), term->operands[0]) : term;
}

void Followers::addFirstHits(const std::vector<Item>& items, std::vector<Instr*>& sums, Index block) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].anchor->follows == Follower::FirstHit)
      sums[i] = b_.apply(Min, {sums[i], firstHit(items[i], block)});
  }
}

std::pair<Expr, Expr> Followers::leftFactor(const Point& point) {
  return splitDivisor(tile_.instantiate(tile_.anatomy.factsOf(*point.member).product.value().left, point));
}

void Followers::addWeights(Index block, std::span<Instr* const> before) {
  for (auto& [anchor, product] : products_.sums()) {
    if (anchor->follows == Follower::None) continue;
    std::vector<Instr*> weights;
    for (int64_t i = 0; i < 2 * reduced_.items(); ++i) {
      const Point point = product.leftPoint(block, int(i / reduced_.items()), i % reduced_.items());
      weights.push_back(
          shop_.evaluate(termSoFar(Follower::Exponential, point.slot, leftFactor(point).first)));
    }
    product.accumulateWeights(block, std::move(weights),
                              std::array{decay(before[0], latest_[0]), decay(before[1], latest_[1])});
  }
}

void Followers::settle(const std::vector<Item>& items, std::vector<Instr*>& sums) {
  const std::vector<Instr*> own = extremes(items, sums);
  share(items, sums);
  correct(items, sums, own);
}

Instr* Followers::validated(Instr* total, int slot) {
  Instr* most = latest_[slot];
  return b_.apply(
      Mul, {total, b_.apply(Add, {b_.apply(Sub, {most, most}), b_.literal(Number::of(most->type, 1))})});
}

Instr* Followers::finished(Instr* total, const ProductSweep& product, int half) {
  total = validated(total, half);
  Expr divisor = leftFactor(product.leftPoint(0, half, 0)).second;
  return divisor ? b_.apply(Div, {total, shop_.evaluate(divisor)}) : total;
}

}  // namespace xir
