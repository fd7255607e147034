// A region has one state, so programs pack their counters into it. This pass finds them item by item.
#include <algorithm>

#include "xir/stage/builder.h"
#include "xir/stage/passes.h"

namespace xir {
namespace {

class Counters {
 public:
  Counters(ExprPool& exprs, const Graph& graph) : exprs_(exprs) {
    for (const Stage* stage : graph.stages) {
      if (stage->kind == Stage::Kind::Update && stage->trips != kUnbounded) updates_[stage->loop] = stage;
    }
  }

  bool anyLoops() const { return !updates_.empty(); }

  /// The value of a read of a state in terms of the loop's counter, or null.
  Expr closedForm(Expr read) {
    const auto update = updates_.find(read->stage);
    if (update == updates_.end() || read->guard) return nullptr;
    const Stage& state = *read->stage;
    // A place that the state itself picks may be another in each trip.
    if (meets(read->index.uses(), insideBit(state.depth))) return nullptr;
    Expr next = resolved(*update->second, read->index);
    if (next == read) return exprs_.read(state.source, read->index);
    const bool subtracts = next->is(Operator::Sub);
    if (!subtracts && !next->is(Operator::Add)) return nullptr;
    const int own = next->operands[0] == read ? 0 : 1;
    if (next->operands[own] != read || (subtracts && own == 1)) return nullptr;
    const auto step = asIndex(next->operands[1 - own]);
    const auto first = asIndex(resolved(*state.source, read->index));
    if (!step || !first || !step->isConstant()) return nullptr;
    if (saturatingMul(std::abs(step->constant()), state.trips) > kUnbounded) return nullptr;
    const Index trip = exprs_.counter(state.depth, state.trips);
    Expr value =
        exprs_.position(state.type, *first + trip * (subtracts ? -step->constant() : step->constant()));
    // A float counts exactly only while it holds every value on the way.
    return asIndex(value) ? value : nullptr;
  }

 private:
  /// An item of `stage`, seen through as many maps as a small budget allows.
  Expr resolved(const Stage& stage, Index offset) {
    constexpr int kMostStagesOpened = 48;
    int budget = kMostStagesOpened;
    const std::function<Expr(const Stage*, Index)> open = [&](const Stage* read, Index at) {
      if ((read != &stage && !read->isMap()) || --budget < 0) return exprs_.read(read, at);
      return Rewriter(exprs_, {.read = open})(valueAt(exprs_, *read, read->body, at));
    };
    return open(&stage, offset);
  }

  ExprPool& exprs_;
  std::unordered_map<const Stage*, const Stage*> updates_;
};

/// A table may have this many items, and a loop's state must be this many times one of its rows.
constexpr int64_t kLargestTable = int64_t(1) << 20;
constexpr int64_t kLeastSharing = 16;

std::optional<Expr> asTable(Stage& draft, GraphBuilder& builder) {
  if (draft.kind != Stage::Kind::Compute && draft.kind != Stage::Kind::Check) return std::nullopt;
  const Uses uses = draft.bodyUses();
  const int depth = innermostLoop(uses);
  if (draft.whole || depth < 0 || meets(uses, insideBit(depth))) return std::nullopt;
  const Stage& state = *builder.openLoop(depth);
  int64_t size = 1;
  for (size_t axis = 0; axis < draft.axes.size(); ++axis) size *= uses[axis] ? draft.axes[axis] : 1;
  if (state.size() / kLeastSharing < size || saturatingMul(size, state.trips) > kLargestTable)
    return std::nullopt;

  ExprPool& exprs = builder.exprs();
  Space space = builder.spaceOf(draft);
  const Index trip = exprs.axis(int(draft.axes.size() + draft.reduced.size()), state.trips);
  const Index counter = exprs.counter(depth, state.trips);
  Rewriter intoTable = replacing(exprs, {counter}, {trip});
  draft.rewriteWith(intoTable);
  space.axes.insert(space.axes.begin(), trip);
  return replacing(exprs, {trip}, {counter})(builder.add(std::move(draft), std::move(space)));
}

}  // namespace

Graph findCounters(StagePool& pool, const Graph& graph) {
  Counters counters(pool.exprs, graph);
  if (!counters.anyLoops()) return graph;
  return Rebuilder::run(pool, graph, {.read = [&](Expr read) { return counters.closedForm(read); }});
}

Graph tabulate(StagePool& pool, const Graph& graph) {
  if (std::ranges::none_of(graph.stages, &Stage::loop)) return graph;
  return Rebuilder::run(pool, graph, {.stage = [](const Stage&, Stage& draft, GraphBuilder& builder) {
                          return asTable(draft, builder);
                        }});
}

}  // namespace xir
