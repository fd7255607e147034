// Float sums and products under a fixed order. However the lanes share out the work of making the terms, one
// lane adds up each chain, so no layout changes a bit.
#pragma once

#include "row_tile.h"

namespace xir {

/// Reductions that one lane takes side by side, a run of terms at a time. Their chains are variables of the
/// kernel, so runs may come from a loop. The chain that takes the next term is always the first.
class OrderedSums {
 public:
  /// Gives a run's term for one of the sums.
  using Term = std::function<Instr*(int64_t term, size_t sum)>;

  /// Each of `stages` gives one sum its type and its operator.
  OrderedSums(KernelBuilder& builder, std::vector<const Stage*> stages, Order order, bool varying = true);

  /// Adds `count` terms to every sum, from term 0 on.
  void add(int64_t count, const Term& term);
  /// Ends a block, if `done` terms in all complete one. No run may straddle two blocks.
  void reach(Index done);
  /// `padding` terms at the end were the operator's identity, and do not count.
  Instr* total(size_t sum, int64_t padding = 0);

 private:
  Instr* start(size_t sum);
  Instr* combine(size_t sum, Instr* a, Instr* b) { return b_.apply(stages_[sum]->reducer, {a, b}); }

  KernelBuilder& b_;
  std::vector<const Stage*> stages_;
  Order order_;
  std::vector<std::vector<Memory*>> chains_;  ///< By sum.
  std::vector<Memory*> blocks_;               ///< The total of each sum's whole blocks.
};

/// The totals of `points`, over which `shape` sweeps. This lane is number `lane` of the `team` that shares
/// their terms. Points of one member stand together.
std::vector<Instr*> sweepInOrder(RowTile& tile, std::span<const Point> points, const SweepShape& shape,
                                 Team team, Index lane);

}  // namespace xir
