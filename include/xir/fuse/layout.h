// Layouts: which lane, and which of its registers, holds each item of a tile. Fusion costs a group by the
// layout that tiling will give it.
#pragma once

#include "xir/fuse/group.h"

namespace xir {

/// Some axes, flattened into one and dealt out. Neighbouring items go to one lane, neighbouring runs of those
/// to neighbouring lanes, and so on `unroll` times. That is a block, and blocks follow one another.
struct Spread {
  int64_t extent = 1;
  int64_t vector = 1, lanes = 1, unroll = 1;

  int64_t items() const { return vector * unroll; }
  int64_t tile() const { return items() * lanes; }
  int64_t blocks() const { return ceilDiv(extent, tile()); }
  /// The items that each lane takes, over all blocks.
  int64_t share() const { return ceilDiv(extent, vector * lanes) * vector; }
  /// May pass the extent, in the last block.
  Index position(Index block, Index lane, int64_t item) const {
    return ((block * unroll + item / vector) * lanes + lane) * vector + item % vector;
  }
  bool operator==(const Spread&) const = default;
};

/// How a group's rows fall on the work-groups, and how many lanes share each row.
struct Layout {
  /// Row axes in neither set have one coordinate for each work-group.
  Uses fastAxes, slowAxes;
  bool simd = false;
  int64_t batches = 1;
  Spread fast, slow;
  int64_t team = 1;
  /// Neighbouring lanes take neighbouring rows, rather than neighbouring items of one row.
  bool rowsFirst = false;
  int64_t narrowing = 1;     ///< A CPU's vectors are this many times narrower than its usual ones.
  int64_t columnSums = 0;    ///< Of a rowwise contraction, in registers together; 0 if none may be rowwise.
  int64_t serial = 1;        ///< Tiles that each work-group takes in turn.
  int64_t band = 1;          ///< Slow tiles that are done together, so that their operands stay in cache.
  int64_t vector = 1;        ///< The most neighbouring items that a lane takes in a sweep.
  int64_t sweepItems = 1;    ///< The most items of one row that a lane takes in one block of a sweep.
  int64_t chunk = 0;         ///< Terms of a contraction between two barriers.
  int64_t bytesPerTerm = 0;  ///< Of local memory, for a staged contraction.
  int64_t columns = 0;       ///< Of a streamed product, between two barriers.
  int64_t depth = 0;         ///< Blocks by which the copies of a product's operands run ahead.
  int64_t relayBytes = 0;    ///< Of local memory, for the terms of one sum in a fixed order.
  /// Work-groups that must fit on a unit together, which bounds their registers; 0 leaves that to the driver.
  int64_t resident = 0;
  /// Its time goes on data that the cores' own caches could hold from one launch to the next.
  bool staysCached = false;
  /// The two halves of a work-group take turns on the matrix unit.
  bool staggered = false;

  int64_t rowLanes() const { return fast.lanes * slow.lanes; }
  int64_t lanes() const { return rowLanes() * team; }
  int64_t slots() const { return fast.items() * slow.items(); }
  int64_t teamStride() const { return rowsFirst ? rowLanes() : 1; }
  int64_t tiles() const { return batches * roundUp(slow.blocks(), band) * fast.blocks(); }
  /// Puts the group's rows along the fast and slow spreads.
  void assign(const Group& group, Uses fastRows, Uses slowRows = {});
  /// Makes bands of up to `wanted` slow tiles, with as few spare tiles in the last as can be.
  void chooseBand(int64_t wanted);
};

Layout chooseLayout(ExprPool& exprs, const Anatomy& anatomy, const Device& device, const Schedule& schedule);

/// Sums that a CPU needs in flight to hide the latency of one addition.
inline constexpr int64_t kSimdChains = 4;
/// Of a CPU's caches.
inline constexpr int64_t kLineBytes = 64;

/// How a team covers one member's large inner axes and its reduced axes.
struct SweepShape {
  Spread inner, reduced;
  int64_t writtenOut = 1;   ///< Terms along the reduced axes that each lane takes all of.
  bool innerFirst = false;  ///< Neighbouring lanes differ along the inner axes.
  Order order = Order::Any;
  /// A CPU's contraction with a row in each lane. Its blocks are register tiles of columns, and chunks of
  /// terms.
  bool rowwise = false;
  int64_t sumsAtOnce = 0;  ///< The terms are swept once for each so many items, or once in all if this is 0.

  /// Whether lanes that share out the terms of a fixed order pass them to others, to be added.
  bool relays() const { return isFixed(order) && reduced.lanes > 1; }
  bool operator==(const SweepShape&) const = default;
};

/// How one block of a sweep that relays lies in local memory. A line holds terms that one lane adds up.
struct RelayLines {
  int64_t perSum = 1, length = 0, pitch = 0;
};
RelayLines relayLinesOf(const SweepShape& shape, Scalar type);
/// The lines of all the sums that a work-group makes for `member`.
int64_t relayLineCount(const Layout& layout, const Member& member, const SweepShape& shape);

/// The shape of a sweep that makes `member`, unless it needs a streamed product.
SweepShape chooseSweep(const Anatomy& anatomy, const Layout& layout, const Member& member);

/// The spread of a product's columns: all of them, or a chunk if it is streamed.
Spread columnsOf(const Anatomy& anatomy, const Layout& layout, const Member& product);

/// The spread of a product's terms: a chunk of them, or all if it is streamed.
Spread termsOf(const Anatomy& anatomy, const Layout& layout, const Member& product);

/// The term and the column of the item at `offset` in a tile of a right factor; see `TileProduct`.
std::pair<Index, Index> rightItemAt(Index offset, const Spread& columns, Scalar type);

/// Whether a product's right factor is shared widely enough to be split by a launch of its own.
bool isWorthPacking(const Anatomy& anatomy, const Member& member, const Device& device);

/// The small reduced axes of `member` along which a large operand stays the same. A lane takes all of their
/// terms, and so loads that operand once.
Uses axesWrittenOut(const Member& member);

/// The stretch of an array that one row of a contraction reads again and again, as windows do.
struct RowStretch {
  std::vector<Expr> reads;
  Index start;  ///< In the array, and in terms of the row axes.
  int64_t items = 0;
};
/// A CPU with a row in each lane turns such a stretch once, rather than write out the terms that share items.
std::optional<RowStretch> rowStretchOf(const Anatomy& anatomy, const Member& member);

/// The rows and columns of a reduction. A CPU takes a product of few rows and a large right factor turned
/// round, so that it reads that factor only once.
Reuse reuseOnDevice(const ExprPool& exprs, const Stage& stage, const Device& device);

/// The columns of a contraction that a CPU makes with a row in each lane, or none. Its right factor must stay
/// in cache, since every tile of rows reads all of it.
Uses rowwiseColumns(const ExprPool& exprs, const Stage& stage, const Device& device);

/// The matrix unit's spread: four lanes, with `vector` neighbours each, in chunks of at most `chunk`.
Spread matrixSpread(int64_t extent, int64_t chunk, int64_t vector);

}  // namespace xir
