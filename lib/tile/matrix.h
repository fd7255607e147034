// Products on the matrix unit. The left factor comes from registers, so it may be any expression, the results
// of another product included. The work-group passes the right factor through local memory, a chunk ahead.
//
// An f32 is split into two tf32 pieces, and a product into three. That is as accurate as a plain loop only
// for operands of moderate size, so every operand is tested, and a tile that fails is done again plainly.
#pragma once

#include "phases.h"

namespace xir {

/// What the products of one kernel share.
class MatrixUnitUse {
 public:
  explicit MatrixUnitUse(Workshop& shop) : shop_(shop) {}

  /// Whether products are now made by ordinary multiply-adds.
  bool plain = false;

  /// The high and low pieces of an f32.
  std::array<Instr*, 2> split(Instr* value);
  void test(std::span<Instr* const> operands);
  void beginTests();
  /// Whether any lane of the work-group met an operand that the pieces cannot stand for.
  Instr* anyUnfit();
  Memory* localFor(const Member& member, int64_t items);

 private:
  Workshop& shop_;
  Memory *greatest_ = nullptr, *least_ = nullptr;
  std::unordered_map<const Member*, Memory*> locals_;
};

/// One product in one sweep. Its blocks run along the terms, or along the columns if it is streamed. A
/// barrier must follow the constructor and each block.
class ProductSweep {
 public:
  ProductSweep(RowTile& tile, MatrixUnitUse& unit, const Member& member, const Spread& blocks);

  const Member& member() const { return member_; }
  /// The point of one of the lane's left items; `half` is which of its two rows.
  Point leftPoint(Index block, int half, int64_t item) const;

  /// Streamed: makes a block of columns, as fragments.
  void produce(Index block);
  /// Adds a block of terms.
  void accumulate(Index block);
  /// The same, where the left factor is `weights`, all in 0..1, and the sums so far shrink by `decay` first.
  void accumulateWeights(Index block, std::vector<Instr*> weights, std::span<Instr* const> decay);
  /// The total for one of the lane's columns.
  Instr* total(int half, int64_t item);

 private:
  struct Staged {
    Index term, column, offset;
    Instr* mask;
  };
  std::vector<Staged> stagedItems() const;
  Point rightPoint(Index block, const Staged& item) const;
  void loadRight(Index block);
  void stageRight(Index block);
  void loadLeft(Index block);
  std::vector<Instr*> takeLeft(Index block);
  Instr* padded(Instr* value, Index term, double padding);
  void multiply(Index block, const std::vector<Instr*>& left, Memory* sums);
  bool exists(Index block) const { return block.least() < blocks_; }
  Index termBlock(Index block) const { return product_.streamed ? 0 : block; }
  int64_t pieceItems() const { return terms_.tile() * columns_.tile(); }
  Memory* declareSums(const char* name);

  RowTile& tile_;
  KernelBuilder& builder_;
  MatrixUnitUse& unit_;
  const Member& member_;
  const MatrixProduct& product_;
  Scalar type_;
  bool splits_;
  Spread terms_, columns_;
  int64_t blocks_, pieces_;
  std::vector<Staged> staged_;
  Prefetch left_, right_;
  Memory *local_, *totals_ = nullptr, *chunk_ = nullptr;
  std::vector<Instr*> resident_;  ///< A streamed product's left items.
};

}  // namespace xir
