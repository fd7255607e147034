// Recognises loops over a neighbourhood by their indices, and chooses their tiles.
#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "cluster.h"
#include "xir/fuse/fuse.h"

namespace xir {
namespace {

constexpr int kLargestBody = 600;
constexpr int64_t kWidestRadius = 4;

/// `coordinate` where neither a wrap at `extent` nor a bound changes it.
std::optional<Index> unwrapped(Index coordinate, int64_t extent) {
  if (coordinate.terms().size() != 1 || coordinate.terms()[0].factor != 1) return std::nullopt;
  const Atom& atom = *coordinate.terms()[0].atom;
  if (atom.kind == Atom::Kind::Variable) return coordinate;
  if (atom.kind != Atom::Kind::Within && (atom.kind != Atom::Kind::Remainder || atom.bound != extent))
    return std::nullopt;
  const auto inner = unwrapped(atom.operand, extent);
  return inner ? std::optional(*inner + coordinate.constant()) : std::nullopt;
}

std::optional<std::vector<int64_t>> distanceOf(ExprPool& exprs, const Stage& state, Index offset) {
  std::vector<int64_t> distances;
  for (const Index coordinate : unflatten(offset, state.axes)) {
    const int64_t extent = state.axes[distances.size()];
    const auto plain = unwrapped(coordinate, extent);
    if (!plain || plain->varyingPart() != exprs.axis(int(distances.size()), extent)) return std::nullopt;
    distances.push_back(floorMod(plain->constant() + extent / 2, extent) - extent / 2);
    if (std::abs(distances.back()) > kWidestRadius) return std::nullopt;
  }
  return distances;
}

/// The update with every map of the body written into it, or null if that is too large.
Expr expandedUpdate(ExprPool& exprs, const Stage& update) {
  int budget = kLargestBody;
  std::unordered_map<Expr, Expr> opened;
  const std::function<Expr(const Stage*, Index)> open = [&](const Stage* stage, Index offset) {
    Expr read = exprs.read(stage, offset);
    if (stage->loop != update.loop || !stage->isMap() || --budget < 0) return read;
    if (!opened.contains(read))
      opened[read] =
          Rewriter(exprs, {.read = open, .loosens = true})(valueAt(exprs, *stage, stage->body, offset));
    return opened[read];
  };
  Expr next = Rewriter(exprs, {.read = open, .loosens = true})(update.body);
  return budget >= 0 && exprs.cost(next, 0) <= kLargestBody ? next : nullptr;
}

/// Shares a power of two among the axes that have neighbours, evenly, and last axes first.
std::vector<int64_t> shareOut(int64_t total, const Stencil& stencil,
                              const std::function<int64_t(size_t)>& most) {
  std::vector<int64_t> shares(stencil.radius.size(), 1);
  for (bool grew = true; grew;) {
    grew = false;
    for (size_t axis = shares.size(); axis-- > 0 && total > 1;) {
      if ((stencil.radius[axis] == 0 && axis + 1 < shares.size()) || shares[axis] >= most(axis)) continue;
      shares[axis] *= 2;
      total /= 2;
      grew = true;
    }
  }
  return shares;
}

/// The items that a lane takes from other lanes in each step.
int64_t exchangedItems(const Stencil& stencil) {
  std::set<std::vector<int64_t>> outside;
  for (int64_t item = 0; item < xirrt::countOf(stencil.block); ++item) {
    const std::vector<Index> own = unflatten(item, stencil.block);
    for (auto [read, place] : stencil.neighbours) {
      bool inside = true;
      for (size_t axis = 0; axis < place.size(); ++axis) {
        place[axis] += own[axis].constant();
        inside &= place[axis] >= 0 && place[axis] < stencil.block[axis];
      }
      if (!inside) outside.insert(place);
    }
  }
  return roundUp(int64_t(outside.size()), 4);
}

/// Compares tilings by the time of one trip for each item, in instructions.
class TileChooser {
 public:
  TileChooser(const Stage& state, const Device& device, const KernelChoice& choice, int instructions)
      : state_(state),
        device_(device),
        choice_(choice),
        instructions_(instructions),
        memory_(2.0 * bytesOf(state.type) * device.gigaopsPerSecond / device.gigabytesPerSecond),
        launch_(device.launchMicroseconds * device.gigaopsPerSecond * 1e3 / double(state.size())),
        least_(choice.steps ? HUGE_VAL : std::max<double>(memory_, instructions) + launch_) {}

  std::optional<Stencil> run(Stencil stencil) {
    const bool canSlide = state_.axes.size() == 2 && stencil.radius[0] > 0 &&
                          device_.maxWorkGroup >= kStripsPerGroup * device_.lanes;
    for (stencil.steps = 2; stencil.steps <= std::min<int64_t>(state_.trips, 32); ++stencil.steps) {
      if (choice_.steps && stencil.steps != std::min(choice_.steps, state_.trips)) continue;
      if (device_.simd) {
        considerCached(stencil);
        continue;
      }
      if (canSlide && (device_.ptx || choice_.vector)) considerStrips(stencil);
      if (!canSlide || !choice_.vector) considerBlocks(stencil);
    }
    return best_;
  }

 private:
  int64_t words() const { return std::max(4, bytesOf(state_.type)) / 4; }

  /// `fewestTiles` fill the device. `exposed` is the share of the lesser of memory and arithmetic that the
  /// greater does not hide.
  void consider(const Stencil& stencil, double exchange, int64_t fewestTiles, double exposed) {
    double tiles = 1, items = 1;
    for (size_t axis = 0; axis < state_.axes.size(); ++axis) {
      if (stencil.kept(axis) <= 0) return;
      tiles *= double(stencil.tilesAlong(state_, axis));
      items *= double(stencil.tile(axis));
    }
    const double arithmetic = (instructions_ + exchange) * std::max(tiles, double(fewestTiles)) * items /
                              double(state_.size()) * double(stencil.steps);
    const double launch = std::max(memory_, arithmetic) + exposed * std::min(memory_, arithmetic) + launch_;
    const double cost = launch * double(ceilDiv(state_.trips, stencil.steps)) / double(state_.trips);
    if (cost >= least_) return;
    least_ = cost;
    best_ = stencil;
  }

  void considerBlocks(Stencil stencil) {
    const int64_t lanes =
        std::min(choice_.workGroup ? choice_.workGroup : device_.workGroup, device_.maxWorkGroup);
    stencil.lanesOnUnit = device_.lanesPerUnit;
    const auto span = [&](size_t axis) { return state_.axes[axis] + 16 * stencil.radius[axis]; };
    for (int64_t items =
             std::min(device_.accumulators / words(), powerOfTwoBelow(4 * kLargestBody / instructions_));
         items >= 4; items /= 2) {
      stencil.block = shareOut(items, stencil, span);
      stencil.team =
          shareOut(lanes, stencil, [&](size_t axis) { return ceilDiv(span(axis), stencil.block[axis]); });
      const int64_t exchanged = exchangedItems(stencil);
      if (std::max(exchanged, stencil.block.back()) * xirrt::countOf(stencil.team) * bytesOf(state_.type) >
          device_.localBytes)
        continue;
      consider(stencil, 2 * double(exchanged) / double(xirrt::countOf(stencil.block)), device_.units, 0.5);
    }
  }

  /// Two rings of rows stay in the second-level cache, or two copies of a lone row in the first. Tiles are
  /// cut evenly.
  void considerCached(Stencil stencil) {
    constexpr int64_t kRingBytes = 96 << 10, kLoneRowBytes = 12 << 10, kLeastTileItems = 4096;
    const std::optional<size_t> down = stencil.walkedAxis();
    const size_t last = state_.axes.size() - 1;
    const int64_t lanes = simdLanes(device_, state_.type);
    const int64_t wanted = !down ? kLoneRowBytes : last > *down + 1 ? 2 * kRingBytes : kRingBytes;
    const int64_t most = std::min(wanted, device_.localBytes / 3) / bytesOf(state_.type);
    stencil.rowsAtOnce = down ? std::clamp(96 / instructions_, 1, 4) : 1;
    stencil.team.assign(last + 1, 1);
    stencil.team[last] = lanes;
    stencil.block = stencil.team;
    std::vector<int64_t> cuts(last + 1, 1);
    const auto length = [&](size_t axis) { return ceilDiv(state_.axes[axis], cuts[axis]); };
    while (true) {
      for (size_t axis = 0; axis <= last; ++axis) {
        stencil.block[axis] =
            ceilDiv(roundUp(length(axis), stencil.team[axis]) + 2 * stencil.halo(axis), stencil.team[axis]);
      }
      const int64_t items = xirrt::countOf(stencil.block) * lanes;
      const bool fits = items / (down ? stencil.tile(*down) : 1) * stencil.ringRows() <= most;
      if (fits && (xirrt::countOf(cuts) >= 2 * device_.units || items <= kLeastTileItems)) break;
      const auto weight = [&](size_t axis) -> int64_t {
        if (axis == down && !fits) return 0;
        return length(axis) * (stencil.radius[axis] == 0 && length(axis) > 1 && axis < last ? 1 << 20 : 1);
      };
      const size_t longest = std::ranges::max(std::views::iota(size_t(0), last + 1), {}, weight);
      if (length(longest) == 1) return;
      cuts[longest] += ceilDiv(cuts[longest], 8);
    }
    consider(stencil, double(stencil.neighbours.size()), 1, down ? 0.5 : 1);
  }

  /// Strips are as long as gives the device one full wave of warps.
  void considerStrips(Stencil stencil) {
    const int64_t width = choice_.vector ? choice_.vector : 4 / words(), period = 2 * stencil.radius[0] + 1;
    const int64_t registers = (stencil.steps * (period - 1) + period) * width * words();
    // A unit holds all the lanes that it wants with this many values in each, and fewer with more.
    const int64_t roomy = device_.accumulators * (state_.axes[1] % 4 == 0 ? 5 : 4) / 4;
    if (!choice_.steps &&
        (registers > roomy * 3 / 2 || stencil.steps * period * width * instructions_ > 6 * kLargestBody))
      return;
    stencil.lanesOnUnit =
        std::max(device_.lanes, registers > roomy ? device_.lanesPerUnit * 3 / 4 : device_.lanesPerUnit);
    stencil.slides = true;
    stencil.team = {1, device_.lanes};
    stencil.block = {1, width};
    if (stencil.kept(1) <= 0) return;
    const int64_t warps = device_.units * stencil.lanesOnUnit / device_.lanes;
    stencil.block[0] = ceilDiv(state_.axes[0], std::max<int64_t>(1, warps / stencil.tilesAlong(state_, 1))) +
                       2 * stencil.halo(0);
    consider(stencil, 2 * double(stencil.radius[1]) / double(width), warps, 0.2);
  }

  const Stage& state_;
  const Device& device_;
  const KernelChoice& choice_;
  int instructions_;
  double memory_, launch_, least_;
  std::optional<Stencil> best_;
};

}  // namespace

std::optional<Stencil> findStencil(ExprPool& exprs, const Stage& result, std::span<const Stage* const> body,
                                   const Device& device, const KernelChoice& choice) {
  const Stage& state = *result.source->loop;
  const auto others = std::ranges::count_if(body, [](const Stage* stage) { return !stage->isMap(); });
  if (result.count || others != 3 || state.axes.empty()) return std::nullopt;
  Stencil stencil{.next = expandedUpdate(exprs, *result.source),
                  .radius = std::vector<int64_t>(state.axes.size())};
  bool near = stencil.next != nullptr;
  std::set<const Stage*> operands;
  exprs.forEachNode({&stencil.next, 1}, [&](Expr e) {
    if (e->isRead()) operands.insert(e->stage);
    if (e->stage != &state) return;
    const auto distance = distanceOf(exprs, state, e->index);
    near &= distance.has_value();
    if (!distance) return;
    for (size_t axis = 0; axis < state.axes.size(); ++axis)
      stencil.radius[axis] = std::max(stencil.radius[axis], std::abs((*distance)[axis]));
    stencil.neighbours.emplace_back(e, *distance);
  });
  if (!near || operands.size() > kMostBuffers || std::ranges::max(stencil.radius) == 0) return std::nullopt;
  const int instructions = std::max(1, exprs.cost(stencil.next, 0));
  return TileChooser(state, device, choice, instructions).run(std::move(stencil));
}

}  // namespace xir
