// A GPU computes an elementary function again rather than keep it, so inlining gives each reader its own. On
// a CPU a row of them stays in cache, and one that a sum and a later reader of that sum both need becomes a
// stage again.
#include <algorithm>

#include "xir/fuse/cost.h"
#include "xir/fuse/fuse.h"
#include "xir/fuse/layout.h"

namespace xir {
namespace {

/// A function in a stage's body.
struct Call {
  Expr node;
  std::vector<Index> axes;  ///< Those that it depends on.
  Expr alone;               ///< The same over axes 0, 1 and so on, which other stages can match.
};

std::vector<Call> callsOf(ExprPool& exprs, const Stage& stage) {
  std::vector<Call> calls;
  exprs.forEachNode({&stage.body, 1}, [&](Expr e) {
    const bool costly = e->is(Operator::Exp) || e->is(Operator::Log) || e->is(Operator::Sin) ||
                        e->is(Operator::Cos) || e->is(Operator::Pow);
    if (costly && !e->guard) calls.push_back({e});
  });
  for (Call& call : calls) {
    std::vector<Index> renumbered(stage.axes.size() + stage.reduced.size());
    for (size_t axis = 0; axis < renumbered.size(); ++axis) {
      if (!call.node->uses[axis]) continue;
      renumbered[axis] = exprs.axis(int(call.axes.size()), stage.extent(axis));
      call.axes.push_back(exprs.axis(int(axis), stage.extent(axis)));
    }
    call.alone = exprs.at(call.node, renumbered);
  }
  return calls;
}

/// For each stage that shares a function, which of its calls that is.
std::unordered_map<const Stage*, size_t> findShares(ExprPool& exprs, const Graph& graph,
                                                    const Device& device) {
  std::unordered_map<Expr, std::pair<const Stage*, size_t>> summed;
  std::unordered_map<const Stage*, size_t> shares;
  for (const Stage* stage : graph.stages) {
    if (stage->kind != Stage::Kind::Compute) continue;
    const int64_t terms = xirrt::countOf(stage->reduced);
    const std::vector<Call> calls = callsOf(exprs, *stage);
    for (size_t i = 0; i < calls.size(); ++i) {
      const Uses ignored = (stage->parallelBits() | stage->reducedBits()) & ~calls[i].node->uses;
      if (ignored.none() && terms > 1 && terms <= kLongestCachedRow && !stage->axes.empty())
        summed.try_emplace(calls[i].alone, stage, i);
      // A contraction has a row in each lane, and keeps the function's operands too.
      const bool reads = terms == 1 ? ignored.none()
                                    : ignored.any() && ignored == rowwiseColumns(exprs, *stage, device) &&
                                          2 * terms * device.lanes * 4 <= localBudget(device);
      const auto sum = summed.find(calls[i].alone);
      if (!reads || sum == summed.end() || shares.contains(sum->second.first) ||
          std::ranges::count(stage->reads, sum->second.first, &ExprNode::stage) == 0)
        continue;
      shares.insert(sum->second);
      shares[stage] = i;
    }
  }
  return shares;
}

}  // namespace

Graph shareFunctions(StagePool& pool, const Graph& graph, const Device& device) {
  if (!device.simd) return graph;
  ExprPool& exprs = pool.exprs;
  const auto shares = findShares(exprs, graph, device);
  if (shares.empty()) return graph;
  std::unordered_map<Expr, Expr> made;
  const auto share = [&](const Stage& old, Stage& draft, GraphBuilder& builder) -> std::optional<Expr> {
    if (!shares.contains(&old)) return std::nullopt;
    // The function's place among the others is the same in the copy.
    const std::vector<Call> calls = callsOf(exprs, draft);
    if (calls.size() != callsOf(exprs, old).size()) return std::nullopt;
    const Call& call = calls[shares.at(&old)];
    if (!made.contains(call.alone)) {
      xirrt::Shape shape;
      for (const Index axis : call.axes) shape.push_back(axis.greatest() + 1);
      made[call.alone] = builder.add({.origin = old.origin, .body = call.alone}, {exprs.axes(shape)});
    }
    Expr read = exprs.at(made[call.alone], call.axes);
    draft.body =
        Rewriter(exprs, {.node = [&](Expr e) { return e == call.node ? read : nullptr; }})(draft.body);
    return std::nullopt;
  };
  return Rebuilder::run(pool, graph, {.stage = share});
}

}  // namespace xir
