#include "sweep_products.h"

#include <algorithm>

namespace xir {

bool SweepProducts::accumulates(const Anchor& anchor) const {
  const auto& product = tile_.anatomy.factsOf(*anchor.member).product;
  return product && !product->streamed;
}

bool SweepProducts::maySkipBlocks() const { return std::ranges::all_of(all_, &ProductSweep::stages); }

bool SweepProducts::copies() const { return std::ranges::any_of(all_, &ProductSweep::copies); }

void SweepProducts::start(MatrixUnitUse& unit, const Spread& blocks) {
  const auto isSum = [&](const Anchor& anchor) { return accumulates(anchor); };
  if (phase_.streamed.empty() && std::ranges::none_of(phase_.anchors, isSum)) return;
  pipeline_.blocks = blocks.blocks();
  pipeline_.depth = unit.plain ? 0 : std::min(tile_.layout.depth, pipeline_.blocks);
  pipeline_.staggered = tile_.layout.staggered && !unit.plain && pipeline_.blocks > 2;
  unit.pool.reset();
  for (const Member* member : phase_.streamed)
    all_.push_back(&streamed_.emplace_back(tile_, unit, *member, pipeline_));
  for (const Anchor& anchor : phase_.anchors) {
    if (!accumulates(anchor)) continue;
    sums_.emplace_back(std::piecewise_construct, std::tuple(&anchor),
                       std::forward_as_tuple(tile_, unit, *anchor.member, pipeline_));
    all_.push_back(&sums_.back().second);
  }
  for (int64_t block = -pipeline_.depth; block < 0; ++block) {
    for (ProductSweep* product : all_) product->prime(block);
    endBlock();
  }
  for (ProductSweep* product : all_) product->begin();
  // Lanes wait on signals that another has prepared, and may take what others have copied.
  b_.barrier();
  if (!pipeline_.staggered) return;
  awaitCopies();
  b_.stagger(1);
  if (streamed_.size() == 1 && sums_.size() == 1) streamed_.front().runAheadOf(sums_.front().second);
}

void SweepProducts::awaitCopies() {
  if (copies()) b_.arrive(pipeline_.depth - 1);
  // A warp's lanes take each other's copies. Emulated warps do not move in step, and nothing else separates a
  // copy from the very next block.
  if (copies() && pipeline_.depth == 1 && !tile_.shop.context.device.ptx) b_.barrier();
  if (std::ranges::any_of(all_, &ProductSweep::stages)) b_.publish();
}

void SweepProducts::beginBlock(Index block) {
  awaitCopies();
  for (ProductSweep& product : streamed_) product.produce(block);
  // Fragments have the same names in every block.
  if (!streamed_.empty()) tile_.shop.evaluate.forget();
}

void SweepProducts::endBlock() {
  if (copies()) b_.commit();
}

void SweepProducts::end() {
  if (pipeline_.staggered) b_.stagger(0);
  if (copies()) b_.arrive(0);
}

void SweepProducts::keep(const Member& member, int half, std::span<Instr* const> totals, Team team) {
  const Spread columns = tile_.columnsOf(member);
  const bool sole = tile_.anatomy.soleContraction() != nullptr;
  // Every lane of the team needs all of a small member.
  const bool gathered = !sole && member.isSmall();
  for (int64_t i = 0; i < (gathered ? member.innerSize() : columns.items()); ++i) {
    const Index column = sole ? 0 : gathered ? i : columns.position(0, tile_.teamLane, i);
    Point point =
        tile_.pointOf(member, sole ? int(half * columns.items() + i) : half).with(member.innerBits(), column);
    point.item = i;
    Instr* total = totals[gathered ? i / (4 * columns.vector) * columns.vector + i % columns.vector : i];
    if (gathered) {
      Instr* holds = b_.negative((tile_.teamLane + -(i / columns.vector)) % 4 + -1);
      Instr* nothing = b_.literal(Number::identityOf(Operator::Add, total->type));
      total =
          tile_.shop.teams.reduce(b_.apply(Operator::Select, {holds, total, nothing}), Operator::Add, team);
    }
    tile_.keep(point, total, nullptr);
    tile_.store(point, total, b_.negative(gathered ? tile_.teamLane + -1 : column + -member.innerSize()));
  }
}

}  // namespace xir
