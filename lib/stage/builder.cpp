#include "xir/stage/builder.h"

#include <algorithm>
#include <ranges>

#include "xirrt/error.h"

namespace xir {
namespace {

using Kind = Stage::Kind;

/// The factors of a conjunction.
void collectFactors(Expr e, std::vector<Expr>& factors) {
  constexpr size_t kMostFactors = 32;
  if (!e->is(Operator::And) || factors.size() > kMostFactors) return factors.push_back(e);
  for (Expr arg : e->args()) collectFactors(arg, factors);
}

/// A position or a single item costs its readers nothing, until a chain of them has grown large.
bool needsNoStage(const ExprPool& exprs, Expr body) {
  constexpr int kLongestChain = 32;
  const bool free = asIndex(body) || (body->kind != ExprNode::Kind::Apply && axesOf(body->uses).none());
  return free && body->weight <= kHeaviestIndex && exprs.cost(body, 1) <= kLongestChain;
}

void requireCountable(const Stage& stage) {
  for (const auto* extents : {&stage.axes, &stage.reduced}) {
    int64_t count = 1;
    for (const int64_t extent : *extents) count = saturatingMul(count, extent);
    if (count > kUnbounded / 8) {
      throw xirrt::Error("line " + std::to_string(stage.origin.line) + ": %" + stage.origin.name +
                         " has more than 2^59 items, over all the regions around it");
    }
  }
}

/// The stages that are needed as stages, and not just for their items: outputs, arguments, and the parts of
/// loops.
std::vector<bool> namedStages(const StagePool& pool, const Graph& graph) {
  std::vector<bool> named(pool.stages.size());
  for (const Stage* output : graph.outputs) {
    if (output) named[output->id] = true;
  }
  for (const Stage* stage : graph.stages) {
    if (stage->source) named[stage->source->id] = true;
    for (const Stage* argument : stage->arguments) named[argument->id] = true;
    if (stage->count) named[stage->count->stage->id] = true;
  }
  return named;
}

}  // namespace

std::vector<Expr> Stage::expressions() const {
  std::vector<Expr> all = {body, count};
  all.insert(all.end(), key.begin(), key.end());
  return all;
}

Uses Stage::bodyUses() const {
  Uses uses = body->uses;
  for (Expr number : key) uses |= number->uses & insideBits();
  return uses;
}

void Stage::rewriteWith(Rewriter& rewrite) {
  body = rewrite(body);
  count = rewrite(count);
  for (Expr& number : key) number = rewrite(number);
}

std::vector<int64_t> extentsOf(std::span<const Index> axes) {
  std::vector<int64_t> extents;
  extents.reserve(axes.size());
  for (const Index axis : axes) extents.push_back(axis.greatest() + 1);
  return extents;
}

Expr valueAt(ExprPool& exprs, const Stage& stage, Expr value, Index offset) {
  const Index own = flatten(exprs.axes(stage.axes), stage.axes);
  if (offset == own) return value;
  if (value->isRead() && value->index == own && !value->guard) return exprs.read(value->stage, offset);
  return exprs.at(value, unflatten(offset, stage.axes));
}

Rewriter replacing(ExprPool& exprs, std::vector<Index> from, std::vector<Index> to) {
  auto variable = [from = std::move(from), to = std::move(to)](const Variable& v) -> std::optional<Index> {
    for (size_t i = 0; i < from.size(); ++i) {
      if (!from[i].isConstant() && *from[i].asVariable() == v) return to[i];
    }
    return std::nullopt;
  };
  return Rewriter(exprs, {.variable = std::move(variable)});
}

Space GraphBuilder::spaceOf(const Stage& stage) {
  return {exprs().axes(stage.axes), exprs().axes(stage.reduced, stage.axes.size())};
}

Expr GraphBuilder::viewOf(const Stage* stage, std::span<const Index> axes) {
  return exprs().read(stage, flatten(axes, extentsOf(axes)));
}

bool GraphBuilder::isView(Expr value, const Stage& stage) {
  return value->isRead() && value->stage->size() == stage.size() &&
         value == viewOf(value->stage, exprs().axes(stage.axes));
}

Expr GraphBuilder::add(Stage draft, Space space) {
  std::erase_if(space.reduced, std::mem_fn(&Index::isConstant));
  if (draft.kind == Kind::Check) {
    addCheck(std::move(draft), std::move(space));
    return nullptr;
  }
  if (draft.kind != Kind::Compute || draft.whole) return viewOf(place(std::move(draft), space), space.axes);
  if (!space.reduced.empty() || isFixed(draft.order)) return addReduction(std::move(draft), std::move(space));
  if (needsNoStage(exprs(), draft.body)) return draft.body;
  return addPruned(std::move(draft), std::move(space));
}

Expr GraphBuilder::addPruned(Stage draft, Space space) {
  const Uses used = draft.body->uses;
  std::erase_if(space.axes, [&](Index axis) { return !meets(axis.uses(), used); });
  return viewOf(place(std::move(draft), space), space.axes);
}

Expr GraphBuilder::addReduction(Stage draft, Space space) {
  Expr body = draft.body;
  // The product or least of a mask says whether all of it holds; the greatest, whether any does.
  if (draft.reducer != Operator::Add && body->is(Operator::Select) && body->operands[1]->isNumber(1) &&
      body->operands[2]->isNumber(0)) {
    draft.body = exprs().guarded(body->operands[0], body->guard);
    draft.reducer = draft.reducer == Operator::Max ? Operator::Or : Operator::And;
    draft.order = Order::Any;
    return exprs().cast(body->type, add(std::move(draft), std::move(space)));
  }
  int64_t terms = 1;
  for (const int64_t extent : extentsOf(space.reduced)) terms = saturatingMul(terms, extent);
  if (draft.order == Order::Blocked && terms <= kBlockTerms) draft.order = Order::FourLane;
  if (terms > kSmallArray) return addPruned(std::move(draft), std::move(space));
  draft.body = writtenOut(draft, space);
  draft.order = Order::Any;
  return add(std::move(draft), {std::move(space.axes)});
}

Expr GraphBuilder::writtenOut(const Stage& draft, const Space& space) {
  const std::vector<int64_t> extents = extentsOf(space.reduced);
  const int64_t terms = xirrt::countOf(extents);
  const auto combine = [&](Expr a, Expr b) {
    if (a && b) {
      return exprs().guarded(draft.reducer == Operator::Add ? exprs().contract(Operator::Add, a, b)
                                                            : exprs().apply(draft.reducer, a, b),
                             draft.body->guard);
    }
    return a || b ? exprs().guarded(a ? a : b, draft.body->guard) : nullptr;
  };
  std::vector<Expr> chains(chainsOf(draft.order));
  for (int64_t i = 0; i < terms; ++i) {
    const std::vector<Index> point = unflatten(draft.order == Order::Reference ? terms - 1 - i : i, extents);
    Expr& chain = chains[i % chains.size()];
    chain = combine(chain, replacing(exprs(), space.reduced, point)(draft.body));
  }
  Expr total = joinChains<Expr>(chains, terms, combine);
  // Starting each chain at +0.0 changes only a total of -0.0.
  const bool fromZero = draft.order == Order::FourLane && draft.reducer == Operator::Add;
  return fromZero ? combine(total, exprs().number(total->type, 0)) : total;
}

/// A check that any item of a mask holds becomes a check of each item, which needs no reduction and fuses
/// with whatever makes the mask. A reduction that many points or trips share stays, or each would repeat it.
bool GraphBuilder::widenCheck(Stage& draft, Space& space) {
  const Uses used = draft.body->uses;
  int64_t points = 1;
  for (const Index axis : space.axes)
    points = saturatingMul(points, meets(axis.uses(), used) ? axis.greatest() + 1 : 1);
  std::vector<Expr> factors;
  collectFactors(draft.body, factors);
  for (Expr& factor : factors) {
    const bool negated = factor->is(Operator::Not);
    Expr read = negated ? factor->operands[0] : factor;
    const Operator wanted = negated ? Operator::And : Operator::Or;
    if (!read->isRead() || !read->stage->isReduction() || read->stage->reducer != wanted) continue;
    if (points > read->stage->size() || innermostLoop(used) > innermostLoop(read->stage->readUses()))
      continue;
    int fresh = 0;
    for (const Index axis : space.axes)
      fresh = axis.isConstant() ? fresh : std::max(fresh, axis.asVariable()->id + 1);
    if (fresh + read->stage->reduced.size() > kAxisBits) continue;
    std::vector<Index> point = unflatten(read->index, read->stage->axes);
    for (const Index axis : exprs().axes(read->stage->reduced, fresh)) {
      point.push_back(axis);
      space.axes.push_back(axis);
    }
    Expr item = exprs().at(read->stage->body, point);
    factor = negated ? exprs().apply(Operator::Not, item) : item;
    draft.body = exprs().truth(true);
    for (Expr each : factors) draft.body = exprs().apply(Operator::And, draft.body, each);
    return true;
  }
  return false;
}

void GraphBuilder::addCheck(Stage draft, Space space) {
  while (widenCheck(draft, space)) {
  }
  if (draft.body->isNumber(0)) return;
  // Where the failure is the same for every item or trip, the first is the one to report.
  const Uses used = draft.bodyUses();
  Rewriter first(exprs(), {.variable = [&](const Variable& v) -> std::optional<Index> {
                   const bool varies =
                       v.kind == Variable::Kind::Axis ? used[v.id] : v.id <= innermostLoop(used);
                   return varies ? std::nullopt : std::optional<Index>(0);
                 }});
  for (Expr& number : draft.key) number = first(number);
  addPruned(std::move(draft), std::move(space));
}

const Stage* GraphBuilder::place(Stage draft, const Space& space) {
  std::array<std::optional<Index>, kAxisBits> renamed;
  bool moved = false;
  int next = 0;
  const auto number = [&](const std::vector<Index>& axes) {
    std::vector<int64_t> extents;
    for (const Index axis : axes) {
      if (axis.isConstant()) continue;
      const Variable& old = *axis.asVariable();
      moved |= old.id != next;
      renamed[old.id] = exprs().axis(next++, old.extent);
      extents.push_back(old.extent);
    }
    return extents;
  };
  draft.axes = number(space.axes);
  draft.reduced = number(space.reduced);
  requireCountable(draft);
  if (moved) {
    Rewriter rename(exprs(), {.variable = [&](const Variable& v) {
                      return v.kind == Variable::Kind::Axis ? renamed[v.id] : std::nullopt;
                    }});
    draft.rewriteWith(rename);
  }
  if (draft.body) draft.type = draft.body->type;
  if (draft.source) draft.type = draft.source->type;
  draft.id = int(pool_.stages.size());
  draft.cost = draft.body ? exprs().cost(draft.body, 0) : 0;
  draft.reads.clear();
  exprs().forEachNode(draft.expressions(), [&](Expr e) {
    if (e->isRead()) draft.reads.push_back(e);
  });
  Stage& stage = pool_.stages.emplace_back(std::move(draft));
  findLoop(stage);
  stages_.push_back(&stage);
  return &stage;
}

void GraphBuilder::findLoop(Stage& stage) {
  Uses loops = stage.source ? stage.source->readUses() : Uses();
  for (const Stage* argument : stage.arguments) loops |= argument->readUses();
  for (Expr e : stage.expressions()) loops |= e ? e->uses ^ axesOf(e->uses) : Uses();
  if (stage.kind == Kind::State) open_[stage.depth] = {&stage};
  if (stage.kind == Kind::State || stage.kind == Kind::Update) loops |= insideBit(stage.depth);
  if (stage.kind == Kind::Result) {
    loops = (loops | open_[stage.depth].loops) & ~(insideBit(stage.depth) | counterBit(stage.depth));
  }
  stage.loops = loops;
  const int depth = innermostLoop(loops);
  stage.loop = depth < 0 ? nullptr : open_[depth].state;
  if (depth >= 0) open_[depth].loops |= loops;
}

Graph GraphBuilder::finish(std::vector<const Stage*> outputs) {
  std::vector<bool> live(pool_.stages.size());
  // A loop with a check in it runs even if nothing uses its result.
  std::vector<bool> hasCheck(pool_.stages.size());
  for (const Stage* stage : stages_) {
    const bool checks =
        stage->kind == Kind::Check || (stage->kind == Kind::Result && hasCheck[stage->source->loop->id]);
    live[stage->id] = checks;
    if (checks && stage->loop) hasCheck[stage->loop->id] = true;
  }
  for (const Stage* output : outputs) {
    if (output) live[output->id] = true;
  }
  for (const Stage* stage : std::views::reverse(stages_)) {
    if (!live[stage->id]) continue;
    stage->forEachProducer([&](const Stage* producer) { live[producer->id] = true; });
    if (stage->loop) live[stage->loop->id] = true;
  }
  // A call writes all its results, wanted or not.
  std::erase_if(stages_, [&](const Stage* stage) {
    return !live[(stage->kind == Kind::Returned ? stage->arguments[0] : stage)->id];
  });
  return {std::move(stages_), std::move(outputs)};
}

Graph Rebuilder::run(StagePool& pool, const Graph& graph, const Rules& rules) {
  GraphBuilder builder(pool);
  ExprPool& exprs = pool.exprs;
  std::vector<Expr> values(pool.stages.size());
  const std::vector<bool> named = namedStages(pool, graph);
  Rewriter::Rules rewriting{.read = [&](const Stage* old, Index offset) {
    // A graph may read stages that it does not hold.
    return values[old->id] ? valueAt(exprs, *old, values[old->id], offset) : exprs.read(old, offset);
  }};
  rewriting.loosens = true;
  Rewriter* current = nullptr;
  if (rules.read) rewriting.node = [&](Expr e) { return e->isRead() ? (*current)(rules.read(e)) : nullptr; };

  for (const Stage* old : graph.stages) {
    Rewriter rewrite(exprs, rewriting);
    current = &rewrite;
    Stage draft = *old;
    draft.rewriteWith(rewrite);
    if (old->source) draft.source = values[old->source->id]->stage;
    for (const Stage*& argument : draft.arguments) argument = values[argument->id]->stage;
    const Space space = builder.spaceOf(*old);
    const bool standsAlone = !old->loop && !old->source && old->arguments.empty();
    if (const auto value = rules.stage ? rules.stage(*old, draft, builder) : std::nullopt) {
      values[old->id] = *value;
    } else if (standsAlone && draft.expressions() == old->expressions()) {
      builder.keep(old);
      values[old->id] = builder.viewOf(old, space.axes);
    } else {
      values[old->id] = builder.add(std::move(draft), space);
    }
    // A stage that stands in for a whole one may itself have been pruned or folded.
    if (named[old->id] && !builder.isView(values[old->id], *old))
      values[old->id] =
          builder.add({.origin = old->origin, .body = values[old->id], .whole = true}, {space.axes});
  }
  std::vector<const Stage*> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Stage* output : graph.outputs) outputs.push_back(output ? values[output->id]->stage : nullptr);
  return builder.finish(std::move(outputs));
}

}  // namespace xir
