#include "disguises.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "xir/kernel/routine.h"

namespace xir {
namespace {

using enum Operator;
using Kind = Instr::Kind;

bool is(const Instr& instr, Operator op) { return instr.kind == Kind::Apply && instr.op == op; }

bool isLiteralBut(const Instr* x, int64_t number) {
  return x->kind == Kind::Literal && x->number.whole != number;
}

/// A choice between the two sides of a comparison becomes a minimum or a maximum.
bool isExtreme(const Instr& instr) {
  if (!is(instr, Select)) return is(instr, Min) || is(instr, Max);
  return std::ranges::is_permutation(instr.args[0]->args, std::span(instr.args).subspan(1));
}

bool negates(const Instr& instr) {
  const auto isNumber = [](const Instr* x, int64_t number) {
    return x->kind == Kind::Literal && x->number.whole == number;
  };
  if (is(instr, Sub)) return isNumber(instr.args[0], 0);
  return is(instr, Mul) && (isNumber(instr.args[0], -1) || isNumber(instr.args[1], -1));
}

/// Unrolling may show that a variable is 0 or -1, and a 64-bit difference may prove to fit in 32 bits.
bool mayNegate(const Instr& instr) {
  if (instr.kind == Kind::Position)
    return std::ranges::any_of(instr.index.terms(), [](const Term& term) { return term.factor < 0; });
  if (is(instr, Sub)) return !isLiteralBut(instr.args[0], 0) && instr.args[1]->kind != Kind::Literal;
  return is(instr, Mul) && instr.type == Scalar::I32 && !isLiteralBut(instr.args[0], -1) &&
         !isLiteralBut(instr.args[1], -1);
}

bool narrows(const Instr& instr) {
  return is(instr, Convert) && instr.type == Scalar::I32 && instr.args[0]->type == Scalar::I64;
}

/// C's choices and connectives are branches too, and do not always become selects.
bool mayBranch(const Instr& instr) {
  if (instr.kind != Kind::Apply) return instr.mask || instr.kind >= Kind::Multiply;
  return hasRoutine(instr.op) || instr.op == Select || instr.op == And || instr.op == Or;
}

/// Goes backward, and adds to `later` the memories that `block` uses.
void findLoops(const Block& block, std::unordered_set<const Memory*>& later,
               std::unordered_set<const Instr*>& loops) {
  for (const Instr* instr : std::views::reverse(block)) {
    if (instr->kind == Kind::Loop) {
      bool branches = false, shares = false;
      forEachInstr(instr->body, [&](const Instr& inner) {
        branches = branches || mayBranch(inner);
        shares = shares || (later.contains(inner.memory) && !inner.index.isConstant());
      });
      if (branches && shares) loops.insert(instr);
    }
    findLoops(instr->body, later, loops);
    if (instr->memory) later.insert(instr->memory);
  }
}

}  // namespace

std::unordered_set<const Instr*> findLoopsToDisguise(const Kernel& kernel) {
  std::unordered_set<const Memory*> later;
  std::unordered_set<const Instr*> loops;
  findLoops(kernel.body, later, loops);
  return loops;
}

std::unordered_set<const Instr*> findValuesToDisguise(const Kernel& kernel) {
  bool extremes = false;
  forEachInstr(kernel.body, [&](const Instr& instr) {
    extremes = extremes || (isInteger(instr.type) && isExtreme(instr));
  });
  std::unordered_set<const Instr*> values;
  forEachInstr(kernel.body, [&](const Instr& instr) {
    if (isInteger(instr.type) && (negates(instr) || narrows(instr) || (extremes && mayNegate(instr))))
      values.insert(&instr);
  });
  return values;
}

bool widensValues(const Kernel& kernel) {
  bool widens = false;
  forEachInstr(kernel.body, [&](const Instr& instr) {
    const bool converts = is(instr, Convert) && instr.args[0]->type == Scalar::I32;
    widens = widens || (instr.type == Scalar::I64 && (converts || instr.kind == Kind::Position));
  });
  return widens;
}

// Launches have one dimension, so the group's number in the second is zero.
std::string disguised(const std::string& value) {
  return fmt::format("({} ^ {})", value, narrowed("get_group_id(1)"));
}

std::string narrowed(std::string_view number) {
  return fmt::format("(int)min((uint){}, 0x7fffffffU)", number);
}

}  // namespace xir
