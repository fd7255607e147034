// Reductions that cannot fill the device as they stand. Their parts are added in a fixed order, by a second
// stage, so results are the same in every run and nothing relies on fences between work-groups.
#include <algorithm>
#include <numeric>

#include "xir/fuse/cost.h"
#include "xir/fuse/fuse.h"
#include "xir/stage/passes.h"

namespace xir {
namespace {

/// A reduction that takes fewer launches' time than this gains nothing by a second launch.
constexpr double kWorthSplitting = 3;

struct Parts {
  int64_t count = 1, length = 0;
  int64_t terms() const { return count * length; }
};

/// At most `wanted` parts whose length is a multiple of `step`, which cover the terms exactly if a near count
/// allows that. Otherwise a GPU pads the last. A CPU would pay for that at every term, so it leaves a few
/// over.
Parts partsOf(int64_t terms, int64_t wanted, int64_t step, const Device& device) {
  Parts nearest;
  for (int64_t count = wanted; count * 8 >= wanted * 7 && count > 1; --count) {
    const Parts parts{count, terms / count / step * step};
    if (parts.terms() > nearest.terms()) nearest = parts;
  }
  if (nearest.terms() == terms || (device.simd && nearest.terms() > 0)) return nearest;
  const int64_t length = roundUp(ceilDiv(terms, wanted), step);
  return {ceilDiv(terms, length), length};
}

Parts chooseParts(ExprPool& exprs, const Stage& stage, const Device& device, const Schedule& schedule) {
  const int64_t terms = xirrt::countOf(stage.reduced);
  const Reuse reuse = reuseOnDevice(exprs, stage, device);
  // A CPU cuts a long contraction with few results so that the factors of each part stay in cache.
  constexpr int64_t kCachedPart = 1 << 20, kShortestPart = 256;
  if (const int64_t length = kCachedPart / bytesOf(stage.type) / extentOf(stage, reuse.columns);
      device.simd && reuse.isContraction() && !isFixed(stage.order) && length >= kShortestPart &&
      terms > (length >= 8 * kShortestPart ? 2 : 8) * length &&
      canAfford(stage, saturatingMul(stage.size(), ceilDiv(terms, length))))
    return partsOf(terms, ceilDiv(terms, length), 4, device);
  const bool acrossRows = std::ranges::any_of(stage.reads, [&](Expr read) {
    return meets(read->uses, stage.reducedBits()) &&
           strideAlong(stage, read->index, stage.parallelBits()) == 1;
  });
  // How the results fall into work-groups, how many of those the device wants, and the fewest terms worth
  // one.
  int64_t groups = stage.size(), wanted = device.units * 32, step = 1024, fewest = 8192;
  if (reuse.isContraction() && !device.simd) {
    const int64_t rows = extentOf(stage, reuse.rows), columns = extentOf(stage, reuse.columns);
    groups = stage.size() / rows / columns * ceilDiv(rows, kMatrixRows) * ceilDiv(columns, kWidestProduct);
    const bool oneToAUnit =
        device.matrix != MatrixUnit::None && stage.body->is(Operator::Product) && columns > 32;
    wanted = device.units * (oneToAUnit ? 1 : 2), step = 32, fewest = oneToAUnit ? 256 : 64;
  } else if (acrossRows || reuse.isContraction()) {
    const int64_t together = std::min<int64_t>(stage.size(), device.simd ? 64 : 128);
    groups = ceilDiv(stage.size(), together);
    wanted = device.units * 8, step = 32, fewest = std::max<int64_t>(128, fewest / together);
  }
  if (groups * 2 > std::min(wanted, device.units * 4) || terms < 2 * fewest) return {};
  Group alone{.rows = stage.axes, .members = {{&stage, std::vector<int>(stage.axes.size()), true}}};
  std::iota(alone.members[0].rowAxes.begin(), alone.members[0].rowAxes.end(), 0);
  if (estimate(exprs, alone, device, schedule).microseconds < kWorthSplitting * device.launchMicroseconds)
    return {};
  return partsOf(terms, std::min(wanted / groups, terms / fewest), step, device);
}

/// The body of `draft` at the term of that number.
Expr termOf(const Stage& draft, Index term, ExprPool& exprs) {
  std::vector<Index> point = exprs.axes(draft.axes);
  for (const Index coordinate : unflatten(term, draft.reduced)) point.push_back(coordinate);
  return exprs.at(draft.body, point);
}

/// A stage that does a share of the work of `draft`.
Expr reduceOver(const Stage& draft, Expr body, Order order, Space space, GraphBuilder& builder) {
  return builder.add({.origin = draft.origin, .body = body, .reducer = draft.reducer, .order = order},
                     std::move(space));
}

Expr split(const Stage& draft, Parts parts, GraphBuilder& builder) {
  ExprPool& exprs = builder.exprs();
  const int64_t terms = xirrt::countOf(draft.reduced);
  const std::vector<Index> axes = exprs.axes(draft.axes);
  const Index part = exprs.axis(int(axes.size()), parts.count);
  const Index item = exprs.axis(int(axes.size()) + 1, parts.length);
  const Index term = part * parts.length + item;

  Stage partial = draft;
  Expr body = termOf(draft, within(term, terms), exprs);
  Expr exists = exprs.negative(term + -terms);
  const auto padded = [&](Expr e, Number padding) { return exprs.select(exists, e, exprs.literal(padding)); };
  // A product stays one when its factors are padded.
  partial.body =
      body->is(Operator::Product)
          ? exprs.apply(Operator::Product, padded(body->operands[0], Number::ofReal(body->type, -0.0)),
                        padded(body->operands[1], Number::of(body->type, 0)))
          : padded(body, Number::identityOf(draft.reducer, body->type));
  partial.body = exprs.guarded(partial.body, body->guard);
  std::vector<Index> partialAxes = {part};
  partialAxes.insert(partialAxes.end(), axes.begin(), axes.end());
  Stage whole = draft;
  whole.body = builder.add(std::move(partial), {partialAxes, {item}});
  Expr total = builder.add(std::move(whole), {axes, {part}});
  if (parts.terms() >= terms) return total;
  const Index over = exprs.axis(int(axes.size()) + 1, terms - parts.terms());
  Expr rest =
      reduceOver(draft, termOf(draft, parts.terms() + over, exprs), draft.order, {axes, {over}}, builder);
  return reduceOver(draft, exprs.apply(draft.reducer, total, rest), Order::Any, {axes, {0}}, builder);
}

/// The parts are the order's own blocks. The whole ones are stored last first, which makes their total a fold
/// from the right, and a shorter one has a stage of its own.
Expr splitIntoBlocks(const Stage& draft, GraphBuilder& builder) {
  ExprPool& exprs = builder.exprs();
  const int64_t terms = xirrt::countOf(draft.reduced), whole = terms / kBlockTerms;
  const std::vector<Index> axes = exprs.axes(draft.axes);
  const auto add = [&](Expr body, Order order, std::vector<Index> over, Index reduced) {
    return reduceOver(draft, body, order, {std::move(over), {reduced}}, builder);
  };
  const auto sumFrom = [&](Index first, int64_t count, std::vector<Index> over) {
    const Index item = exprs.axis(int(axes.size()) + 1, count);
    return add(termOf(draft, first + item, exprs), Order::FourLane, std::move(over), item);
  };
  const Index part = exprs.axis(int(axes.size()), whole);
  std::vector<Index> partialAxes = {part};
  partialAxes.insert(partialAxes.end(), axes.begin(), axes.end());
  Expr blocks = sumFrom((whole - 1 - part) * kBlockTerms, kBlockTerms, partialAxes);
  Expr rest = terms % kBlockTerms ? sumFrom(whole * kBlockTerms, terms % kBlockTerms, axes) : nullptr;
  Expr total = add(blocks, Order::Reference, axes, part);
  return rest ? add(exprs.apply(draft.reducer, total, rest), Order::Any, axes, 0) : total;
}

}  // namespace

Graph splitReductions(StagePool& pool, const Graph& graph, const Device& device, const Schedule& schedule) {
  std::unordered_map<const Stage*, Parts> splits;
  for (const Stage* stage : graph.stages) {
    if (!stage->isReduction() || (isFixed(stage->order) && stage->order != Order::Blocked)) continue;
    const int64_t asked = schedule.choiceFor(stage->origin.name).split;
    const Parts parts = asked ? partsOf(xirrt::countOf(stage->reduced), asked, 1, device)
                              : chooseParts(pool.exprs, *stage, device, schedule);
    if (parts.count > 1) splits[stage] = parts;
  }
  if (splits.empty()) return graph;
  const auto rule = [&](const Stage& old, Stage& draft, GraphBuilder& builder) -> std::optional<Expr> {
    const auto parts = splits.find(&old);
    if (parts == splits.end()) return std::nullopt;
    return isFixed(draft.order) ? splitIntoBlocks(draft, builder) : split(draft, parts->second, builder);
  };
  // The total of a few parts is a map, which may now go into its readers.
  return inlineMaps(pool, Rebuilder::run(pool, graph, {.stage = rule}));
}

}  // namespace xir
