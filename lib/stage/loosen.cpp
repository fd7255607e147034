// The rewrites of loose operators, which change bits within their licence.
#include <algorithm>
#include <cmath>

#include "xir/stage/expr.h"

namespace xir {
namespace {

using Kind = ExprNode::Kind;
using enum Operator;

/// A number that `e` is never below, unless it is NaN; -inf if nothing is known.
double lowerBound(Expr e, int depth = 0) {
  constexpr int kDeepest = 8;
  if (e->isLiteral()) return std::isnan(e->number.real) ? -HUGE_VAL : e->number.real;
  if (e->kind != Kind::Apply || depth == kDeepest) return -HUGE_VAL;
  const auto [a, b, c] = e->operands;
  const auto bound = [&](Expr operand) { return lowerBound(operand, depth + 1); };
  switch (e->op) {
    case Abs:
    case Exp: return 0;
    case Mul:
    case Product: return a == b ? 0 : -HUGE_VAL;
    case Fma: return a == b ? bound(c) : -HUGE_VAL;
    case Add: return std::min(bound(a), bound(b)) >= 0 ? std::max(bound(a), bound(b)) : -HUGE_VAL;
    default: return -HUGE_VAL;
  }
}

/// `sum` + `start` as a chain of multiply-adds that begins with `start`, if `sum` is one of squares; else
/// null.
Expr squaresFrom(ExprPool& pool, Expr sum, Expr start) {
  if ((!sum->is(Product) && !sum->is(Fma)) || sum->operands[0] != sum->operands[1] || lowerBound(sum) < 0)
    return nullptr;
  Expr rest = sum->is(Fma) ? squaresFrom(pool, sum->operands[2], start) : start;
  return rest ? pool.apply(Fma, sum->operands[0], sum->operands[1], rest) : nullptr;
}

Expr reciprocalRoot(ExprPool& pool, Expr x) {
  if (lowerBound(x) < 0x1p-126) return pool.apply(Rsqrt, x);
  // A softened length needs one step fewer if its constant comes first.
  Expr regrouped = x->is(Add) ? squaresFrom(pool, x->operands[0], x->operands[1]) : nullptr;
  return pool.apply(NormalRsqrt, regrouped ? regrouped : x);
}

}  // namespace

// Dividing by a root, or by a root's cube, multiplies by the reciprocal root. Each product lies between the
// dividend and the quotient, so none overflows unless the quotient does.
Expr ExprPool::loosened(Expr e) {
  if (e->is(Rsqrt)) return reciprocalRoot(*this, e->operands[0]);
  if (!e->is(LooseDiv)) return e;
  const auto overRoot = [&](Expr dividend, Expr root) {
    return apply(Mul, dividend, reciprocalRoot(*this, root->operands[0]));
  };
  const auto [dividend, divisor, none] = e->operands;
  if (divisor->is(LooseSqrt)) return overRoot(dividend, divisor);
  if (!divisor->is(Mul)) return e;
  auto [square, root, unused] = divisor->operands;
  if (square->is(LooseSqrt)) std::swap(square, root);
  if (!root->is(LooseSqrt) || root->operands[0] != square) return e;
  return overRoot(overRoot(overRoot(dividend, root), root), root);
}

}  // namespace xir
