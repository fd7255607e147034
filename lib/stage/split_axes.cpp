// Cuts axes at the places where a division, a producer or a reader has an axis boundary. Storage is row-major
// and reads give flat offsets, so a cut changes nothing outside its own stage.
#include <algorithm>
#include <ranges>

#include "xir/stage/builder.h"
#include "xir/stage/passes.h"

namespace xir {
namespace {

class Cuts {
 public:
  explicit Cuts(const Graph& graph) {
    constexpr int kMostRounds = 8;
    for (const Stage* stage : graph.stages) {
      for (Expr read : stage->reads) cutAtDivisions(*stage, read->index, 0);
    }
    for (int round = 0; round < kMostRounds && (round == 0 || changed_); ++round) {
      changed_ = false;
      for (const Stage* stage : std::views::reverse(graph.stages)) shareWithProducers(*stage);
      for (const Stage* stage : graph.stages) shareWithProducers(*stage);
    }
  }

  bool any() const { return !cuts_.empty(); }
  bool cuts(const Stage& stage) const { return cuts_.contains(&stage); }

  /// 1, the lengths of the runs into which `axis` is cut, and its extent. Each divides the next.
  std::vector<int64_t> runsOf(const Stage& stage, int axis) const {
    std::vector<int64_t> runs = {1, stage.extent(axis)};
    if (const auto known = cuts_.find(&stage); known != cuts_.end()) {
      for (const auto& [cutAxis, run] : known->second) {
        if (cutAxis == axis) runs.push_back(run);
      }
    }
    std::ranges::sort(runs);
    return runs;
  }

 private:
  static const Variable* axisOf(const Term& term) {
    const bool plain =
        term.atom->kind == Atom::Kind::Variable && term.atom->variable.kind == Variable::Kind::Axis;
    return plain && term.factor > 0 ? &term.atom->variable : nullptr;
  }

  /// Cuts an axis whose items are `stride` apart, so that one of its pieces has items `boundary` apart.
  void cut(const Stage& stage, int axis, int64_t stride, int64_t boundary) {
    constexpr size_t kMostCuts = 12;

    const int64_t run = boundary / stride;
    if (boundary % stride != 0 || run <= 1 || run >= stage.extent(axis)) return;
    const auto nests = [&](int64_t other) { return other != run && (other % run == 0 || run % other == 0); };
    if (!mayCut(stage, axis) || !std::ranges::all_of(runsOf(stage, axis), nests)) return;
    auto& cuts = cuts_[&stage];
    if (cuts.size() == kMostCuts) return;
    cuts.emplace_back(axis, run);
    changed_ = true;
  }

  /// `index` is divided by `divisor`, or by nothing if that is 0.
  void cutAtDivisions(const Stage& stage, Index index, int64_t divisor) {
    for (const Term& term : index.terms()) {
      const Atom& atom = *term.atom;
      if (const Variable* axis = axisOf(term); axis && divisor) cut(stage, axis->id, term.factor, divisor);
      if (atom.kind == Atom::Kind::Variable) continue;
      cutAtDivisions(stage, atom.operand, atom.bound);
      if (atom.kind == Atom::Kind::Quotient && divisor)
        cutAtDivisions(stage, atom.operand, saturatingMul(atom.bound, divisor));
    }
  }

  /// The axes of an outermost loop's state stay whole, so that its neighbours can still be recognised.
  static bool mayCut(const Stage& stage, int axis) {
    const Stage* state = stage.kind == Stage::Kind::Result ? stage.source->loop : stage.loop;
    return !stage.isGiven() &&
           (!state || state->depth > 0 || std::ranges::count(state->axes, stage.extent(axis)) == 0);
  }

  /// Each of `steps` is an axis of `reader` and how far it moves in `producer`.
  void share(const Stage& reader, const Stage& producer, std::span<const std::pair<int, int64_t>> steps) {
    int64_t stride = producer.size();
    for (int own = 0; own < int(producer.axes.size()); ++own) {
      const int64_t end = std::exchange(stride, stride / producer.axes[own]);
      int64_t covered = 1;
      for (const auto& [axis, step] : steps)
        covered *= std::max<int64_t>(1, std::min(step * reader.extent(axis), end) / std::max(step, stride));
      if (covered != producer.axes[own]) continue;
      for (const auto& [axis, step] : steps) {
        for (const int64_t run : runsOf(reader, axis)) cut(producer, own, stride, step * run);
        for (const int64_t run : runsOf(producer, own)) cut(reader, axis, step, stride * run);
      }
    }
  }

  void shareWithProducers(const Stage& reader) {
    std::vector<std::pair<int, int64_t>> steps;
    for (Expr read : reader.reads) {
      steps.clear();
      for (const Term& term : read->index.terms()) {
        if (axisOf(term)) steps.emplace_back(axisOf(term)->id, term.factor);
      }
      if (!read->stage->isGiven()) share(reader, *read->stage, steps);
    }
    const Stage* twin = reader.kind == Stage::Kind::Update ? reader.loop : reader.source;
    if (!twin) return;
    steps.clear();
    for (int64_t step = reader.size(); steps.size() < reader.axes.size();)
      steps.emplace_back(steps.size(), step /= reader.axes[steps.size()]);
    share(reader, *twin, steps);
  }

  bool changed_ = false;
  std::unordered_map<const Stage*, std::vector<std::pair<int, int64_t>>> cuts_;
};

}  // namespace

Graph splitAxes(StagePool& pool, const Graph& graph) {
  const Cuts cuts(graph);
  if (!cuts.any()) return graph;
  const auto split = [&](const Stage& old, Stage& draft, GraphBuilder& builder) -> std::optional<Expr> {
    if (!cuts.cuts(old)) return std::nullopt;
    ExprPool& exprs = builder.exprs();
    Space space;
    std::vector<Index> oldAxes, newAxes;
    for (size_t axis = 0; axis < old.axes.size() + old.reduced.size(); ++axis) {
      const std::vector<int64_t> runs = cuts.runsOf(old, int(axis));
      Index whole;
      for (size_t i = runs.size() - 1; i-- > 0;) {
        const Index piece = exprs.axis(int(newAxes.size()), runs[i + 1] / runs[i]);
        (axis < old.axes.size() ? space.axes : space.reduced).push_back(piece);
        newAxes.push_back(exprs.axis(int(axis), old.extent(axis)) % runs[i + 1] / runs[i]);
        whole = whole + piece * runs[i];
      }
      oldAxes.push_back(whole);
    }
    Rewriter intoPieces(exprs, {.variable = [&](const Variable& v) {
                          return v.kind == Variable::Kind::Axis ? std::optional(oldAxes[v.id]) : std::nullopt;
                        }});
    draft.rewriteWith(intoPieces);
    Expr value = builder.add(std::move(draft), std::move(space));
    return value ? exprs.at(value, newAxes) : nullptr;
  };
  return Rebuilder::run(pool, graph, {.stage = split});
}

}  // namespace xir
