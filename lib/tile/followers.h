// Reductions that need a row's extreme, in the sweep that finds it. Each block's terms use the extreme so
// far, and what has been summed is corrected whenever that changes.
#pragma once

#include "sweep_products.h"

namespace xir {

/// One item of an anchor, as a lane sees it.
struct Item {
  Point point;
  const Anchor* anchor = nullptr;
  Instr* owned = nullptr;
};

/// Its functions take the lane's `sums`, of which number i belongs to item i modulo their count.
class Followers {
 public:
  /// This lane is number `lane` of the `team` that shares the terms.
  Followers(RowTile& tile, const Phase& phase, SweepProducts& products, Team team, Index lane)
      : tile_(tile),
        shop_(tile.shop),
        b_(tile.shop.builder),
        phase_(phase),
        reduced_(phase.shape.reduced),
        products_(products),
        team_(team),
        lane_(lane) {}

  bool isExtreme(const Item& item) const { return phase_.extreme && item.point.member == &extreme(); }
  /// Each slot's extreme so far.
  std::vector<Instr*> extremes(const std::vector<Item>& items, const std::vector<Instr*>& sums) const;

  /// Takes up the extremes that a block has just left in `sums`. The next three then give its followers'
  /// terms.
  void advance(const std::vector<Item>& items, std::vector<Instr*>& sums, std::span<Instr* const> before);
  Expr termSoFar(Follower kind, int slot, Expr term);
  void addFirstHits(const std::vector<Item>& items, std::vector<Instr*>& sums, Index block);
  void addWeights(Index block, std::span<Instr* const> before);

  /// Takes up the whole team's extremes, after the last block. The next two then give the totals.
  void settle(const std::vector<Item>& items, std::vector<Instr*>& sums);
  /// NaN where the maximum is not finite: then exp(x - max) is NaN for the maximum itself.
  Instr* validated(Instr* total, int slot);
  /// The same for a product, over the divisor that was left out of its terms.
  Instr* finished(Instr* total, const ProductSweep& product, int half);

 private:
  const Member& extreme() const { return *phase_.anchors[phase_.extreme.value()].member; }
  Operator exponential() const { return products_.sums().empty() ? Operator::Exp : Operator::Weight; }
  Instr* finiteMaximum(Instr* maximum);
  Instr* decay(Instr* before, Instr* after);
  void share(const std::vector<Item>& items, std::vector<Instr*>& sums);
  void correct(const std::vector<Item>& items, std::vector<Instr*>& sums, std::span<Instr* const> before);
  Instr* leastHit(std::span<const std::pair<int64_t, Instr*>> hits, Instr* miss);
  Instr* firstHit(const Item& item, Index block);
  std::pair<Expr, Expr> leftFactor(const Point& point);

  RowTile& tile_;
  Workshop& shop_;
  KernelBuilder& b_;
  const Phase& phase_;
  const Spread& reduced_;
  SweepProducts& products_;
  Team team_;
  Index lane_;
  std::vector<Instr*> latest_;  ///< Each slot's extreme, as last taken up.
};

}  // namespace xir
