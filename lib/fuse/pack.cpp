// On a CPU, the operands of a large contraction are copied once, so that each register tile streams through
// consecutive addresses whatever the source's strides were. A rowwise one copies only a computed right
// factor.
#include <algorithm>

#include "xir/fuse/fuse.h"
#include "xir/fuse/layout.h"

namespace xir {
namespace {

/// A copy pays when each of its items is used this often.
constexpr int64_t kLeastReuse = 24;

class Packer {
 public:
  Packer(const Stage& stage, GraphBuilder& builder)
      : stage_(stage), builder_(builder), exprs_(builder.exprs()), space_(builder.spaceOf(stage)) {
    point_ = space_.axes;
    point_.insert(point_.end(), space_.reduced.begin(), space_.reduced.end());
  }

  /// Stores `operand` with the reduced axes last.
  Expr asRows(Expr operand) { return builder_.add({.origin = stage_.origin, .body = operand}, {point_}); }

  /// Stores `operand` as panels of `width` columns, with the reduced axes between a panel and its columns.
  Expr asPanels(Expr operand, Uses columns, int64_t width) {
    const int64_t count = extentOf(stage_, columns);
    const Index panel = exprs_.axis(int(point_.size()), ceilDiv(count, width));
    const Index inPanel = exprs_.axis(int(point_.size()) + 1, width);
    std::vector<Index> source = point_, axes;
    spreadOver(source, stage_, columns, panel * width + inPanel);
    const Index column = flattenOver(point_, stage_, columns);
    for (size_t axis = 0; axis < stage_.axes.size(); ++axis) {
      if (!columns[axis]) axes.push_back(point_[axis]);
    }
    axes.push_back(panel);
    axes.insert(axes.end(), space_.reduced.begin(), space_.reduced.end());
    axes.push_back(inPanel);
    Expr packed = builder_.add({.origin = stage_.origin, .body = exprs_.at(operand, source)}, {axes});
    std::vector<Index> reading = point_;
    reading.insert(reading.end(), {column / width, column % width});
    return exprs_.at(packed, reading);
  }

 private:
  const Stage& stage_;
  GraphBuilder& builder_;
  ExprPool& exprs_;
  Space space_;
  std::vector<Index> point_;
};

/// Work that is large enough to be worth two more launches.
bool isWorthPacking(const ExprPool& exprs, const Stage& stage, const Device& device) {
  if (!stage.isReduction() || stage.points() / (device.gigaopsPerSecond * 1e3) < device.launchMicroseconds)
    return false;
  const Reuse reuse = reuseOf(exprs, stage, stage.body);
  const bool turned = reuse.isContraction() && rowwiseColumns(exprs, stage, device) == reuse.rows;
  return turned ||
         (extentOf(stage, reuse.rows) >= kLeastReuse && extentOf(stage, reuse.columns) > kSmallArray);
}

}  // namespace

Graph packOperands(StagePool& pool, const Graph& graph, const Device& device) {
  ExprPool& exprs = pool.exprs;
  const auto packs = [&](const Stage* stage) { return isWorthPacking(exprs, *stage, device); };
  if (!device.simd || std::ranges::none_of(graph.stages, packs)) return graph;
  const auto pack = [&](const Stage& old, Stage& draft, GraphBuilder& builder) -> std::optional<Expr> {
    if (!packs(&old)) return std::nullopt;
    // With a row in each lane, the left factor is staged in the kernel, and the right may be read where it
    // lies.
    const bool rowwise = rowwiseColumns(exprs, old, device).any();
    const Reuse reuse = rowwise ? reuseOnDevice(exprs, old, device) : reuseOf(exprs, draft, draft.body);
    // What is the left factor of a product that is turned round has its terms side by side already.
    const bool turned = reuse.rows != reuseOf(exprs, draft, draft.body).rows;
    const int64_t width =
        rowwise ? device.accumulators : simdLanes(device, draft.type) * simdTileVectors(device);
    Packer packer(draft, builder);
    std::unordered_map<Expr, Expr> copies;
    for (Expr operand : operandsSharedAlong(exprs, draft.body, draft.reducedBits(), reuse.rows)) {
      const bool ready = rowwise && operand->isRead();
      if (meets(operand->uses, reuse.columns) && !ready && canAffordCopy(old, operand->uses))
        copies[operand] = turned ? packer.asRows(operand) : packer.asPanels(operand, reuse.columns, width);
    }
    for (Expr operand : operandsSharedAlong(exprs, draft.body, draft.reducedBits(), reuse.columns)) {
      const bool streams = operand->isRead() && strideAlong(draft, operand->index, draft.reducedBits()) == 1;
      if (!rowwise && !streams && meets(operand->uses, reuse.rows) && canAffordCopy(old, operand->uses))
        copies[operand] = packer.asRows(operand);
    }
    draft.body = Rewriter(
        exprs, {.node = [&](Expr e) { return copies.contains(e) ? copies[e] : nullptr; }})(draft.body);
    return std::nullopt;
  };
  return Rebuilder::run(pool, graph, {.stage = pack});
}

}  // namespace xir
