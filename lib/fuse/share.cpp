// A GPU computes an elementary function again rather than keep it, so inlining gives each reader its own. On
// a CPU a row of them stays in cache, and one that a reduction and a later map both need becomes a stage
// again.
#include <algorithm>

#include "xir/fuse/fuse.h"

namespace xir {

Graph shareFunctions(StagePool& pool, const Graph& graph, const Device& device) {
  if (!device.simd) return graph;
  ExprPool& exprs = pool.exprs;
  const auto forEachFunction = [&](const Stage& stage, const std::function<void(Expr)>& visit) {
    exprs.forEachNode({&stage.body, 1}, [&](Expr e) {
      const bool costly = e->is(Operator::Exp) || e->is(Operator::Log) || e->is(Operator::Sin) ||
                          e->is(Operator::Cos) || e->is(Operator::Pow);
      if (costly && !e->guard && axesOf(e->uses) == (stage.parallelBits() | stage.reducedBits())) visit(e);
    });
  };
  std::unordered_map<Expr, const Stage*> summed;
  std::unordered_map<const Stage*, Expr> shares;
  for (const Stage* stage : graph.stages) {
    if (stage->kind != Stage::Kind::Compute) continue;
    const int64_t terms = xirrt::countOf(stage->reduced);
    forEachFunction(*stage, [&](Expr e) {
      if (terms > 1 && terms <= kLongestCachedRow && !stage->axes.empty()) summed.try_emplace(e, stage);
      const auto sum = summed.find(e);
      const auto isSum = [&](Expr read) { return read->stage == sum->second; };
      if (terms == 1 && sum != summed.end() && !shares.contains(sum->second) &&
          std::ranges::any_of(stage->reads, isSum))
        shares[sum->second] = shares[stage] = e;
    });
  }
  if (shares.empty()) return graph;
  std::unordered_map<Expr, Expr> made;
  const auto share = [&](const Stage& old, Stage& draft, GraphBuilder& builder) -> std::optional<Expr> {
    if (!shares.contains(&old)) return std::nullopt;
    // The function's place among the others is the same in the copy.
    std::vector<Expr> before, after;
    forEachFunction(old, [&](Expr e) { before.push_back(e); });
    forEachFunction(draft, [&](Expr e) { after.push_back(e); });
    if (before.size() != after.size()) return std::nullopt;
    Expr function = after[std::ranges::find(before, shares[&old]) - before.begin()];
    Space space = builder.spaceOf(old);
    space.axes.insert(space.axes.end(), space.reduced.begin(), space.reduced.end());
    if (!made.contains(function))
      made[function] = builder.add({.origin = old.origin, .body = function}, {space.axes});
    draft.body =
        Rewriter(exprs, {.node = [&](Expr e) { return e == function ? made[e] : nullptr; }})(draft.body);
    return std::nullopt;
  };
  return Rebuilder::run(pool, graph, {.stage = share});
}

}  // namespace xir
