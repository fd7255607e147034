// Several trips of a stencil in one launch, for a CPU. A work-item copies a tile with its halo into cache,
// and sweeps it there once for each trip. Each trip spoils a little more of the halo, and only the inside is
// stored.
#include <fmt/format.h>

#include <numeric>

#include "stencil.h"

namespace xir {
namespace {

class CachedEmitter {
 public:
  CachedEmitter(Workshop& shop, const Stage& result, const Stencil& stencil,
                const std::vector<int64_t>& tiles)
      : shop_(shop),
        b_(shop.builder),
        state_(*result.source->loop),
        update_(*result.source),
        stencil_(stencil),
        frame_{stencil, state_, unflatten(b_.groupId(), tiles)} {
    for (size_t axis = tiles.size(); axis-- > 0;) {
      strides_.insert(strides_.begin(), size_);
      margin_ += stencil.radius[axis] * size_;
      size_ *= stencil.tile(axis);
    }
    // The two copies lie half a page apart, or the processor would take a store to one for a store to the
    // other.
    margin_ = roundUp(margin_, b_.kernel().lanes);
    const int64_t page = 4096 / bytesOf(state_.type);
    pitch_ = roundUp(size_ + margin_, page) + page / 2;
    cache_ = b_.declare(
        {.space = Memory::Space::Local, .type = state_.type, .size = 2 * pitch_ + margin_, .name = "tile"});
  }

  void run() {
    // What a spoilt item reads is never stored, but subnormal litter would be slow.
    b_.loop(margin_ / b_.kernel().lanes, [&](Index vector) {
      for (const int64_t start : {int64_t(0), margin_ + size_, pitch_, pitch_ + margin_ + size_})
        b_.store(cache_, vector * b_.kernel().lanes + b_.laneId() + start,
                 b_.literal(Number::of(state_.type, 0)));
    });
    sweep(false, [&](const std::vector<Index>& place) {
      b_.store(cache_, offsetOf(0, place),
               shop_.evaluate(shop_.exprs.read(&state_, flatten(frame_.pointOf(place), state_.axes))));
    });
    const int64_t launches = ceilDiv(state_.trips, stencil_.steps);
    const Index launch = b_.hostCounter(state_.depth, launches), first = launch * stencil_.steps;
    b_.loop(
        stencil_.steps,
        [&](Index step) {
          b_.breakIf(b_.apply(Operator::Not, {b_.negative(first + step + -state_.trips)}));
          sweep(false, [&](const std::vector<Index>& place) {
            advance(place, step, within(first + step, state_.trips));
          });
        },
        true);
    // The last launch may make fewer trips.
    const Index made = (launch + 1) / launches * (state_.trips - launches * stencil_.steps) + stencil_.steps;
    sweep(true, [&](const std::vector<Index>& place) {
      shop_.evaluate.storeGlobal(&update_, flatten(frame_.pointOf(place), state_.axes),
                                 b_.load(cache_, offsetOf(made, place)), frame_.isStored(b_, place));
    });
  }

 private:
  /// Visits the tile, or only its inside, a vector at a time.
  void sweep(bool inside, const std::function<void(const std::vector<Index>&)>& visit,
             std::vector<Index> place = {}) {
    const size_t axis = place.size();
    if (axis == state_.axes.size()) return visit(place);
    const int64_t lanes = stencil_.team[axis];
    place.emplace_back();
    b_.loop(ceilDiv(inside ? stencil_.kept(axis) : stencil_.tile(axis), lanes), [&](Index i) {
      place.back() = i * lanes + (lanes > 1 ? b_.laneId() : 0) + (inside ? stencil_.halo(axis) : 0);
      sweep(inside, visit, place);
    });
  }

  void advance(const std::vector<Index>& place, Index step, Index trip) {
    const auto neighbour = [&](std::span<const int64_t> distance) {
      return b_.load(cache_, offsetOf(step, place) + std::inner_product(distance.begin(), distance.end(),
                                                                        strides_.begin(), int64_t(0)));
    };
    b_.store(cache_, offsetOf(step + 1, place),
             nextItem(shop_, stencil_, state_, frame_.pointOf(place), trip, neighbour));
  }

  /// Of the state after so many trips.
  Index offsetOf(Index trips, const std::vector<Index>& place) const {
    return std::inner_product(place.begin(), place.end(), strides_.begin(), trips % 2 * pitch_ + margin_);
  }

  Workshop& shop_;
  KernelBuilder& b_;
  const Stage &state_, &update_;
  const Stencil& stencil_;
  TileFrame frame_;
  std::vector<int64_t> strides_;
  int64_t size_ = 1, margin_ = 0, pitch_ = 0;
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
