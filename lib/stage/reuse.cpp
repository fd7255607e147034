#include "xir/stage/reuse.h"

#include <algorithm>

namespace xir {

int64_t extentOf(const Stage& stage, Uses axes) {
  int64_t extent = 1;
  for (size_t axis = 0; axis < stage.axes.size() + stage.reduced.size(); ++axis) {
    if (axes[axis]) extent = saturatingMul(extent, stage.extent(axis));
  }
  return extent;
}

bool canAfford(const Stage& stage, int64_t items) {
  constexpr double kAlwaysItems = 1 << 26, kMostGrowth = 4;
  auto stored = double(stage.size());
  for (Expr read : stage.reads) stored += double(read->stage->size());
  return double(items) <= std::max(kAlwaysItems, kMostGrowth * stored);
}

bool canAffordCopy(const Stage& stage, Uses axes) { return canAfford(stage, extentOf(stage, axes)); }

Reuse reuseOf(const ExprPool& exprs, const Stage& stage, Expr body) {
  // The axes that each streamed read ignores.
  std::vector<Uses> ignored;
  exprs.forEachNode({&body, 1}, [&](Expr e) {
    if (e->isRead() && meets(e->uses, stage.reducedBits()))
      ignored.push_back(stage.parallelBits() & ~e->uses);
  });
  if (ignored.empty()) return {};
  const auto smaller = [&](Uses a, Uses b) { return extentOf(stage, a) < extentOf(stage, b); };
  Reuse best{.rows = *std::ranges::max_element(ignored, smaller)};
  // A factor may differ by row though none of its streamed reads does, as a layer with few inputs will.
  std::vector<Uses> candidates = ignored;
  for (Expr factor : body->is(Operator::Product) ? body->args() : std::span<const Expr>()) {
    if (meets(factor->uses, stage.reducedBits())) candidates.push_back(stage.parallelBits() & ~factor->uses);
  }
  for (const Uses rows : candidates) {
    for (const Uses columns : candidates) {
      // The columns hold the last axis of the two, as the result's rows are stored.
      const Reuse pair{rows & ~columns, columns & ~rows};
      if (!pair.isContraction() || pair.columns.to_string() < pair.rows.to_string()) continue;
      const bool coversAll = std::ranges::all_of(
          ignored, [&](Uses axes) { return (pair.rows & ~axes).none() || (pair.columns & ~axes).none(); });
      if (coversAll && (!best.isContraction() || smaller(best.rows | best.columns, pair.rows | pair.columns)))
        best = pair;
    }
  }
  return best;
}

std::vector<Expr> operandsSharedAlong(const ExprPool& exprs, Expr body, Uses reduced, Uses shared) {
  std::vector<Expr> operands;
  std::unordered_set<Expr> seen;
  const std::function<void(Expr)> search = [&](Expr e) {
    if (!meets(e->uses, reduced) || !seen.insert(e).second) return;
    if (meets(e->uses, shared)) return exprs.forEachChild(e, search);
    if (e->kind == ExprNode::Kind::Apply || e->isRead()) operands.push_back(e);
  };
  search(body);
  return operands;
}

}  // namespace xir
