// `min` and `max` ignore a NaN in either operand, which takes x86 three instructions. Where one operand is
// never NaN, a comparison and a choice do the same, and drivers make one instruction of the two.
//
// Of two zeros, the second operand is always the one chosen. A value may be computed in several kernels that
// know different things of its operands, and it must have the same bits in each.
#include <algorithm>
#include <cmath>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;
using enum Operator;

/// A tree of extremes becomes a chain, whose latency grows with its length.
constexpr size_t kLongestChain = 8;

bool isExtreme(const Instr& instr) {
  return instr.kind == Kind::Apply && (instr.op == Min || instr.op == Max) && isFloat(instr.type);
}

class Simplifier {
 public:
  explicit Simplifier(Kernel& kernel) : kernel_(kernel), numbers_(kernel.instrs.size()) {
    for (const Memory& memory : kernel.memories)
      variables_.push_back(memory.space == Memory::Space::Private && memory.size == 1);
    // A variable holds numbers until a store is found that may give it a NaN.
    for (bool changed = true; std::exchange(changed, false);) {
      forEachInstr(kernel.body, [&](const Instr& instr) {
        numbers_[instr.id] = givesNumber(instr);
        if (instr.kind != Kind::Store || !variables_[instr.memory->id] || isNumber(instr.args[0])) return;
        variables_[instr.memory->id] = false;
        changed = true;
      });
    }
  }

  void run() {
    rewriteEach(kernel_.body, &Simplifier::chain);
    rewriteEach(kernel_.body, &Simplifier::spellOut);
  }

 private:
  bool isNumber(const Instr* value) const {
    return value->kind == Kind::Literal ? !std::isnan(value->number.real) : bool(numbers_[value->id]);
  }

  bool givesNumber(const Instr& instr) const {
    const std::vector<Instr*>& x = instr.args;
    if (instr.kind == Kind::Load) return variables_[instr.memory->id];
    if (instr.kind == Kind::Shuffle || instr.kind == Kind::First) return isNumber(x[0]);
    if (isExtreme(instr)) return isNumber(x[0]) || isNumber(x[1]);
    if (instr.kind == Kind::Apply && instr.op == Select) return isNumber(x[1]) && isNumber(x[2]);
    return instr.kind == Kind::Position;
  }

  /// `rewrite` changes an extreme in place, after adding to the block what that needs.
  void rewriteEach(Block& block, void (Simplifier::*rewrite)(Instr&, Block&)) {
    Block result;
    for (Instr* instr : block) {
      rewriteEach(instr->body, rewrite);
      if (isExtreme(*instr)) (this->*rewrite)(*instr, result);
      result.push_back(instr);
    }
    block = std::move(result);
  }

  Instr* add(Block& block, const Instr& root, Operator op, std::vector<Instr*> args) {
    const bool varying = std::ranges::any_of(args, &Instr::varying);
    return block.emplace_back(kernel_.create({.kind = Kind::Apply,
                                              .op = op,
                                              .type = resultOf(op, root.type),
                                              .args = std::move(args),
                                              .guard = root.guard,
                                              .varying = varying}));
  }

  /// The operands of a `Select` that gives `term` only where it beats `best`.
  std::vector<Instr*> choice(Block& block, const Instr& root, Instr* term, Instr* best) {
    return {add(block, root, root.op == Max ? Gt : Lt, {term, best}), term, best};
  }

  /// Where the second operand is a number, lets each term of the first try to beat it, from the last back.
  void chain(Instr& root, Block& block) {
    const Instr* first = root.args[0];
    if (first->kind == Kind::Literal && isNumber(first) && first->number.real != 0)
      std::swap(root.args[0], root.args[1]);
    Instr* best = root.args[1];
    if (!isNumber(best)) return;
    std::vector<Instr*> terms = {root.args[0]};
    for (size_t i = 0; i < terms.size() && terms.size() < kLongestChain;) {
      const Instr& term = *terms[i];
      if (!isExtreme(term) || term.op != root.op || term.uses > 1 || term.guard != root.guard) {
        ++i;
        continue;
      }
      terms[i] = term.args[0];
      terms.insert(terms.begin() + ptrdiff_t(i), term.args[1]);
    }
    for (size_t i = 0; i + 1 < terms.size(); ++i)
      best = add(block, root, Select, choice(block, root, terms[i], best));
    root.args = choice(block, root, terms.back(), best);
    root.op = Select;
  }

  /// A driver's own `fmax` may choose either zero.
  void spellOut(Instr& root, Block& block) {
    Instr *first = root.args[0], *second = root.args[1];
    Instr* chosen = add(block, root, Select, choice(block, root, first, second));
    root.args = {add(block, root, Ne, {second, second}), first, chosen};
    root.op = Select;
  }

  Kernel& kernel_;
  std::vector<bool> numbers_, variables_;  ///< By instruction and by memory: those that are never NaN.
};

}  // namespace

void simplifyExtremes(Kernel& kernel) {
  removeUnused(kernel);
  Simplifier(kernel).run();
}

}  // namespace xir
