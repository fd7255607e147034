// The products on the matrix unit that one sweep makes, and the pipeline that keeps their operands coming.
#pragma once

#include <list>

#include "matrix.h"

namespace xir {

class SweepProducts {
 public:
  SweepProducts(RowTile& tile, const Phase& phase) : tile_(tile), b_(tile.shop.builder), phase_(phase) {}

  /// Whether the sweep adds up the terms of `anchor` on the unit.
  bool accumulates(const Anchor& anchor) const;
  /// Those anchors, once the sweep has started.
  std::list<std::pair<const Anchor*, ProductSweep>>& sums() { return sums_; }
  /// A block asks for the packed tiles that a later one waits for, so none may be skipped if any are packed.
  bool maySkipBlocks() const;

  void start(MatrixUnitUse& unit, const Spread& blocks);
  /// Makes that block of each streamed product.
  void beginBlock(Index block);
  void endBlock();
  void end();

  /// Keeps and stores the lane's `totals` for one of its two rows of `member`.
  void keep(const Member& member, int half, std::span<Instr* const> totals, Team team);

 private:
  bool copies() const;
  void awaitCopies();

  RowTile& tile_;
  KernelBuilder& b_;
  const Phase& phase_;
  std::list<ProductSweep> streamed_;
  std::list<std::pair<const Anchor*, ProductSweep>> sums_;
  std::vector<ProductSweep*> all_;
  Pipeline pipeline_;
};

}  // namespace xir
