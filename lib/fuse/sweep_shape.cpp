// How the team that a layout gives a row covers one member's items and terms.
#include <algorithm>

#include "profile.h"

namespace xir {
namespace {

/// The terms for which a CPU's register tile stays with one chain of a fixed order.
constexpr int64_t kTermsOnChain = 4;

Spread spreadFor(int64_t extent, int64_t lanes, int64_t vector, int64_t mostItems) {
  Spread spread{.extent = extent, .vector = vector, .lanes = lanes};
  while (spread.vector > 1 && (spread.vector > mostItems || spread.vector * lanes >= 2 * extent))
    spread.vector /= 2;
  const int64_t all = spread.blocks();
  spread.unroll = all * spread.vector <= mostItems
                      ? all
                      : powerOfTwoBelow(std::min(mostItems, kItemsPerLane) / spread.vector);
  return spread;
}

/// Whether every operand's terms start at a multiple of four items, however many they are.
bool startsAligned(const Anatomy& anatomy, const Stage& stage) {
  return stage.reduced.size() == 1 && stage.reduced[0] > kUnrolledSize &&
         std::ranges::all_of(stage.reads, [&](Expr read) {
           const Index start = read->index.varyingPart();
           return !meets(read->uses, stage.reducedBits()) || anatomy.memberOf(read->stage) ||
                  (start.asVariable() && read->index.constant() % 4 == 0);
         });
}

/// Whether each term is an item that is in memory before the sweep.
bool isBare(const Anatomy& anatomy, const Stage& stage) {
  if (!stage.body->isRead()) return false;
  const Member* read = anatomy.memberOf(stage.body->stage);
  return !read || !read->stage->isMap();
}

/// Whether the items of a small member share nothing, not even a cache line, so that more sweeps cost no
/// more.
bool sumsApart(const Anatomy& anatomy, const Member& member) {
  const Stage& stage = *member.stage;
  return member.isSmall() && member.innerSize() > kSimdChains && isBare(anatomy, stage) &&
         std::abs(strideAlong(stage, stage.body->index, member.innerBits())) * bytesOf(stage.type) >=
             kLineBytes;
}

SweepShape rowwiseSweep(const Member& member, const Layout& layout) {
  // A chunk of terms, as vectors, fills a quarter of the first-level cache, or half for several slots.
  const int64_t chunk = layout.slots() > 1 ? 64 : 128;
  const int64_t terms = xirrt::countOf(member.stage->reduced);
  return {.inner = {.extent = member.innerSize(), .unroll = layout.columnSums},
          .reduced = {.extent = terms, .unroll = roundUp(ceilDiv(terms, ceilDiv(terms, chunk)), 4)},
          .rowwise = true};
}

SweepShape matrixSweep(const Anatomy& anatomy, const Layout& layout, const Member& member) {
  const auto& product = anatomy.factsOf(member).product;
  if (member.stage->isReduction() && !(product && product->streamed)) {
    // Its blocks are those of any streamed product that it may have to make first.
    const int64_t terms = xirrt::countOf(member.stage->reduced);
    const bool follows = std::ranges::any_of(anatomy.group().members, [&](const Member& other) {
      const auto& made = anatomy.factsOf(other).product;
      return made && made->streamed && made->width == terms;
    });
    return {.reduced = matrixSpread(terms, follows ? layout.columns : layout.chunk, layout.vector)};
  }
  if (member.isSmall()) return {};
  return {.inner = matrixSpread(member.innerSize(), layout.chunk, layout.vector), .innerFirst = true};
}

/// A relay takes as many terms at a time as its memory holds. If that is none, each lane makes its own.
void fitRelay(SweepShape& shape, const Layout& layout, const Member& member) {
  const Scalar type = member.stage->type;
  Spread& terms = shape.reduced;
  while (shape.relays() &&
         relayLineCount(layout, member, shape) * relayLinesOf(shape, type).pitch * bytesOf(type) >
             layout.relayBytes) {
    if (terms.items() > 1) {
      terms = spreadFor(terms.extent, terms.lanes, terms.vector, powerOfTwoAbove(terms.items()) / 2);
    } else {
      if (!member.isSmall()) shape.inner = spreadFor(shape.inner.extent, layout.team, 1, 1);
      terms = spreadFor(terms.extent, 1, 1, layout.sweepItems);
    }
  }
}

}  // namespace

RelayLines relayLinesOf(const SweepShape& shape, Scalar type) {
  const int64_t terms = std::min(shape.reduced.tile(), shape.reduced.extent);
  const int64_t perSum = shape.order == Order::Blocked ? ceilDiv(terms, kBlockTerms) : 1;
  const int64_t length = perSum > 1 ? kBlockTerms : roundUp(terms, 4);
  // An odd number of wide loads puts neighbouring lines in different banks.
  const int64_t wide = 16 / bytesOf(type);
  return {perSum, length, (ceilDiv(length + 1, wide) | 1) * wide};
}

int64_t relayLineCount(const Layout& layout, const Member& member, const SweepShape& shape) {
  return layout.lanes() / shape.reduced.lanes * layout.slots() *
         (member.isSmall() ? member.innerSize() : shape.inner.items()) *
         relayLinesOf(shape, member.stage->type).perSum;
}

Uses axesWrittenOut(const Member& member) {
  const Stage& stage = *member.stage;
  if (isFixed(stage.order)) return {};
  for (size_t axis = stage.axes.size(); axis + 1 < stage.axes.size() + stage.reduced.size(); ++axis) {
    const auto ignores = [&](Expr read) {
      return !read->uses[axis] && meets(read->uses, stage.reducedBits()) &&
             meets(read->uses, member.rowBits());
    };
    if (stage.extent(axis) <= kSmallArray &&
        xirrt::countOf(stage.reduced) / stage.extent(axis) > kSmallArray &&
        std::ranges::any_of(stage.reads, ignores)) {
      return axisBit(int(axis));
    }
  }
  return {};
}

std::optional<RowStretch> rowStretchOf(const Anatomy& anatomy, const Member& member) {
  constexpr int64_t kMostBytes = 8 << 10, kLeastReuse = 3;
  const Stage& stage = *member.stage;
  if (axesWrittenOut(member).none()) return std::nullopt;
  RowStretch stretch;
  int64_t first = INT64_MAX, last = INT64_MIN;
  for (Expr read : stage.reads) {
    if (!meets(read->uses, member.rowBits()) || !meets(read->uses, stage.reducedBits())) continue;
    const Index start =
        termsWhere(read->index, [&](const Atom& atom) { return !meets(atom.uses, stage.reducedBits()); });
    const Index inRow = read->index - start;
    const bool differs =
        !stretch.reads.empty() && (read->stage != stretch.reads[0]->stage || start != stretch.start);
    if (differs || anatomy.memberOf(read->stage) || isIndirect(read->index) ||
        meets(inRow.uses(), ~stage.reducedBits()) || meets(start.uses(), member.innerBits()))
      return std::nullopt;
    stretch.reads.push_back(read);
    stretch.start = start;
    first = std::min(first, inRow.least());
    last = std::max(last, inRow.greatest());
  }
  if (stretch.reads.empty()) return std::nullopt;
  stretch.start = stretch.start + first;
  stretch.items = last - first + 1;
  const bool pays =
      stretch.items <= kMostBytes / bytesOf(stretch.reads[0]->type) &&
      xirrt::countOf(stage.reduced) >= ceilDiv(kLeastReuse * stretch.items, std::ssize(stretch.reads));
  return pays ? std::optional(stretch) : std::nullopt;
}

SweepShape chooseSweep(const Anatomy& anatomy, const Layout& layout, const Member& member) {
  if (anatomy.strategy() == Strategy::Matrix) return matrixSweep(anatomy, layout, member);
  const Stage& stage = *member.stage;
  const int64_t inner = member.isSmall() ? 1 : member.innerSize();
  SweepShape shape{.writtenOut = extentOf(stage, axesWrittenOut(member)), .order = stage.order};
  const int64_t terms = xirrt::countOf(stage.reduced) / shape.writtenOut;
  if (inner == 1 && terms == 1) return shape;
  const bool outgrowsRegisters =
      inner > 1 || (member.innerSize() * layout.slots() > layout.columnSums && shape.writtenOut == 1) ||
      (layout.columnSums && rowStretchOf(anatomy, member));
  if (layout.columnSums && outgrowsRegisters && inner <= kMostRowwiseColumns && terms > 1 &&
      !isFixed(stage.order) && anatomy.factsOf(member).reuse.columns == member.innerBits())
    return rowwiseSweep(member, layout);
  // Rows in lanes gather four items at a time.
  const Anatomy::Facts& facts = anatomy.factsOf(member);
  const bool turns = layout.columnSums && layout.slots() == 1 && stage.cost < 64 && shape.writtenOut == 1 &&
                     (facts.loadsRows || facts.storesRows);
  // One sum would wait for its own additions, where other members have made the layout frugal.
  const bool bare = layout.simd && layout.slots() == 1 && stage.isReduction() && isBare(anatomy, stage);
  const int64_t sweepItems = std::max<int64_t>(layout.sweepItems, turns ? 4 : bare ? 2 : 1);
  if (layout.simd && sumsApart(anatomy, member)) shape.sumsAtOnce = kSimdChains;
  shape.innerFirst = inner > 1 && (terms == 1 || innerIsContiguous(member));
  const int64_t leading = shape.innerFirst ? inner : terms;
  int64_t lanes = layout.team;
  // The lanes of a vector stay on one axis. Others go to the contiguous one until more would stand idle.
  if (inner > 1 && terms > 1 && !layout.simd && !(isFixed(stage.order) && shape.innerFirst)) {
    const int64_t runs = leading / vectorFor(leading, layout.vector);
    lanes = std::min({lanes, powerOfTwoAbove(runs), shape.innerFirst ? lanes : 32});
    const auto steps = [&](int64_t across) {
      const int64_t along = layout.team / across;
      return ceilDiv(runs, across) * (ceilDiv(terms, along) + 2 * std::min<int64_t>(along, 12));
    };
    for (int64_t fewer = lanes / 2; shape.innerFirst && fewer >= 8; fewer /= 2)
      lanes = steps(fewer) < steps(lanes) ? fewer : lanes;
  }
  const int64_t innerLanes = shape.innerFirst ? lanes : layout.team / lanes;
  const int64_t innerItems =
      terms == 1 ? sweepItems : std::min<int64_t>(sweepItems, sweepItems > kResidentItems ? 8 : 4);
  shape.inner =
      spreadFor(inner, innerLanes, shape.innerFirst ? vectorFor(inner, layout.vector) : 1, innerItems);
  shape.reduced =
      spreadFor(terms, layout.team / innerLanes,
                shape.innerFirst ? 1 : vectorFor(startsAligned(anatomy, stage) ? 0 : terms, layout.vector),
                std::max<int64_t>(1, sweepItems / shape.inner.items()));
  // A register tile leaves no room for the loads of later terms, which compilers would move ahead.
  if (layout.simd && anatomy.soleContraction())
    shape.reduced.unroll =
        std::min(terms, chainsOf(stage.order) > 1 ? chainsOf(stage.order) * kTermsOnChain : 1);
  fitRelay(shape, layout, member);
  return shape;
}

}  // namespace xir
