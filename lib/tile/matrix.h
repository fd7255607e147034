// Products on the matrix unit. The left factor comes from registers, so it may be any expression, the results
// of another product included. The right factor passes through local memory, some blocks ahead.
#pragma once

#include "fitness.h"
#include "halved.h"
#include "phases.h"
#include "ring.h"

namespace xir {

/// What the products of one kernel share.
struct MatrixUnitUse {
  explicit MatrixUnitUse(KernelBuilder& builder) : pool(builder) {}

  LocalPool pool;
  std::optional<FitnessTest> fitness;  ///< If any product is of f32.
  bool plain = false;                  ///< Whether products are now made by ordinary multiply-adds.
  bool halves = false;                 ///< Whether those that have halves now use them.
};

/// How far the loads of one sweep run ahead. A group of copies is committed at the end of each block, and is
/// awaited at the start of the block `depth` later.
struct Pipeline {
  int64_t blocks = 1, depth = 0;
  /// The halves of the work-group take turns on the unit, so one is a block behind the other.
  bool staggered = false;

  /// Blocks of the right factor that must be in place when a block starts, that one included.
  int64_t lead() const { return staggered ? 2 : 1; }
};

/// One product in one sweep. Its blocks run along the terms, or along the columns if it is streamed.
class ProductSweep {
 public:
  ProductSweep(RowTile& tile, MatrixUnitUse& unit, const Member& member, Pipeline pipeline);

  /// Whether the lanes write its right factor to local memory, or copy its left factor there.
  bool stages() const { return !packed_; }
  bool copies() const { return left_.copies() || right_.copies(); }

  /// Starts the copies that `block` would have, for a block before the first.
  void prime(int64_t block);
  /// Loads what the first block needs at once, while those copies are in flight.
  void begin();
  /// The point of one of the lane's left items; `half` is which of its two rows.
  Point leftPoint(Index block, int half, int64_t item) const;

  /// Streamed: makes each block, if it can, in the same turn on the unit as `reader` adds the one before. The
  /// other half of the work-group then has one long turn in which to do its work on rows.
  void runAheadOf(ProductSweep& reader);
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
  std::vector<Point> leftPoints(Index block) const;
  std::optional<OperandRing::Sharing> leftSharing() const;
  std::vector<Point> rightPoints(Index block) const;
  void request(Index block);
  void fetch(Index block);
  void stageRight(Index block, std::vector<Instr*> values);
  std::vector<Instr*> takeLeft(Index block);
  std::vector<Instr*> padLeft(Index block, std::vector<Instr*> values, double padding);
  Instr* padded(Instr* value, Index term, double padding);
  /// The left items of a product, and where the right ones of each step lie.
  struct Steps {
    std::vector<Instr*> left;
    std::vector<int64_t> offsets;
  };
  /// A left factor that is not `exact` has errors of its own, larger than those of its last bit.
  Steps stepsOf(const std::vector<Instr*>& left, bool exact = true);
  /// The sums take a panel of the columns at a time.
  void multiply(Index block, Steps steps, Memory* sums, int64_t panel = 0);
  /// Runs `turn` while the product is on the unit.
  void start(Index block, Steps steps, Memory* sums, int64_t panel, const std::function<void()>& turn);
  /// Keeps both factors coming, once the buffers of the block before `block` are free.
  void feed(Index block);
  Instr* exists(Index block) { return builder_.negative(block + -pipeline_.blocks); }
  Index termBlock(Index block) const { return product_.streamed ? 0 : within(block, pipeline_.blocks); }
  int64_t pieceItems() const { return terms_.tile() * columns_.tile(); }
  Index bufferOf(Index block) const { return block % buffers_ * (pieces_ * pieceItems()) + tiles_.start; }
  /// Where the sum for the lane's column `item` of row `half` stands among the unit's.
  int64_t sumOf(int half, int64_t item) const;
  Memory* declareSums(const char* name, int64_t columns);

  RowTile& tile_;
  KernelBuilder& builder_;
  MatrixUnitUse& unit_;
  const Member& member_;
  const MatrixProduct& product_;
  Scalar type_;
  std::optional<HalvedProduct> halved_;
  bool splits_, packed_;
  Spread terms_, columns_;
  Pipeline pipeline_;
  int64_t pieces_, buffers_;
  std::vector<Staged> staged_;
  LocalPool::Part tiles_;
  OperandRing left_, right_;
  std::optional<TileRing> leftTiles_, rightTiles_;
  Memory *totals_ = nullptr, *chunk_ = nullptr;
  std::vector<Instr*> resident_;  ///< A streamed product's left items.
  ProductSweep* ahead_ = nullptr;
  bool runsAhead_ = false;
};

}  // namespace xir
