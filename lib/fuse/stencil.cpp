// Recognises loops over a neighbourhood by their indices, and chooses their tiles.
#include <algorithm>
#include <cmath>
#include <set>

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
      opened[read] = Rewriter(exprs, {.read = open})(valueAt(exprs, *stage, stage->body, offset));
    return opened[read];
  };
  Expr next = Rewriter(exprs, {.read = open})(update.body);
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

/// The time of one trip, for each item, in instructions; infinite if the halo leaves nothing of a tile.
double costPerTrip(const Stencil& stencil, const Stage& state, const Device& device, int instructions) {
  double tiles = 1;
  for (size_t axis = 0; axis < state.axes.size(); ++axis) {
    const int64_t kept = stencil.tile(axis) - 2 * stencil.halo(axis);
    if (kept <= 0) return HUGE_VAL;
    tiles *= double(ceilDiv(state.axes[axis], kept));
  }
  const double items = std::max(tiles, double(device.units)) *
                       double(xirrt::countOf(stencil.block) * xirrt::countOf(stencil.team));
  const double memory = 2.0 * bytesOf(state.type) * device.gigaopsPerSecond / device.gigabytesPerSecond;
  const double launch = device.launchMicroseconds * device.gigaopsPerSecond * 1e3 / double(state.size());
  const double exchange = double(exchangedItems(stencil)) / double(xirrt::countOf(stencil.block)) * 2;
  const double arithmetic = (instructions + exchange) * items / double(state.size()) * double(stencil.steps);
  const auto launches = double(ceilDiv(state.trips, stencil.steps));
  return (std::max(memory, arithmetic) + 0.5 * std::min(memory, arithmetic) + launch) * launches /
         double(state.trips);
}

std::optional<Stencil> withBestTiles(Stencil stencil, const Stage& state, const Device& device,
                                     int instructions, const KernelChoice& choice) {
  const int64_t askedSteps = choice.steps;
  const int64_t lanes = std::min(choice.workGroup ? choice.workGroup : device.workGroup, device.maxWorkGroup);
  std::optional<Stencil> best;
  const double memory = 2.0 * bytesOf(state.type) * device.gigaopsPerSecond / device.gigabytesPerSecond;
  const double launch = device.launchMicroseconds * device.gigaopsPerSecond * 1e3 / double(state.size());
  double least = askedSteps ? HUGE_VAL : std::max<double>(memory, instructions) + launch;
  const int64_t mostItems = std::min(device.accumulators * 4 / std::max(4, bytesOf(state.type)),
                                     powerOfTwoBelow(4 * kLargestBody / instructions));
  for (int64_t items = mostItems; items >= 4; items /= 2) {
    const auto span = [&](size_t axis) { return state.axes[axis] + 16 * stencil.radius[axis]; };
    stencil.block = shareOut(items, stencil, span);
    stencil.team =
        shareOut(lanes, stencil, [&](size_t axis) { return ceilDiv(span(axis), stencil.block[axis]); });
    if (std::max(exchangedItems(stencil), stencil.block.back()) * xirrt::countOf(stencil.team) *
            bytesOf(state.type) >
        device.localBytes)
      continue;
    for (stencil.steps = 2; stencil.steps <= std::min<int64_t>(state.trips, 32); ++stencil.steps) {
      if (askedSteps && stencil.steps != std::min(askedSteps, state.trips)) continue;
      if (const double cost = costPerTrip(stencil, state, device, instructions); cost < least) {
        least = cost;
        best = stencil;
      }
    }
  }
  return best;
}

}  // namespace

std::optional<Stencil> findStencil(ExprPool& exprs, const Stage& result, std::span<const Stage* const> body,
                                   const Device& device, const KernelChoice& choice) {
  const Stage& state = *result.source->loop;
  const auto others = std::ranges::count_if(body, [](const Stage* stage) { return !stage->isMap(); });
  if (device.simd || result.count || others != 3 || state.axes.empty()) return std::nullopt;
  Stencil stencil{.next = expandedUpdate(exprs, *result.source),
                  .radius = std::vector<int64_t>(state.axes.size())};
  bool near = stencil.next != nullptr;
  exprs.forEachNode({&stencil.next, 1}, [&](Expr e) {
    if (e->stage != &state) return;
    const auto distance = distanceOf(exprs, state, e->index);
    near &= distance.has_value();
    if (!distance) return;
    for (size_t axis = 0; axis < state.axes.size(); ++axis)
      stencil.radius[axis] = std::max(stencil.radius[axis], std::abs((*distance)[axis]));
    stencil.neighbours.emplace_back(e, *distance);
  });
  if (!near || std::ranges::max(stencil.radius) == 0) return std::nullopt;
  const int instructions = std::max(1, exprs.cost(stencil.next, 0));
  return withBestTiles(std::move(stencil), state, device, instructions, choice);
}

}  // namespace xir
