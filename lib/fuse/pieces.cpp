// A factor that many work-groups share is split into its pieces once, by kernels of its own, and stored as
// the very tiles that the matrix unit reads. The product's kernel then only copies them.
#include <numeric>

#include "xir/fuse/fuse.h"
#include "xir/fuse/halves.h"

namespace xir {
namespace {

using enum Operator;

constexpr std::string_view kReason = "it lays out a factor once, for all the work-groups that share it";

/// Gives launches to the stages that have been placed, and brings up to date those that are needed after
/// them.
using Launcher = std::function<void(const std::vector<const Stage**>&)>;

/// One factor of a product, cut into blocks of lines and of terms.
class Factor {
 public:
  Factor(GraphBuilder& builder, const Stage& stage, const MatrixProduct& product, Expr value, Uses lineAxes,
         const Spread& lines, const Spread& terms)
      : builder_(builder),
        exprs_(builder.exprs()),
        halver_(exprs_, product),
        stage_(stage),
        value_(value),
        batchAxes_(stage.parallelBits() & ~product.rows & ~product.columns),
        lineAxes_(lineAxes),
        lines_(lines),
        terms_(terms),
        batch_(exprs_.axis(0, extentOf(stage, batchAxes_))),
        block_(exprs_.axis(1, lines.blocks())) {}

  /// The group that makes `member.packed` and `member.fitness`, which have a row for each tile.
  Group pieces(Member& member) {
    const bool splits = stage_.type == Scalar::F32;
    const Index termBlock = exprs_.axis(2, terms_.blocks()), which = exprs_.axis(3, splits ? 2 : 1);
    const Index offset = exprs_.axis(4, terms_.tile() * lines_.tile());
    const auto [term, line] = rightItemAt(offset, lines_, stage_.type);
    Expr item = itemAt(line, termBlock * terms_.tile() + term);
    Expr piece = !splits ? item
                         : exprs_.select(exprs_.negative(which + -1), exprs_.apply(HighPiece, item),
                                         exprs_.apply(LowPiece, item));
    const std::vector<Index> tile = {batch_, block_, termBlock};
    Group group{.rows = extentsOf(tile), .reason = std::string(kReason)};
    std::erase(group.rows, 1);
    std::vector<int> rowAxes(group.rows.size());
    std::iota(rowAxes.begin(), rowAxes.end(), 0);
    member.packed = place(piece, {termBlock, which, offset});
    group.members.push_back({member.packed, rowAxes, true});
    if (!splits) return group;
    member.fitness = place(exprs_.apply(Fitness, item), {termBlock}, offset, Min);
    group.members.push_back({member.fitness, rowAxes, true});
    return group;
  }

  /// The tiles hold sixteen terms of each row together.
  Halves::Factor leftHalves(const Launcher& launch) {
    measure(false);
    const Index run = exprs_.axis(2, terms_.blocks() * terms_.tile() / 16),
                line = exprs_.axis(3, lines_.tile());
    const Index term = exprs_.axis(4, 16), anyTerm = exprs_.axis(2, terms_.extent);
    const Stage* gaps = place(gapAt(line, anyTerm), {line}, anyTerm);
    const Stage* words = place(wordAt(line, run * 16 + term), {run, line, term});
    launch({&words, &unscales_, &gaps});
    return {words, unscales_, gaps};
  }

  /// Gaps are counted tile by tile, so that they can share the kernel that makes the words.
  Halves::Factor rightHalves(bool streamed, const Launcher& launch) {
    measure(streamed);
    if (!streamed) launch({&peaks_, &unscales_});
    const Index termBlock = exprs_.axis(2, terms_.blocks()), line = exprs_.axis(3, lines_.tile());
    const Index inTile = exprs_.axis(4, terms_.tile()),
                offset = exprs_.axis(3, terms_.tile() * lines_.tile());
    const Stage* gaps = place(gapAt(line, termBlock * terms_.tile() + inTile), {termBlock, line}, inTile);
    const auto [term, column] = rightItemAt(offset, lines_, stage_.type);
    const Stage* words = place(wordAt(column, termBlock * terms_.tile() + term), {termBlock, offset});
    if (terms_.blocks() > 1)
      gaps = place(builder_.viewOf(gaps, std::array{batch_, block_, termBlock, line}), {line}, termBlock);
    streamed ? launch({&words, &gaps, &unscales_}) : launch({&words, &gaps});
    return {words, unscales_, gaps};
  }

 private:
  /// Zero past the last term.
  Expr itemAt(Index line, Index term) {
    std::vector<Index> point(stage_.axes.size() + stage_.reduced.size());
    spreadOver(point, stage_, batchAxes_, batch_);
    spreadOver(point, stage_, lineAxes_, block_ * lines_.tile() + line);
    spreadOver(point, stage_, stage_.reducedBits(), term);
    return exprs_.select(exprs_.negative(term + -terms_.extent), exprs_.at(value_, point),
                         exprs_.number(stage_.type, 0));
  }

  /// A stage over the batches, the blocks of lines, and `axes`.
  const Stage* place(Expr body, std::vector<Index> axes, Index reduced = 0, Operator reducer = Add) {
    axes.insert(axes.begin(), {batch_, block_});
    return builder_.place({.origin = stage_.origin, .body = body, .reducer = reducer}, {axes, {reduced}});
  }

  /// Of a stage with an item for each line, or for each block of them.
  Expr at(const Stage* stage, Index line) {
    const Index block = batch_ * lines_.blocks() + block_;
    return exprs_.read(stage, stage->size() == block.greatest() + 1 ? block : block * lines_.tile() + line);
  }

  void measure(bool oneScaleForBlock) {
    const Index line = exprs_.axis(2, lines_.tile()), term = exprs_.axis(3, terms_.extent);
    peaks_ = place(exprs_.apply(Abs, itemAt(line, term)), {line}, term, Max);
    Expr unscale = halver_.unscaleOf(at(peaks_, line));
    unscales_ = oneScaleForBlock ? place(unscale, {}, line, Max) : place(unscale, {line});
  }

  Expr gapAt(Index line, Index term) {
    return exprs_.select(exprs_.negative(term + -terms_.extent),
                         halver_.gapOf(itemAt(line, term), at(peaks_, line), at(unscales_, line)),
                         exprs_.number(stage_.type, 0));
  }

  Expr wordAt(Index line, Index term) {
    return halver_.wordOf(term % 4, at(unscales_, line),
                          [&](Index i) { return itemAt(line, term / 4 * 4 + i); });
  }

  GraphBuilder& builder_;
  ExprPool& exprs_;
  Halver halver_;
  const Stage& stage_;
  Expr value_;
  Uses batchAxes_, lineAxes_;
  Spread lines_, terms_;
  Index batch_, block_;
  const Stage *peaks_ = nullptr, *unscales_ = nullptr;
};

class Packer {
 public:
  Packer(StagePool& pool, Graph& graph, const Device& device, const Schedule& schedule)
      : pool_(pool), graph_(graph), device_(device), schedule_(schedule) {}

  /// The steps that must come before `group`.
  std::vector<Step> run(Group& group) {
    const Anatomy anatomy(pool_.exprs, group, Strategy::Matrix);
    const Layout layout = chooseLayout(pool_.exprs, anatomy, device_, schedule_);
    std::vector<Step> steps;
    for (Member& member : group.members) {
      if (layout.depth == 0 || !isWorthPacking(anatomy, member, device_)) continue;
      const MatrixProduct& product = anatomy.factsOf(member).product.value();
      const Spread terms = termsOf(anatomy, layout, member);
      GraphBuilder builder(pool_);
      Factor right(builder, *member.stage, product, product.right, product.columns,
                   columnsOf(anatomy, layout, member), terms);
      if (!isWorthHalving(anatomy, member, device_)) {
        steps.push_back({.groups = {right.pieces(member)}});
        for (const Member& made : steps.back().groups[0].members) graph_.stages.push_back(made.stage);
        continue;
      }
      const Launcher launch = [&](const auto& needed) { schedule(builder, needed, steps); };
      Halves halves{.right = right.rightHalves(product.streamed, launch)};
      if (!product.streamed)
        halves.left = Factor(builder, *member.stage, product, product.left, product.rows, layout.slow, terms)
                          .leftHalves(launch);
      for (const Halves::Factor& factor : {halves.left, halves.right}) {
        if (factor.words)
          member.prepared.insert(member.prepared.end(), {factor.words, factor.unscales, factor.gaps});
      }
      member.halves = std::make_shared<Halves>(halves);
    }
    return steps;
  }

 private:
  /// The stages are a small program of their own, to be split and fused like any other.
  void schedule(GraphBuilder& builder, const std::vector<const Stage**>& needed, std::vector<Step>& steps) {
    std::vector<const Stage*> outputs;
    outputs.reserve(needed.size());
    for (const Stage** stage : needed) outputs.push_back(*stage);
    Graph graph = splitReductions(pool_, builder.finish(std::move(outputs)), device_, {});
    for (size_t i = 0; i < needed.size(); ++i) *needed[i] = graph.outputs[i];
    for (Step& step : fuse(pool_, graph, device_, {})) {
      for (Group& group : step.groups) {
        group.reason = kReason;
        steps.push_back({.groups = {std::move(group)}});
      }
    }
    graph_.stages.insert(graph_.stages.end(), graph.stages.begin(), graph.stages.end());
  }

  StagePool& pool_;
  Graph& graph_;
  const Device& device_;
  const Schedule& schedule_;
};

}  // namespace

void packPieces(StagePool& pool, Graph& graph, std::vector<Step>& steps, const Device& device,
                const Schedule& schedule) {
  std::vector<Step> all;
  for (Step& step : steps) {
    if (!step.groups.empty() && step.groups[0].strategy == Strategy::Matrix)
      std::ranges::move(Packer(pool, graph, device, schedule).run(step.groups[0]), std::back_inserter(all));
    all.push_back(std::move(step));
  }
  steps = std::move(all);
}

}  // namespace xir
