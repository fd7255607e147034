// Layouts: which lane, and which of its registers, holds each item of a tile.
#pragma once

#include "team.h"
#include "xir/tile/tile.h"

namespace xir {

/// Some axes, flattened into one and dealt out. Neighbouring items go to one lane, neighbouring runs of those
/// to neighbouring lanes, and so on `unroll` times. That is a block, and blocks follow one another.
struct Spread {
  int64_t extent = 1;
  int64_t vector = 1, lanes = 1, unroll = 1;

  int64_t items() const { return vector * unroll; }
  int64_t tile() const { return items() * lanes; }
  int64_t blocks() const { return ceilDiv(extent, tile()); }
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
  Spread fast, slow;
  int64_t team = 1;
  /// Neighbouring lanes take neighbouring rows, rather than neighbouring items of one row.
  bool rowsFirst = false;
  int64_t serial = 1;      ///< Tiles that each work-group takes in turn.
  int64_t band = 1;        ///< Slow tiles that are done together, so that their operands stay in cache.
  int64_t vector = 1;      ///< The most neighbouring items that a lane takes in a sweep.
  int64_t sweepItems = 1;  ///< The most items of one row that a lane takes in one block of a sweep.
  int64_t chunk = 0;       ///< Terms or columns of a contraction between two barriers.
  std::vector<std::string> notes;

  int64_t rowLanes() const { return fast.lanes * slow.lanes; }
  int64_t lanes() const { return rowLanes() * team; }
  int64_t slots() const { return fast.items() * slow.items(); }
  int64_t teamStride() const { return rowsFirst ? rowLanes() : 1; }
};

Layout chooseLayout(ExprPool& exprs, const Anatomy& anatomy, const Device& device, const Schedule& schedule);

/// How a team covers one member's large inner axes and its reduced axes.
struct SweepShape {
  Spread inner, reduced;
  int64_t writtenOut = 1;   ///< Terms along the reduced axes that each lane takes all of.
  bool innerFirst = false;  ///< Neighbouring lanes differ along the inner axes.
  bool operator==(const SweepShape&) const = default;
};

SweepShape chooseSweep(const Member& member, const Layout& layout, const Device& device);

/// The small reduced axes of `member` along which a large operand stays the same. A lane takes all of their
/// terms, and so loads that operand once.
Uses axesWrittenOut(const Member& member);

/// The matrix unit's spread: four lanes, with four neighbours each, in chunks of at most `chunk`.
Spread matrixSpread(int64_t extent, int64_t chunk);

}  // namespace xir
