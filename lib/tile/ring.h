// Keeps the loads of an operand several blocks ahead of their use. Registers hold too few to cover the
// latency of memory, so each lane copies its own items, asynchronously, into its own part of local memory.
#pragma once

#include "row_tile.h"

namespace xir {

/// Hands out the parts of one local array for each type. Sweeps take turns in it.
class LocalPool {
 public:
  explicit LocalPool(KernelBuilder& builder) : builder_(builder) {}

  struct Part {
    Memory* memory = nullptr;
    int64_t start = 0;
  };
  Part take(Scalar type, int64_t items);
  /// Frees every part, once all lanes have finished with them.
  void reset();

 private:
  KernelBuilder& builder_;
  std::map<Scalar, Part> arrays_;
};

/// Keeps the tiles of a packed factor arriving, each by one bulk copy.
class TileRing {
 public:
  /// Block b is tile `first` + b of `source`, which has `items`, and goes to buffer b % `buffers` of `part`.
  TileRing(Workshop& shop, const Stage& source, Index first, int64_t items, int64_t blocks,
           LocalPool::Part part, int64_t buffers);

  /// Does nothing past the last block.
  void request(Index block);
  void receive(Index block) { shop_.builder.receive(block / buffers_, signalOf(block)); }
  Instr* load(Index block, Index item) { return shop_.builder.load(part_.memory, startOf(block) + item); }

 private:
  Instr* signalOf(Index block) { return shop_.builder.address(signals_, block % buffers_); }
  Index startOf(Index block) const { return block % buffers_ * items_ + part_.start; }

  Workshop& shop_;
  const Stage& source_;
  Index first_;
  int64_t items_, blocks_, buffers_;
  LocalPool::Part part_;
  Memory* signals_;
};

class OperandRing {
 public:
  /// The point of each of the lane's items in a block.
  using Points = std::function<std::vector<Point>(Index block)>;
  /// A way for a warp to copy its lanes' items in wider runs than they have themselves.
  struct Sharing {
    Points copied;
    /// Where in a block of the ring each copied item goes, and where each of the lane's own is found.
    std::vector<Index> to, from;
  };

  /// With a depth of 0, or an operand with no read that moves `along` those axes too, items are loaded when
  /// they are taken.
  OperandRing(RowTile& tile, LocalPool& pool, const Member& member, Expr operand, Points points,
              int64_t blocks, int64_t depth, Uses along, std::optional<Sharing> sharing = {});

  bool copies() const { return read_ != nullptr; }
  /// Starts the copies for a block, where `wanted` holds.
  void request(Index block, Instr* wanted);
  /// The items of a block whose copies have arrived.
  std::vector<Instr*> take(Index block);
  /// The items of a block that was not requested.
  std::vector<Instr*> load(Index block);

 private:
  /// Numbers `points` so that those of one aligned run in memory are neighbours; empty if they make no such
  /// runs.
  std::vector<int64_t> runsOf(const std::vector<Point>& points, Expr read, int64_t width) const;
  Index startOf(Index block) const { return block % depth_ * blockItems_ + ring_.start; }

  RowTile& tile_;
  Expr operand_, read_ = nullptr;
  Points points_;
  int64_t depth_, blockItems_ = 0;
  int64_t width_ = 1;  ///< Of each copy.
  Sharing map_;
  LocalPool::Part ring_;
};

}  // namespace xir
