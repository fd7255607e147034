// A right factor that many work-groups share is split into its tf32 pieces once, by a kernel of its own, and
// stored as the very tiles that the matrix unit reads. The product's kernel then only copies them.
#include <numeric>

#include "xir/fuse/fuse.h"
#include "xir/fuse/layout.h"

namespace xir {
namespace {

/// The group that makes `member.packed` and `member.fitness`, which have a row for each tile.
Group packGroup(GraphBuilder& builder, Member& member, const MatrixProduct& product, const Spread& terms,
                const Spread& columns) {
  ExprPool& exprs = builder.exprs();
  const Stage& stage = *member.stage;
  const bool splits = stage.type == Scalar::F32;
  const Uses batchAxes = stage.parallelBits() & ~product.rows & ~product.columns;
  const std::array extents = {extentOf(stage, batchAxes), columns.blocks(), terms.blocks(),
                              int64_t(splits ? 2 : 1), terms.tile() * columns.tile()};
  const std::vector<Index> axes = exprs.axes(extents);
  const auto [termInTile, columnInTile] = rightItemAt(axes[4], columns, stage.type);
  const Index term = axes[2] * terms.tile() + termInTile;

  std::vector<Index> point(stage.axes.size() + stage.reduced.size());
  spreadOver(point, stage, batchAxes, axes[0]);
  spreadOver(point, stage, product.columns, axes[1] * columns.tile() + columnInTile);
  spreadOver(point, stage, stage.reducedBits(), term);
  Expr item = exprs.select(exprs.negative(term + -product.depth), exprs.at(product.right, point),
                           exprs.number(stage.type, 0));
  Expr piece = !splits ? item
                       : exprs.select(exprs.negative(axes[3] + -1), exprs.apply(Operator::HighPiece, item),
                                      exprs.apply(Operator::LowPiece, item));
  const std::vector<Index> tile = {axes[0], axes[1], axes[2]};
  Group group{.rows = extentsOf(tile),
              .reason = "it lays out a factor once, for all the work-groups that share it"};
  std::erase(group.rows, 1);
  std::vector<int> rowAxes(group.rows.size());
  std::iota(rowAxes.begin(), rowAxes.end(), 0);
  member.packed = builder.place({.origin = stage.origin, .body = piece}, {axes});
  group.members.push_back({member.packed, rowAxes, true});
  if (!splits) return group;
  member.fitness = builder.place(
      {.origin = stage.origin, .body = exprs.apply(Operator::Fitness, item), .reducer = Operator::Min},
      {tile, {axes[4]}});
  group.members.push_back({member.fitness, rowAxes, true});
  return group;
}

}  // namespace

void packPieces(StagePool& pool, Graph& graph, std::vector<Step>& steps, const Device& device,
                const Schedule& schedule) {
  GraphBuilder builder(pool);
  std::vector<Step> all;
  for (Step& step : steps) {
    if (!step.groups.empty() && step.groups[0].strategy == Strategy::Matrix) {
      Group& group = step.groups[0];
      const Anatomy anatomy(pool.exprs, group, Strategy::Matrix);
      const Layout layout = chooseLayout(pool.exprs, anatomy, device, schedule);
      for (Member& member : group.members) {
        if (layout.depth == 0 || !isWorthPacking(anatomy, member, device)) continue;
        const MatrixProduct& product = anatomy.factsOf(member).product.value();
        const Spread terms = termsOf(anatomy, layout, member);
        all.push_back(
            {.groups = {packGroup(builder, member, product, terms, columnsOf(anatomy, layout, member))}});
        for (const Member& made : all.back().groups[0].members) graph.stages.push_back(made.stage);
      }
    }
    all.push_back(std::move(step));
  }
  steps = std::move(all);
}

}  // namespace xir
