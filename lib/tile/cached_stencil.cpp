// Several trips of a stencil in one launch, for a CPU. A work-item walks down a strip of the state, a few
// rows at a time. It copies them into a ring in cache, takes each trip on the rows just behind those of the
// trip before, and stores the rows that have come through all. Each trip spoils a little more of the halo,
// and only the inside is stored.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "stencil.h"

namespace xir {
namespace {

using Spot = std::vector<Index>;

class CachedEmitter {
 public:
  CachedEmitter(Workshop& shop, const Stage& result, const Stencil& stencil,
                const std::vector<int64_t>& tiles)
      : shop_(shop),
        b_(shop.builder),
        state_(*result.source->loop),
        update_(*result.source),
        stencil_(stencil),
        frame_{stencil, state_, unflatten(b_.groupId(), tiles)},
        down_(stencil.walkedAxis()),
        lag_(down_ ? stencil.radius[*down_] : 0),
        strides_(tiles.size()) {
    for (size_t axis = tiles.size(); axis-- > 0;) {
      if (axis == down_) continue;
      strides_[axis] = row_;
      margin_ += stencil.radius[axis] * row_;
      row_ *= stencil.tile(axis);
    }
    // The two copies lie a quarter of a page apart, or the processor would take a store to one for a store to
    // the other.
    margin_ = roundUp(margin_, lanes());
    const int64_t page = 4096 / bytesOf(state_.type);
    pitch_ = roundUp(stencil.ringRows() * row_ + margin_, page) + page / 4;
    cache_ = b_.declare(
        {.space = Memory::Space::Local, .type = state_.type, .size = 2 * pitch_ + margin_, .name = "ring"});
  }

  void run() {
    // What a spoilt item reads is never stored, but subnormal litter would be slow.
    b_.loop(cache_->size / lanes(), [&](Index vector) {
      b_.store(cache_, vector * lanes() + b_.laneId(), b_.literal(Number::of(state_.type, 0)));
    });
    const int64_t rows = stencil_.rowsAtOnce;
    b_.loop(down_ ? ceilDiv(stencil_.tile(*down_), rows) : 1, [&](Index pass) { walk(pass * rows); });
  }

 private:
  int64_t lanes() const { return b_.kernel().lanes; }

  /// Takes in the rows from `front`.
  void walk(Index front) {
    const int64_t launches = ceilDiv(state_.trips, stencil_.steps);
    const Index launch = b_.hostCounter(state_.depth, launches), first = launch * stencil_.steps;
    sweepRows(front, false, [&](const Spot& place) {
      b_.store(cache_, offsetOf(0, place), shop_.evaluate(shop_.exprs.read(&state_, inState(place))));
    });
    b_.loop(
        stencil_.steps,
        [&](Index step) {
          b_.breakIf(b_.apply(Operator::Not, {b_.negative(first + step + -state_.trips)}));
          if (down_) prefetch(front, step);
          sweep(front - (step + 1) * lag_, false,
                [&](const Spot& place) { advance(place, step, within(first + step, state_.trips)); });
        },
        true);
    // The last launch may make fewer trips.
    const Index made = (launch + 1) / launches * (state_.trips - launches * stencil_.steps) + stencil_.steps;
    sweepRows(front - made * lag_, true, [&](const Spot& place) {
      shop_.evaluate.storeGlobal(&update_, inState(place), b_.load(cache_, offsetOf(made, place)),
                                 frame_.isStored(b_, place));
    });
  }

  /// Visits a row, or only its inside, a vector at a time.
  void sweep(Index row, bool inside, const std::function<void(const Spot&)>& visit, Spot place = {}) {
    const size_t axis = place.size();
    if (axis == state_.axes.size()) return visit(place);
    place.push_back(row);
    if (axis == down_) return sweep(row, inside, visit, place);
    const int64_t team = stencil_.team[axis];
    b_.loop(ceilDiv(inside ? stencil_.kept(axis) : stencil_.tile(axis), team), [&](Index i) {
      place.back() = i * team + (team > 1 ? b_.laneId() : 0) + (inside ? stencil_.halo(axis) : 0);
      sweep(row, inside, visit, place);
    });
  }

  void sweepRows(Index first, bool inside, const std::function<void(const Spot&)>& visit) {
    b_.loop(stencil_.rowsAtOnce, [&](Index row) { sweep(first + row, inside, visit); });
  }

  /// Asks for one step's share of the next rows to come in, and of those about to go out.
  void prefetch(Index front, Index step) {
    std::vector<int64_t> vectors = stencil_.block;
    vectors[down_.value()] = stencil_.rowsAtOnce;
    const int64_t all = xirrt::countOf(vectors), share = ceilDiv(all, stencil_.steps);
    b_.loop(share, [&](Index i) {
      Spot place = unflatten(within(step * share + i, all), vectors);
      place.back() = place.back() * lanes();
      const Index row = front + place[down_.value()];
      place[down_.value()] = row + stencil_.rowsAtOnce;
      shop_.evaluate.prefetch(&state_, inState(place), false);
      place[down_.value()] = row + -stencil_.steps * lag_;
      shop_.evaluate.prefetch(&update_, inState(place), true);
    });
  }

  /// One vector of each row from `place` down. They share the loads of their neighbours.
  void advance(Spot place, Index step, Index trip) {
    if (stencil_.rowsAtOnce > 1) b_.unrollLoop(1);
    std::vector<std::pair<Index, Instr*>> loaded;
    const auto neighbour = [&](std::span<const int64_t> distance) {
      Spot other = place;
      for (size_t axis = 0; axis < other.size(); ++axis) other[axis] = other[axis] + distance[axis];
      const Index offset = offsetOf(step, other);
      const auto known = std::ranges::find(loaded, offset, &std::pair<Index, Instr*>::first);
      return (known != loaded.end() ? *known : loaded.emplace_back(offset, b_.load(cache_, offset))).second;
    };
    for (int64_t row = 0; row < stencil_.rowsAtOnce; ++row) {
      b_.store(cache_, offsetOf(step + 1, place),
               nextItem(shop_, stencil_, state_, frame_.pointOf(place), trip, neighbour));
      if (down_) place[*down_] = place[*down_] + 1;
    }
  }

  Index inState(const Spot& place) const { return flatten(frame_.pointOf(place), state_.axes); }

  /// Of the state after so many trips.
  Index offsetOf(Index trips, const Spot& place) const {
    const Index row = down_ ? place[*down_] % stencil_.ringRows() * row_ : 0;
    return std::inner_product(place.begin(), place.end(), strides_.begin(),
                              trips % 2 * pitch_ + row + margin_);
  }

  Workshop& shop_;
  KernelBuilder& b_;
  const Stage &state_, &update_;
  const Stencil& stencil_;
  TileFrame frame_;
  std::optional<size_t> down_;
  int64_t lag_;  ///< Rows by which each trip follows the one before.
  std::vector<int64_t> strides_;
  int64_t row_ = 1, margin_ = 0, pitch_ = 0;
  Memory* cache_ = nullptr;
};

}  // namespace

void tileCached(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled) {
  std::vector<int64_t> tiles, tile;
  for (size_t axis = 0; axis < result.axes.size(); ++axis) {
    tiles.push_back(stencil.tilesAlong(result, axis));
    tile.push_back(stencil.tile(axis));
  }
  tiled.kernel.simd = true;
  tiled.kernel.lanes = int(stencil.team.back());
  tiled.kernel.groups = xirrt::countOf(tiles);
  Workshop shop(context, tiled.kernel);
  CachedEmitter(shop, result, stencil, tiles).run();
  tiled.notes = {fmt::format("A stencil, {} trips at a time, in cached tiles of [{}].", stencil.steps,
                             fmt::join(tile, " "))};
}

}  // namespace xir
