#include "ordered.h"

#include <algorithm>
#include <list>
#include <numeric>

#include "sweep.h"

namespace xir {

OrderedSums::OrderedSums(KernelBuilder& builder, std::vector<const Stage*> stages, Order order, bool varying)
    : b_(builder), stages_(std::move(stages)), order_(order), chains_(stages_.size()) {
  for (size_t sum = 0; sum < stages_.size(); ++sum) {
    for (int64_t chain = 0; chain < chainsOf(order); ++chain)
      chains_[sum].push_back(b_.declareVariable("chain", start(sum), varying));
    if (order == Order::Blocked) blocks_.push_back(b_.declareVariable("blocks", start(sum), varying));
  }
}

Instr* OrderedSums::start(size_t sum) {
  const Stage& stage = *stages_[sum];
  const bool fromZero = stage.reducer == Operator::Add && order_ != Order::Reference;
  return b_.literal(fromZero ? Number::of(stage.type, 0) : Number::identityOf(stage.reducer, stage.type));
}

void OrderedSums::add(int64_t count, const Term& term) {
  const int64_t chains = chainsOf(order_);
  std::vector<Instr*> values;
  for (const std::vector<Memory*>& own : chains_) {
    for (Memory* chain : own) values.push_back(b_.load(chain));
  }
  std::vector<int64_t> terms(count);
  std::iota(terms.begin(), terms.end(), 0);
  // A CPU's registers hold only one chain of each sum of a tile.
  if (b_.kernel().simd && stages_.size() > size_t(chains))
    std::ranges::stable_sort(terms, {}, [&](int64_t number) { return number % chains; });
  for (const int64_t number : terms) {
    for (size_t sum = 0; sum < stages_.size(); ++sum) {
      Instr*& value = values[sum * chains + number % chains];
      value = combine(sum, value, term(number, sum));
    }
  }
  for (size_t sum = 0; sum < stages_.size(); ++sum) {
    for (int64_t chain = 0; chain < chains; ++chain)
      b_.store(chains_[sum][chain], 0, values[sum * chains + (chain + count) % chains]);
  }
}

void OrderedSums::reach(Index done) {
  if (order_ != Order::Blocked) return;
  b_.when(b_.negative(done % kBlockTerms + -1), [&] {
    for (size_t sum = 0; sum < stages_.size(); ++sum) {
      b_.store(blocks_[sum], 0, total(sum));
      for (Memory* chain : chains_[sum]) b_.store(chain, 0, start(sum));
    }
  });
}

Instr* OrderedSums::total(size_t sum, int64_t padding) {
  std::vector<Instr*> values;
  for (Memory* chain : chains_[sum]) values.push_back(b_.load(chain));
  Instr* joined = joinChains<Instr*>(values, floorMod(-padding, chainsOf(order_)),
                                     [&](Instr* a, Instr* b) { return combine(sum, a, b); });
  return order_ == Order::Blocked ? combine(sum, b_.load(blocks_[sum]), joined) : joined;
}

namespace {

std::vector<const Stage*> stagesOf(std::span<const Point> points) {
  std::vector<const Stage*> stages;
  for (const Point& point : points) stages.push_back(point.member->stage);
  return stages;
}

/// Calls `body` with each block of the sweep's terms in the order that they are added, and with their number.
void forEachBlock(RowTile& tile, std::span<const Point> points, const SweepShape& shape,
                  const std::function<void(Index block, int64_t count)>& body) {
  KernelBuilder& b = tile.shop.builder;
  const Spread& terms = shape.reduced;
  const int64_t whole = terms.blocks() == 1 ? 0 : terms.extent / terms.tile();
  const int64_t rest = terms.extent - whole * terms.tile();
  const bool backward = shape.order == Order::Reference;
  if (rest > 0 && backward) body(whole, rest);
  b.setGuard(guardOf(tile, points));
  b.loop(whole, [&](Index trip) { body(backward ? whole - 1 - trip : trip, terms.tile()); });
  b.setGuard(nullptr);
  if (rest > 0 && !backward) body(whole, rest);
}

Instr* termAt(RowTile& tile, const Point& start, const Spread& terms, Index block, Index lane, int64_t item) {
  const Stage& stage = *start.member->stage;
  Point point = start.with(stage.reducedBits(), terms.position(block, lane, item));
  point.item = block * terms.items() + item;
  return tile.evaluate(stage.body, point);
}

/// Passes one member's terms through local memory, from the teams that make them to the first lanes of the
/// work-group, which add up a line each. The place after a line's terms takes its total back.
class Relay {
 public:
  Relay(RowTile& tile, std::span<const Point> points, const SweepShape& shape, Team team, Index lane)
      : tile_(tile),
        b_(tile.shop.builder),
        points_(points),
        stage_(*points[0].member->stage),
        shape_(shape),
        lines_(relayLinesOf(shape, stage_.type)),
        lane_(lane),
        teams_(b_.kernel().lanes / team.count),
        team_(b_.laneId() / (team.stride * team.count) * team.stride + b_.laneId() % team.stride),
        count_(teams_ * int64_t(points.size()) * lines_.perSum),
        // The lanes of a vector would have to gather their terms, so there all lines are added as scalars.
        adders_(b_.kernel().simd ? 1 : b_.kernel().lanes),
        local_(tile.shop.teams.scratchFor(stage_.type, count_ * lines_.pitch)),
        sums_(lines_.perSum > 1 ? OrderedSums(b_, stagesOf(points), Order::Reference, teams_ > 1)
                                : lineSums(shape.order)) {}

  void take(Index block, int64_t count) {
    fill(block, count);
    if (lines_.perSum == 1) return addLines(sums_, block, count);
    // Each line is a block of the order, and every lane adds up their totals.
    OrderedSums blocks = lineSums(Order::FourLane);
    addLines(blocks, block, kBlockTerms);
    const int64_t used = ceilDiv(count, kBlockTerms);
    publish([&](int64_t turn) {
      return b_.apply(Operator::Select, {b_.negative(lineAt(turn) % lines_.perSum + (1 - used)),
                                         blocks.total(turn), blocks.total(turn, used * kBlockTerms - count)});
    });
    sums_.add(used, [&](int64_t line, size_t sum) { return published(sum, line); });
  }

  void finish(std::vector<Instr*>& totals) {
    if (lines_.perSum == 1) publish([&](int64_t turn) { return sums_.total(turn); });
    for (size_t sum = 0; sum < points_.size(); ++sum)
      totals.push_back(lines_.perSum == 1 ? published(sum, 0) : sums_.total(sum));
  }

 private:
  int64_t turns() const { return ceilDiv(count_, adders_); }
  Index adder() const { return b_.laneId() % adders_; }
  Index lineAt(int64_t turn) const { return within(adder() + turn * adders_, count_); }
  Instr* addsAt(int64_t turn) const { return b_.negative(adder() + (turn * adders_ - count_)); }
  Index firstLineOf(size_t sum) const { return (team_ + int64_t(sum) * teams_) * lines_.perSum; }
  OrderedSums lineSums(Order order) const {
    return {b_, std::vector<const Stage*>(turns(), &stage_), order, adders_ > 1};
  }

  void fill(Index block, int64_t count) {
    const Spread& terms = shape_.reduced;
    const int64_t room = lines_.perSum * lines_.length, wanted = lines_.perSum > 1 ? room : count;
    const auto placeOf = [&](int64_t item) { return terms.position(0, lane_, item); };
    Instr* identity = b_.literal(Number::identityOf(stage_.reducer, stage_.type));
    std::vector<std::vector<Instr*>> values(points_.size());
    for (int64_t item = 0; placeOf(item).least() < wanted; ++item) {
      for (size_t sum = 0; sum < points_.size(); ++sum) {
        Instr* term =
            placeOf(item).least() < count ? termAt(tile_, points_[sum], terms, block, lane_, item) : identity;
        if (wanted > count)
          term = b_.apply(Operator::Select, {b_.negative(placeOf(item) + -count), term, identity});
        values[sum].push_back(term);
      }
    }
    b_.barrier();
    for (size_t sum = 0; sum < points_.size(); ++sum) {
      for (int64_t item = 0; item < std::ssize(values[sum]); ++item) {
        const Index place = within(placeOf(item), room);
        b_.store(local_, (firstLineOf(sum) + place / lines_.length) * lines_.pitch + place % lines_.length,
                 values[sum][item], b_.negative(placeOf(item) + -room));
      }
    }
    b_.barrier();
  }

  void addLines(OrderedSums& sums, Index block, int64_t count) {
    // A run waits for its first load, which a long chain can ill afford.
    const int64_t most = std::clamp<int64_t>(powerOfTwoBelow(shape_.reduced.extent / 256), 32, 256);
    const int64_t run = std::max<int64_t>(4, powerOfTwoBelow(most / turns()));
    const auto addRun = [&](Index first, int64_t length) {
      sums.add(length, [&](int64_t term, size_t turn) {
        const Index place = shape_.order == Order::Reference ? count - 1 - term - first : first + term;
        return b_.load(local_, lineAt(int64_t(turn)) * lines_.pitch + place);
      });
    };
    b_.when(addsAt(0), [&] {
      b_.loop(count / run, [&](Index trip) { addRun(trip * run, run); });
      if (count % run != 0) addRun(count / run * run, count % run);
      sums.reach(block * shape_.reduced.tile() + count);
    });
  }

  void publish(const std::function<Instr*(int64_t turn)>& total) {
    b_.barrier();
    for (int64_t turn = 0; turn < turns(); ++turn)
      b_.store(local_, lineAt(turn) * lines_.pitch + lines_.length, total(turn), addsAt(turn));
    b_.barrier();
  }

  Instr* published(size_t sum, int64_t line) {
    return b_.load(local_, (firstLineOf(sum) + line) * lines_.pitch + lines_.length);
  }

  RowTile& tile_;
  KernelBuilder& b_;
  std::span<const Point> points_;
  const Stage& stage_;
  const SweepShape& shape_;
  RelayLines lines_;
  Index lane_;
  int64_t teams_;
  Index team_;
  int64_t count_, adders_;  ///< The work-group's lines, and the lanes that share them out.
  Memory* local_;
  /// The adders' own, or where a sum has several lines, the totals of those.
  OrderedSums sums_;
};

std::vector<Instr*> sweepAlone(RowTile& tile, std::span<const Point> points, const SweepShape& shape) {
  OrderedSums sums(tile.shop.builder, stagesOf(points), shape.order,
                   tile.layout.rowLanes() * shape.inner.lanes > 1);
  forEachBlock(tile, points, shape, [&](Index block, int64_t count) {
    sums.add(count, [&](int64_t term, size_t sum) {
      return termAt(tile, points[sum], shape.reduced, block, 0,
                    shape.order == Order::Reference ? count - 1 - term : term);
    });
    sums.reach(block * shape.reduced.tile() + count);
  });
  std::vector<Instr*> totals(points.size());
  for (size_t sum = 0; sum < points.size(); ++sum) totals[sum] = sums.total(sum);
  return totals;
}

}  // namespace

std::vector<Instr*> sweepInOrder(RowTile& tile, std::span<const Point> points, const SweepShape& shape,
                                 Team team, Index lane) {
  if (!shape.relays()) return sweepAlone(tile, points, shape);
  std::list<Relay> relays;
  for (auto first = points.begin(); first != points.end();) {
    const auto end =
        std::find_if(first, points.end(), [&](const Point& point) { return point.member != first->member; });
    relays.emplace_back(tile, std::span(std::exchange(first, end), end), shape, team, lane);
  }
  forEachBlock(tile, points, shape, [&](Index block, int64_t count) {
    for (Relay& relay : relays) relay.take(block, count);
  });
  std::vector<Instr*> totals;
  for (Relay& relay : relays) relay.finish(totals);
  return totals;
}

}  // namespace xir
