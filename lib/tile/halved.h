// The scales and gaps of a product on halves, as one work-group's tile needs them.
#pragma once

#include "fitness.h"
#include "xir/fuse/halves.h"

namespace xir {

/// Among the blocks of a packed factor's lines, over all batches: the first that `tile` takes of the right
/// factor of `product`, and the one that it takes of the left.
Index firstColumnBlock(RowTile& tile, const Member& product);
Index rowBlock(RowTile& tile, const Member& product);

class HalvedProduct {
 public:
  HalvedProduct(RowTile& tile, const Member& member);

  /// Tells `test` of the lines that were packed beforehand.
  void notePackedGaps(FitnessTest& test);
  /// Streamed: the words of the lane's items of its two rows, which are padded with zeros. Tells `test` of
  /// both factors.
  std::vector<Instr*> halveRows(std::span<Instr* const> items, FitnessTest& test);
  /// What undoes the scales of a sum of row `half`. `column` counts in the tile, or in blocks if streamed.
  Expr unscaleOf(int half, Index column);

 private:
  Expr ofRow(const Stage* lines, int half);
  void note(FitnessTest& test, FitnessTest::Side side, Expr gaps);

  RowTile& tile_;
  Workshop& shop_;
  const Member& member_;
  const MatrixProduct& product_;
  Spread columns_;
  Halver halver_;
  std::array<Expr, 2> rowUnscales_{};
};

}  // namespace xir
