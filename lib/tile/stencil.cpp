// Several trips of a stencil in one launch. Each lane keeps a block of the state in registers, and lanes
// trade the edges of their blocks through local memory. The edge of the tile has no neighbours, so each trip
// spoils a little more of it; tiles overlap by that much, and store only their insides.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "stencil.h"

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
        frame_{stencil, state_, unflatten(b_.groupId(), tiles)} {
    for (int64_t i = 0; i < xirrt::countOf(stencil.block); ++i) {
      Coordinates& cell = cells_.emplace_back();
      for (const Index coordinate : unflatten(i, stencil.block)) cell.push_back(coordinate.constant());
    }
    findBorrowed();
  }

  void run() {
    const int64_t lanes = b_.kernel().lanes;
    edges_ =
        b_.declare({.space = Memory::Space::Local,
                    .type = state_.type,
                    .size = std::max(roundUp(int64_t(borrowed_.size()), 4), stencil_.block.back()) * lanes,
                    .name = "edges"});
    std::vector<Instr*> values = loadState();
    const Index first = b_.hostCounter(state_.depth, ceilDiv(state_.trips, stencil_.steps)) * stencil_.steps;
    b_.carry(stencil_.steps, values, [&](Index step) {
      // Written out, the trips would overflow the instruction cache.
      b_.unrollLoop(1);
      b_.breakIf(b_.apply(Operator::Not, {b_.negative(first + step + -state_.trips)}));
      advance(values, within(first + step, state_.trips));
    });
    storeState(values);
  }

 private:
  static Coordinates moved(Coordinates cell, std::span<const int64_t> distance) {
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

  /// Where one of the lane's cells is in the tile.
  std::vector<Index> placeOf(const Coordinates& cell) const {
    std::vector<Index> place;
    for (size_t axis = 0; axis < cell.size(); ++axis)
      place.push_back(lane_[axis] * stencil_.block[axis] + cell[axis]);
    return place;
  }

  /// The same, as the lanes deal out a line of the tile when they load and store it: neighbours to
  /// neighbours.
  std::vector<Index> placeInMemory(const Coordinates& cell) const {
    const int64_t vector =
        std::gcd(std::gcd(state_.axes.back(), stencil_.block.back()), 16 / std::max(4, bytesOf(state_.type)));
    const Spread line{
        .vector = vector, .lanes = stencil_.team.back(), .unroll = stencil_.block.back() / vector};
    std::vector<Index> place = placeOf(cell);
    place.back() = line.position(0, lane_.back(), cell.back());
    return place;
  }

  /// Moves `values` between the two ways of dealing out lines, through local memory, a few lines at a time.
  void redeal(std::vector<Instr*>& values, bool toMemory) {
    const int64_t lanes = b_.kernel().lanes, width = stencil_.block.back();
    const auto batch = size_t(edges_->size / lanes / width * width);
    const auto offsetOf = [&](size_t i, bool inMemory) {
      const Index line =
          b_.laneId() / stencil_.team.back() + int64_t(i % batch) / width * (lanes / stencil_.team.back());
      return line * stencil_.tile(lane_.size() - 1) +
             (inMemory ? placeInMemory(cells_[i]) : placeOf(cells_[i])).back();
    };
    if (std::ranges::all_of(cells_,
                            [&](const Coordinates& cell) { return placeOf(cell) == placeInMemory(cell); }))
      return;
    for (size_t first = 0; first < values.size(); first += batch) {
      const size_t last = std::min(first + batch, values.size());
      for (size_t i = first; i < last; ++i) b_.store(edges_, offsetOf(i, !toMemory), values[i]);
      b_.barrier();
      for (size_t i = first; i < last; ++i) values[i] = b_.load(edges_, offsetOf(i, toMemory));
      b_.barrier();
    }
  }

  std::vector<Instr*> loadState() {
    // Cache makes up for loads that take half of each sector, but not for ones that take an item of it.
    const bool aligned = state_.axes.back() % 4 == 0;
    std::vector<Instr*> values;
    for (const Coordinates& cell : cells_) {
      values.push_back(shop_.evaluate(shop_.exprs.read(
          &state_, flatten(frame_.pointOf(aligned ? placeOf(cell) : placeInMemory(cell)), state_.axes))));
    }
    if (!aligned) redeal(values, false);
    return values;
  }

  void storeState(std::vector<Instr*> values) {
    redeal(values, true);
    for (size_t i = 0; i < cells_.size(); ++i) {
      const std::vector<Index> place = placeInMemory(cells_[i]);
      shop_.evaluate.storeGlobal(&update_, flatten(frame_.pointOf(place), state_.axes), values[i],
                                 frame_.isStored(b_, place));
    }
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
      const auto neighbour = [&](std::span<const int64_t> distance) {
        return valueAt(values, moved(cell, distance));
      };
      next.push_back(nextItem(shop_, stencil_, state_, frame_.pointOf(placeOf(cell)), trip, neighbour));
    }
    b_.barrier();
    values = std::move(next);
  }

  Workshop& shop_;
  KernelBuilder& b_;
  const Stage &state_, &update_;
  const Stencil& stencil_;
  std::vector<Index> lane_;
  TileFrame frame_;
  std::vector<Coordinates> cells_;
  std::map<std::pair<Coordinates, size_t>, int64_t> borrowed_;
  Memory* edges_ = nullptr;
};

}  // namespace

Instr* nextItem(Workshop& shop, const Stencil& stencil, const Stage& state, std::span<const Index> point,
                Index trip, const std::function<Instr*(std::span<const int64_t>)>& neighbour) {
  Overrides neighbours;
  for (const auto& [read, distance] : stencil.neighbours)
    neighbours[read] = shop.evaluate.wrap(neighbour(distance));
  const auto variable = [&](const Variable& v) -> Index {
    return v.kind == Variable::Kind::Axis ? point[v.id]
           : v.id == state.depth          ? trip
                                          : shop.builder.hostCounter(v.id, v.extent);
  };
  const auto node = [&](Expr e) { return neighbours.contains(e) ? neighbours[e] : nullptr; };
  return shop.evaluate(Rewriter(shop.exprs, {.variable = variable, .node = node})(stencil.next));
}

Instr* isKept(KernelBuilder& b, const Stencil& stencil, const Stage& state, size_t axis, Index place,
              Index position) {
  const Index inside = place + -stencil.halo(axis);
  return b.both(
      b.both(b.apply(Operator::Not, {b.negative(inside)}), b.negative(inside + -stencil.kept(axis))),
      b.negative(position + -state.axes[axis]));
}

std::vector<Index> TileFrame::pointOf(const std::vector<Index>& place) const {
  std::vector<Index> point;
  for (size_t axis = 0; axis < place.size(); ++axis)
    point.push_back(unwrapped(axis, place) % state.axes[axis]);
  return point;
}

Instr* TileFrame::isStored(KernelBuilder& b, const std::vector<Index>& place) const {
  Instr* kept = nullptr;
  for (size_t axis = 0; axis < place.size(); ++axis)
    kept = b.both(kept, isKept(b, stencil, state, axis, place[axis], unwrapped(axis, place)));
  return kept;
}

void tileStencil(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled) {
  if (context.device.simd) return tileCached(context, result, stencil, tiled);
  if (stencil.slides) return tileSliding(context, result, stencil, tiled);
  Coordinates tiles, tile, halo;
  for (size_t axis = 0; axis < result.axes.size(); ++axis) {
    tile.push_back(stencil.tile(axis));
    halo.push_back(stencil.halo(axis));
    tiles.push_back(stencil.tilesAlong(result, axis));
  }
  tiled.kernel.lanes = int(xirrt::countOf(stencil.team));
  // One work-group computes while another loads or stores.
  tiled.kernel.resident = int(std::max<int64_t>(1, stencil.lanesOnUnit / tiled.kernel.lanes));
  tiled.kernel.groups = xirrt::countOf(tiles);
  Workshop shop(context, tiled.kernel);
  StencilEmitter(shop, result, stencil, tiles).run();
  tiled.notes = {fmt::format("A stencil, {} trips at a time, in tiles of [{}] with halos of [{}].",
                             stencil.steps, fmt::join(tile, " "), fmt::join(halo, " "))};
}

}  // namespace xir
