#include "negations.h"

#include <algorithm>

namespace xir {
namespace {

using enum Operator;
using Kind = Instr::Kind;

/// A choice between the two sides of a comparison becomes a minimum or a maximum.
bool isExtreme(const Instr& instr) {
  if (instr.kind != Kind::Apply || !isInteger(instr.type)) return false;
  if (instr.op != Select) return instr.op == Min || instr.op == Max;
  return std::ranges::is_permutation(instr.args[0]->args, std::span(instr.args).subspan(1));
}

/// Unrolling may show that a variable is 0 or -1, and a 64-bit value may prove to fit in 32 bits.
bool mayNegate(const Instr& instr) {
  if (!isInteger(instr.type)) return false;
  if (instr.kind == Kind::Position)
    return std::ranges::any_of(instr.index.terms(), [](const Term& term) { return term.factor < 0; });
  const auto isLiteralBut = [](const Instr* x, int64_t number) {
    return x->kind == Kind::Literal && x->number.whole != number;
  };
  if (instr.kind != Kind::Apply) return false;
  if (instr.op == Sub) return !isLiteralBut(instr.args[0], 0) && instr.args[1]->kind != Kind::Literal;
  return instr.op == Mul && !isLiteralBut(instr.args[0], -1) && !isLiteralBut(instr.args[1], -1);
}

}  // namespace

std::unordered_set<const Instr*> findNegationsToHide(const Kernel& kernel) {
  std::unordered_set<const Instr*> negations;
  bool extremes = false;
  forEachInstr(kernel.body, [&](const Instr& instr) {
    extremes = extremes || isExtreme(instr);
    if (mayNegate(instr)) negations.insert(&instr);
  });
  if (!extremes) negations.clear();
  return negations;
}

}  // namespace xir
