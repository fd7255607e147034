// Several trips of a two-dimensional stencil in one launch, as a wavefront. A warp walks down a strip of the
// state and keeps a few rows of every trip in registers: each row that it loads completes one more row of the
// first trip, that one a row of the second, and so on. Lanes trade neighbours by shuffles, so there are no
// barriers, and only the strip's sides and its first rows are computed twice.
#include <fmt/format.h>

#include "row_tile.h"
#include "stencil.h"

namespace xir {
namespace {

using Row = std::vector<Instr*>;

class SlidingEmitter {
 public:
  SlidingEmitter(Workshop& shop, const Stage& result, const Stencil& stencil)
      : shop_(shop),
        b_(shop.builder),
        state_(*result.source->loop),
        update_(*result.source),
        stencil_(stencil),
        radius_(stencil.radius[0]),
        width_(stencil.block[1]),
        lanes_(stencil.team[1]) {
    const Index strip = b_.groupId() * (b_.kernel().lanes / lanes_) + b_.laneId() / lanes_;
    lane_ = b_.laneId() % lanes_;
    const int64_t across = stencil.tilesAlong(state_, 1);
    firstRow_ = strip / across * stencil.kept(0) + -stencil.halo(0);
    firstColumn_ = strip % across * stencil.kept(1) + lane_ * width_ + -stencil.halo(1);
  }

  /// `steps` trips, of which the first is `firstTrip`.
  void run(int64_t steps, Index firstTrip) {
    // A window returns to its registers after this many rows, so no value need be moved.
    const int64_t period = 2 * radius_ + 1, kept = 2 * radius_;
    std::vector<Instr*> carried(steps * kept * width_, b_.literal(Number::of(state_.type, 0)));
    for (int64_t i = 0; i < period; ++i) append(carried, load(i));
    b_.carry(ceilDiv(stencil_.tile(0), period), carried, [&](Index round) {
      b_.unrollLoop(1);
      std::vector<std::vector<Row>> windows(steps);
      auto next = carried.begin();
      const auto takeRow = [&] {
        next += width_;
        return Row(next - width_, next);
      };
      for (std::vector<Row>& window : windows) std::generate_n(std::back_inserter(window), kept, takeRow);
      std::vector<Instr*> loaded;
      for (int64_t i = 0; i < period; ++i) {
        const Index line = round * period + i;
        Row row = takeRow();
        append(loaded, load(line + period));
        for (int64_t step = 0; step < steps; ++step) {
          windows[step].push_back(std::move(row));
          row = advance(windows[step], line + -(step + 1) * radius_, firstTrip + step);
          windows[step].erase(windows[step].begin());
        }
        store(row, line + -steps * radius_);
      }
      carried.clear();
      for (const std::vector<Row>& window : windows) {
        for (const Row& row : window) append(carried, row);
      }
      append(carried, loaded);
    });
  }

 private:
  static void append(std::vector<Instr*>& values, const Row& row) {
    values.insert(values.end(), row.begin(), row.end());
  }

  std::vector<Index> pointOf(Index line, int64_t item) const {
    return {(firstRow_ + line) % state_.axes[0], (firstColumn_ + item) % state_.axes[1]};
  }

  Row load(Index line) {
    Row row;
    for (int64_t item = 0; item < width_; ++item)
      row.push_back(shop_.evaluate(shop_.exprs.read(&state_, flatten(pointOf(line, item), state_.axes))));
    return row;
  }

  void store(const Row& row, Index line) {
    Instr* kept = isKept(b_, stencil_, state_, 0, line, firstRow_ + line);
    for (int64_t item = 0; item < width_; ++item) {
      Instr* mask =
          b_.both(kept, isKept(b_, stencil_, state_, 1, lane_ * width_ + item, firstColumn_ + item));
      shop_.evaluate.storeGlobal(&update_, flatten(pointOf(line, item), state_.axes), row[item], mask);
    }
  }

  /// The next trip's row for the middle of `window`.
  Row advance(const std::vector<Row>& window, Index line, Index trip) {
    Row next;
    for (int64_t item = 0; item < width_; ++item) {
      next.push_back(nextItem(
          shop_, stencil_, state_, pointOf(line, item), trip, [&](std::span<const int64_t> distance) {
            const int64_t place = item + distance[1];
            return shop_.teams.fromNeighbour(window[radius_ + distance[0]][floorMod(place, width_)],
                                             floorDiv(place, width_));
          }));
    }
    return next;
  }

  Workshop& shop_;
  KernelBuilder& b_;
  const Stage &state_, &update_;
  const Stencil& stencil_;
  int64_t radius_, width_, lanes_;
  Index lane_, firstRow_, firstColumn_;
};

}  // namespace

void tileSliding(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled) {
  Kernel& kernel = tiled.kernel;
  kernel.lanes = int(stencil.team[1] * kStripsPerGroup);
  kernel.groups = ceilDiv(stencil.tilesAlong(result, 0) * stencil.tilesAlong(result, 1), kStripsPerGroup);
  kernel.resident = int(std::max<int64_t>(1, stencil.lanesOnUnit / kernel.lanes));
  Workshop shop(context, kernel);
  KernelBuilder& b = shop.builder;
  const int64_t whole = result.trips / stencil.steps;
  const Index launch = b.hostCounter(result.depth, ceilDiv(result.trips, stencil.steps));
  SlidingEmitter emitter(shop, result, stencil);
  Instr* isWhole = b.negative(launch + -whole);
  b.when(isWhole, [&] { emitter.run(stencil.steps, within(launch, whole) * stencil.steps); });
  b.when(b.apply(Operator::Not, {isWhole}),
         [&] { emitter.run(result.trips % stencil.steps, whole * stencil.steps); });
  tiled.notes = {
      fmt::format("A stencil, {} trips at a time, sliding down strips of [{} {}] with halos of [{} {}].",
                  stencil.steps, stencil.tile(0), stencil.tile(1), stencil.halo(0), stencil.halo(1))};
}

}  // namespace xir
