// Several trips of a stencil in one launch. Each lane keeps a block of the state in registers, and lanes
// trade the edges of their blocks through local memory. The edge of the tile has no neighbours, so each trip
// spoils a little more of it; tiles overlap by that much, and store only their insides.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "row_tile.h"

namespace xir {
namespace {

using Coordinates = std::vector<int64_t>;

class StencilEmitter {
 public:
  StencilEmitter(Workshop& shop, const Stage& result, const Stencil& stencil, const Coordinates& tiles)
      : shop_(shop),
        b_(shop.builder),
        state_(*result.source->loop),
        update_(*result.source),
        stencil_(stencil),
        lane_(unflatten(b_.laneId(), stencil.team)),
        tile_(unflatten(b_.groupId(), tiles)) {
    for (int64_t i = 0; i < xirrt::countOf(stencil.block); ++i) {
      Coordinates& cell = cells_.emplace_back();
      for (const Index coordinate : unflatten(i, stencil.block)) cell.push_back(coordinate.constant());
    }
    findBorrowed();
  }

  void run() {
    std::vector<Instr*> values;
    for (const Coordinates& cell : cells_)
      values.push_back(shop_.evaluate(shop_.exprs.read(&state_, flatten(pointOf(cell), state_.axes))));
    edges_ = b_.declare({.space = Memory::Space::Local,
                         .type = state_.type,
                         .size = roundUp(int64_t(borrowed_.size()), 4) * b_.kernel().lanes,
                         .name = "edges"});
    const Index first = b_.hostCounter(state_.depth, ceilDiv(state_.trips, stencil_.steps)) * stencil_.steps;
    b_.carry(stencil_.steps, values, [&](Index step) {
      b_.breakIf(b_.apply(Operator::Not, {b_.negative(first + step + -state_.trips)}));
      advance(values, within(first + step, state_.trips));
    });
    for (size_t i = 0; i < cells_.size(); ++i) {
      shop_.evaluate.storeGlobal(&update_, flatten(pointOf(cells_[i]), state_.axes), values[i],
                                 isKept(cells_[i]));
    }
  }

 private:
  static Coordinates moved(Coordinates cell, const Coordinates& distance) {
    std::ranges::transform(cell, distance, cell.begin(), std::plus());
    return cell;
  }

  /// Which lane, counted from this one along each axis, holds `place`, and which of its cells that is.
  std::pair<Coordinates, size_t> ownerOf(const Coordinates& place) const {
    Coordinates lane;
    int64_t cell = 0;
    for (size_t axis = 0; axis < place.size(); ++axis) {
      lane.push_back(floorDiv(place[axis], stencil_.block[axis]));
      cell = cell * stencil_.block[axis] + floorMod(place[axis], stencil_.block[axis]);
    }
    return {lane, size_t(cell)};
  }

  /// Numbers the cells that other lanes need, those for one direction together, so that they move four at a
  /// time.
  void findBorrowed() {
    for (const Coordinates& cell : cells_) {
      for (const auto& [read, distance] : stencil_.neighbours) {
        const auto owner = ownerOf(moved(cell, distance));
        if (std::ranges::count(owner.first, 0) < int64_t(cell.size())) borrowed_[owner] = 0;
      }
    }
    int64_t next = 0;
    for (auto& [owner, number] : borrowed_) number = next++;
  }

  Index inTile(size_t axis, const Coordinates& cell) const {
    return lane_[axis] * stencil_.block[axis] + cell[axis];
  }
  Index unwrapped(size_t axis, const Coordinates& cell) const {
    return tile_[axis] * (stencil_.tile(axis) - 2 * stencil_.halo(axis)) + inTile(axis, cell) +
           -stencil_.halo(axis);
  }

  std::vector<Index> pointOf(const Coordinates& cell) const {
    std::vector<Index> point;
    for (size_t axis = 0; axis < cell.size(); ++axis)
      point.push_back(unwrapped(axis, cell) % state_.axes[axis]);
    return point;
  }

  Instr* isKept(const Coordinates& cell) {
    Instr* kept = nullptr;
    for (size_t axis = 0; axis < cell.size(); ++axis) {
      const Index place = inTile(axis, cell);
      Instr* inside = b_.both(b_.apply(Operator::Not, {b_.negative(place + -stencil_.halo(axis))}),
                              b_.negative(place + (stencil_.halo(axis) - stencil_.tile(axis))));
      kept = b_.both(kept, b_.both(inside, b_.negative(unwrapped(axis, cell) + -state_.axes[axis])));
    }
    return kept;
  }

  Index edgeOffset(int64_t number, Index lane) const {
    return (lane + number / 4 * b_.kernel().lanes) * 4 + number % 4;
  }

  Instr* valueAt(const std::vector<Instr*>& values, const Coordinates& place) {
    const auto owner = ownerOf(place);
    const auto borrowed = borrowed_.find(owner);
    if (borrowed == borrowed_.end()) return values[owner.second];
    std::vector<Index> lane;
    for (size_t axis = 0; axis < place.size(); ++axis)
      lane.push_back((lane_[axis] + owner.first[axis]) % stencil_.team[axis]);
    return b_.load(edges_, edgeOffset(borrowed->second, flatten(lane, stencil_.team)));
  }

  void advance(std::vector<Instr*>& values, Index trip) {
    for (const auto& [owner, number] : borrowed_)
      b_.store(edges_, edgeOffset(number, b_.laneId()), values[owner.second]);
    b_.barrier();
    std::vector<Instr*> next;
    for (const Coordinates& cell : cells_) {
      Overrides neighbours;
      for (const auto& [read, distance] : stencil_.neighbours)
        neighbours[read] = shop_.evaluate.wrap(valueAt(values, moved(cell, distance)));
      const std::vector<Index> point = pointOf(cell);
      const auto variable = [&](const Variable& v) -> Index {
        return v.kind == Variable::Kind::Axis ? point[v.id]
               : v.id == state_.depth         ? trip
                                              : b_.hostCounter(v.id, v.extent);
      };
      const auto node = [&](Expr e) { return neighbours.contains(e) ? neighbours[e] : nullptr; };
      next.push_back(
          shop_.evaluate(Rewriter(shop_.exprs, {.variable = variable, .node = node})(stencil_.next)));
    }
    b_.barrier();
    values = std::move(next);
  }

  Workshop& shop_;
  KernelBuilder& b_;
  const Stage &state_, &update_;
  const Stencil& stencil_;
  std::vector<Index> lane_, tile_;
  std::vector<Coordinates> cells_;
  std::map<std::pair<Coordinates, size_t>, int64_t> borrowed_;
  Memory* edges_ = nullptr;
};

}  // namespace

void tileStencil(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled) {
  Coordinates tiles, tile, halo;
  for (size_t axis = 0; axis < result.axes.size(); ++axis) {
    tile.push_back(stencil.tile(axis));
    halo.push_back(stencil.halo(axis));
    tiles.push_back(ceilDiv(result.axes[axis], tile.back() - 2 * halo.back()));
  }
  tiled.kernel.lanes = int(xirrt::countOf(stencil.team));
  tiled.kernel.groups = xirrt::countOf(tiles);
  Workshop shop(context, tiled.kernel);
  StencilEmitter(shop, result, stencil, tiles).run();
  tiled.notes = {fmt::format("A stencil, {} trips at a time, in tiles of [{}] with halos of [{}].",
                             stencil.steps, fmt::join(tile, " "), fmt::join(halo, " "))};
}

}  // namespace xir
