// Interning, traversal and rewriting of expressions. The folding rules are in fold.cpp.
#include "xir/stage/expr.h"

#include "xir/stage/stage.h"

namespace xir {

using Kind = ExprNode::Kind;

int innermostLoop(Uses uses) {
  const Uses loops = (uses >> kAxisBits | uses >> (kAxisBits + kLoopBits)) & axisBits(0, kLoopBits);
  return int(std::bit_width(loops.to_ulong())) - 1;
}

size_t ExprPool::Identity::operator()(const ExprNode& node) const {
  size_t hash = size_t(node.kind) | size_t(node.op) << 8 | size_t(node.type) << 16;
  for (Expr arg : node.args()) hash = mixHash(hash, arg->id);
  hash = mixHash(mixHash(hash, node.guard ? node.guard->id : -1), node.stage ? node.stage->id : -1);
  return mixHash(mixHash(hash, node.index.hash()), node.number.bits());
}

bool ExprPool::Identity::operator()(const ExprNode& a, const ExprNode& b) const {
  return a.kind == b.kind && a.op == b.op && a.type == b.type && a.operands == b.operands &&
         a.guard == b.guard && a.stage == b.stage && a.index == b.index && a.number == b.number;
}

Expr ExprPool::intern(ExprNode node) {
  node.id = int(byId_.size());
  node.uses = node.index.uses();
  node.weight = node.index.weight();
  for (Expr arg : node.args()) {
    node.uses |= arg->uses;
    node.weight = std::max(node.weight, arg->weight);
  }
  if (node.guard) node.uses |= node.guard->uses;
  if (node.stage) node.uses |= node.stage->readUses();
  const auto [known, fresh] = nodes_.insert(node);
  if (fresh) byId_.push_back(&*known);
  return &*known;
}

Expr ExprPool::applied(Operator op, Scalar type, std::array<Expr, 3> operands) {
  return intern({.kind = Kind::Apply, .op = op, .type = type, .operands = operands});
}

std::vector<Index> ExprPool::axes(std::span<const int64_t> extents, size_t first) {
  std::vector<Index> variables;
  variables.reserve(extents.size());
  for (const int64_t extent : extents) variables.push_back(axis(int(first++), extent));
  return variables;
}

Index ExprPool::counter(int depth, int64_t trips) {
  return indices_.variable({Variable::Kind::Counter, depth, trips}, counterBit(depth));
}

Index ExprPool::offsetOf(Expr position, int64_t length) {
  if (const auto known = asIndex(position)) return within(*known + -1, length);
  const Scalar type = length <= INT32_MAX ? Scalar::I32 : Scalar::I64;
  Expr offset = applied(Operator::Offset, type, {position, number(Scalar::I64, length)});
  return indices_.variable({Variable::Kind::Data, offset->id, length}, offset->uses);
}

Expr ExprPool::literal(Number number) { return intern({.type = number.type, .number = number}); }

Expr ExprPool::negative(Index index) {
  index = signOf(index);
  return index.isConstant() ? truth(index.constant() < 0) : intern({.kind = Kind::Negative, .index = index});
}

Expr ExprPool::read(const Stage* stage, Index offset) {
  if (stage->kind == Stage::Kind::Constant && offset.isConstant()) {
    return literal(Number::itemOf(stage->items, offset.constant()));
  }
  return intern({.kind = Kind::Read, .type = stage->type, .stage = stage, .index = offset});
}

Expr ExprPool::guarded(Expr e, Expr guard) {
  if (!guard || guard->isLiteral() || e->guard || (e->kind != Kind::Apply && !e->isRead())) return e;
  // A guard must not tie down work that is the same for every item or trip.
  if (meets(axesOf(guard->uses), ~e->uses) || innermostLoop(guard->uses) > innermostLoop(e->uses)) return e;
  ExprNode node = *e;
  node.guard = guard;
  return intern(node);
}

Expr ExprPool::at(Expr e, std::span<const Index> coordinates) {
  if (axesOf(e->uses).none()) return e;
  Rewriter::Rules rules;
  rules.variable = [&](const Variable& v) -> std::optional<Index> {
    if (v.kind == Variable::Kind::Axis && size_t(v.id) < coordinates.size()) return coordinates[v.id];
    return std::nullopt;
  };
  return Rewriter(*this, std::move(rules))(e);
}

void ExprPool::forEachChild(Expr e, const std::function<void(Expr)>& visit) const {
  for (Expr arg : e->args()) visit(arg);
  if (e->guard) visit(e->guard);
  if (e->index.isConstant()) return;
  forEachVariable(e->index, [&](const Variable& v) {
    if (v.kind == Variable::Kind::Data) visit(dataOf(v));
  });
}

void ExprPool::forEachNode(std::span<const Expr> roots, const std::function<void(Expr)>& visit) const {
  std::unordered_set<Expr> seen;
  const std::function<void(Expr)> walk = [&](Expr e) {
    if (!e || !seen.insert(e).second) return;
    forEachChild(e, walk);
    visit(e);
  };
  for (Expr root : roots) walk(root);
}

int ExprPool::cost(Expr e, int readCost) const {
  int total = 0;
  forEachNode({&e, 1}, [&](Expr node) {
    total += node->kind == Kind::Apply ? costOf(node->op) : node->isRead() ? readCost : 0;
  });
  return total;
}

Index Rewriter::operator()(Index index) {
  if (index.isConstant()) return index;
  return substitute(index, [&](const Atom& atom) {
    const Variable& v = atom.variable;
    if (v.kind == Variable::Kind::Data)
      return pool_.offsetOf((*this)(pool_.dataOf(v)->operands[0]), v.extent);
    const auto replaced = rules_.variable ? rules_.variable(v) : std::nullopt;
    return replaced ? *replaced : pool_.indices().variable(v, atom.uses);
  });
}

Expr Rewriter::operator()(Expr e) {
  if (!e || e->isLiteral()) return e;
  if (const auto known = done_.find(e); known != done_.end()) return known->second;
  Expr result = rules_.node ? rules_.node(e) : nullptr;
  if (!result) result = pool_.guarded(rebuild(e), (*this)(e->guard));
  return done_[e] = result;
}

Expr Rewriter::rebuild(Expr e) {
  auto& self = *this;
  switch (e->kind) {
    case Kind::Literal: return e;
    case Kind::Position: return pool_.position(e->type, self(e->index));
    case Kind::Negative: return pool_.negative(self(e->index));
    case Kind::Read:
      return rules_.read ? rules_.read(e->stage, self(e->index)) : pool_.read(e->stage, self(e->index));
    case Kind::Apply: break;
  }
  Expr first = self(e->operands[0]);
  if (e->op == Operator::Cast) return pool_.cast(e->type, first);
  // The arm that is not taken may be a long chain of pieces.
  if (e->op == Operator::Select && first->isLiteral()) return self(e->operands[first->number.whole ? 1 : 2]);
  Expr second = self(e->operands[1]);
  Expr applied = pool_.apply(e->op, first, second, self(e->operands[2]));
  return rules_.loosens ? pool_.loosened(applied) : applied;
}

}  // namespace xir
