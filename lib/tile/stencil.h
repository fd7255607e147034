// What the ways of tiling a stencil share.
#pragma once

#include "row_tile.h"

namespace xir {

/// The item of the next state at `point`. `neighbour` gives the present state at a distance from there.
Instr* nextItem(Workshop& shop, const Stencil& stencil, const Stage& state, std::span<const Index> point,
                Index trip, const std::function<Instr*(std::span<const int64_t> distance)>& neighbour);

/// Whether a tile stores what it has at `place` along an axis, which is at `position` in the state.
Instr* isKept(KernelBuilder& b, const Stencil& stencil, const Stage& state, size_t axis, Index place,
              Index position);

/// Where the places of a work-group's tile lie in the state.
struct TileFrame {
  const Stencil& stencil;
  const Stage& state;
  std::vector<Index> tile;  ///< Its number along each axis.

  std::vector<Index> pointOf(const std::vector<Index>& place) const;
  Instr* isStored(KernelBuilder& b, const std::vector<Index>& place) const;
  Index unwrapped(size_t axis, const std::vector<Index>& place) const {
    return tile[axis] * stencil.kept(axis) + place[axis] + -stencil.halo(axis);
  }
};

void tileCached(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled);
void tileSliding(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled);

}  // namespace xir
