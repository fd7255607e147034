// Folding rules for expressions. None may change a bit of any result.
#include <algorithm>
#include <cmath>

#include "xir/stage/stage.h"

namespace xir {
namespace {

using Kind = ExprNode::Kind;
using enum Operator;
using Operands = std::array<Expr, 3>;

/// Indices stay far from overflow, so that arithmetic on them needs no care.
constexpr int64_t kLargestIndex = int64_t(1) << 52;

bool holds(Scalar type, Index index) {
  const int64_t limit = type == Scalar::F32 ? 1 << 24 : type == Scalar::I32 ? INT32_MAX : kLargestIndex;
  return type != Scalar::Bool && index.least() >= -limit && index.greatest() <= limit;
}

std::optional<Index> productOf(Scalar type, Index a, Index b) {
  if (a.isConstant()) std::swap(a, b);
  // A negative factor could give -0.0, which no index can stand for.
  if (!b.isConstant() || (isFloat(type) && (a.least() < 0 || b.least() < 0))) return std::nullopt;
  const int64_t reach = std::max({-a.least(), a.greatest(), std::abs(a.constant())});
  if (saturatingMul(reach, std::abs(b.constant())) > kLargestIndex) return std::nullopt;
  return a * b.constant();
}

std::optional<Index> arithmeticOn(Operator op, Scalar type, Index a, Index b, Index c) {
  switch (op) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul:
    case Product: return productOf(type, a, b);
    case Fma: {
      const auto product = productOf(type, a, b);
      return product ? std::optional(*product + c) : std::nullopt;
    }
    case Neg: return isFloat(type) ? std::nullopt : std::optional(a * -1);
    case Idiv:
    case Mod:
      if (!b.isConstant() || b.constant() <= 0) return std::nullopt;
      return op == Idiv ? a / b.constant() : a % b.constant();
    default: return std::nullopt;
  }
}

/// Arithmetic and comparisons on whole numbers become index algebra.
Expr foldIndices(ExprPool& pool, Operator op, const Operands& x) {
  std::array<Index, 3> index;
  for (size_t i = 0; i < x.size() && x[i]; ++i) {
    const auto known = asIndex(x[i]);
    if (!known) return nullptr;
    index[i] = *known;
  }
  const auto [a, b, c] = index;
  switch (op) {
    case Lt: return pool.negative(a - b);
    case Le: return pool.negative(a - b + -1);
    case Gt: return pool.negative(b - a);
    case Ge: return pool.negative(b - a + -1);
    case IsFinite: return pool.truth(true);
    case Eq:
    case Ne: {
      const Index gap = a - b;
      if (gap != 0 && gap.least() <= 0 && gap.greatest() >= 0) return nullptr;
      return pool.truth((gap == 0) == (op == Eq));
    }
    default: break;
  }
  const auto result = arithmeticOn(op, x[0]->type, a, b, c);
  const bool folds = result && result->weight() <= kHeaviestIndex && holds(x[0]->type, *result);
  return folds ? pool.position(x[0]->type, *result) : nullptr;
}

Expr foldLogic(ExprPool& pool, Operator op, const Operands& x) {
  auto [a, b, c] = x;
  if (op == Not) return a->isLiteral() ? pool.truth(!a->number.whole) : a->is(Not) ? a->operands[0] : nullptr;
  if (op == Select) {
    if (a->isLiteral()) return a->number.whole ? b : c;
    if (b == c) return b;
    if (b->type == Scalar::Bool && b->isLiteral()) {
      return b->number.whole ? pool.apply(Or, a, c) : pool.apply(And, pool.apply(Not, a), c);
    }
    return b->type == Scalar::Bool && c->isNumber(0) ? pool.apply(And, a, b) : nullptr;
  }
  if (b->isLiteral()) std::swap(a, b);
  if (a->isLiteral()) return (a->number.whole != 0) == (op == And) ? b : a;
  return a == b ? a : nullptr;
}

/// A choice between two whole numbers, such as a bool that was cast.
bool isChoice(Expr e) { return e->is(Select) && asIndex(e->operands[1]) && asIndex(e->operands[2]); }
bool isIndicator(Expr e) { return isChoice(e) && e->operands[1]->isNumber(1) && e->operands[2]->isNumber(0); }

/// Arithmetic on masks is how array programs choose. It becomes one choice when both arms fold.
Expr foldChoices(ExprPool& pool, Operator op, const Operands& x) {
  const auto* choice = std::ranges::find_if(x, [](Expr e) { return e && isChoice(e); });
  if (choice == x.end()) return nullptr;
  if ((op == Mul || op == Product) && isIndicator(x[0]) && isIndicator(x[1])) {
    return pool.cast(x[0]->type, pool.apply(And, x[0]->operands[0], x[1]->operands[0]));
  }
  Expr condition = (*choice)->operands[0];
  const auto arm = [&](int side) {
    Operands chosen = x;
    for (Expr& e : chosen) {
      if (e && e->is(Select) && e->operands[0] == condition) e = e->operands[side];
    }
    return foldIndices(pool, op, chosen);
  };
  Expr taken = arm(1);
  Expr other = taken ? arm(2) : nullptr;
  return other ? pool.select(condition, taken, other) : nullptr;
}

/// x - x is zero exactly when x is finite.
Expr foldFiniteTest(ExprPool& pool, Operator op, const Operands& x) {
  if (op != Eq && op != Ne) return nullptr;
  const auto [gap, zero] = x[0]->isLiteral() ? std::pair(x[1], x[0]) : std::pair(x[0], x[1]);
  if (!zero->isNumber(0) || !isFloat(gap->type) || !gap->is(Sub) || gap->operands[0] != gap->operands[1])
    return nullptr;
  Expr finite = pool.apply(IsFinite, gap->operands[0]);
  return op == Eq ? finite : pool.apply(Not, finite);
}

/// Bounding two numbers and taking the greater is bounding the greater, as when a rectifier precedes a
/// pooling.
Expr foldBounds(ExprPool& pool, Operator op, const Operands& x) {
  if ((op != Min && op != Max) || !x[0]->is(op) || !x[1]->is(op)) return nullptr;
  Expr bound = x[0]->operands[1];
  if (!bound->isLiteral() || bound != x[1]->operands[1]) return nullptr;
  return pool.apply(op, pool.apply(op, x[0]->operands[0], x[1]->operands[0]), bound);
}

/// An exact product goes into the next operation for nothing.
Expr foldScales(ExprPool& pool, Operator op, const Operands& x) {
  if ((op != Add && op != Sub && op != Mul) || (!x[0]->is(Scale) && !x[1]->is(Scale))) return nullptr;
  const auto loosened = [&](Expr e) {
    return e->is(Scale) ? pool.apply(Product, e->operands[0], e->operands[1]) : e;
  };
  if (op != Mul) return pool.contract(op, loosened(x[0]), loosened(x[1]));
  const auto [scaled, factor] = x[0]->is(Scale) ? std::pair(x[0], x[1]) : std::pair(x[1], x[0]);
  if (!factor->isLiteral() || !(std::abs(std::log2(std::abs(factor->number.real))) < 32)) return nullptr;
  return pool.apply(Mul, scaled->operands[0], pool.apply(Mul, scaled->operands[1], factor));
}

/// A square does not care for its root's sign, which lets `lowerBound` and the kernel skip the negation.
Operands withoutCancelledSigns(Operator op, Operands x) {
  if ((op == Mul || op == Product || op == Fma) && x[0]->is(Neg) && x[1]->is(Neg)) {
    return {x[0]->operands[0], x[1]->operands[0], x[2]};
  }
  return x;
}

}  // namespace

std::optional<Index> asIndex(Expr e) {
  if (e->kind == Kind::Position) return holds(e->type, e->index) ? std::optional(e->index) : std::nullopt;
  if (!e->isLiteral()) return std::nullopt;
  const Number& n = e->number;
  if (isFloat(n.type) && !(std::abs(n.real) <= double(kLargestIndex))) return std::nullopt;
  const int64_t whole = isFloat(n.type) ? int64_t(n.real) : n.whole;
  return e->isNumber(whole) && holds(n.type, whole) ? std::optional<Index>(whole) : std::nullopt;
}

Expr ExprPool::position(Scalar type, Index index) {
  if (type != Scalar::I64 && !holds(type, index)) return applied(Cast, type, {position(Scalar::I64, index)});
  if (index.isConstant()) return number(type, index.constant());
  return intern({.kind = Kind::Position, .type = type, .index = index});
}

Expr ExprPool::cast(Scalar type, Expr a) {
  if (a->type == type) return a;
  if (a->type == Scalar::Bool) return select(a, number(type, 1), number(type, 0));
  if (type == Scalar::Bool) return apply(Ne, a, number(a->type, 0));
  if (const auto index = asIndex(a)) return position(type, *index);
  if (isChoice(a)) return select(a->operands[0], cast(type, a->operands[1]), cast(type, a->operands[2]));
  return applied(Cast, type, {a});
}

Expr ExprPool::apply(Operator op, Expr a, Expr b, Expr c) {
  const Operands x = withoutCancelledSigns(op, {a, b, c});
  if (op == And || op == Or || op == Not || op == Select) {
    if (Expr folded = foldLogic(*this, op, x)) return folded;
  } else {
    for (const auto rule : {foldIndices, foldChoices, foldFiniteTest, foldBounds, foldScales}) {
      if (Expr folded = rule(*this, op, x)) return folded;
    }
  }
  if ((op == Eq || op == Ne) && a->isLiteral() && b->isLiteral() && !isFloat(a->type)) {
    return truth((a == b) == (op == Eq));
  }
  return applied(op, resultOf(op, (op == Select ? b : a)->type), x);
}

Expr ExprPool::contract(Operator op, Expr a, Expr b) {
  const auto withSign = [&](Expr e) { return op == Sub ? apply(Neg, e) : e; };
  if (b->is(Product)) return apply(Fma, withSign(b->operands[0]), b->operands[1], a);
  if (a->is(Product)) return apply(Fma, a->operands[0], a->operands[1], withSign(b));
  return apply(op, a, b);
}

}  // namespace xir
