// `min` and `max` ignore a NaN in either operand, which takes x86 three instructions. Where one operand is
// never NaN, a comparison and a choice do the same, and drivers make one instruction of the two.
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

  void run(Block& block) {
    Block result;
    for (Instr* instr : block) {
      run(instr->body);
      if (isExtreme(*instr) && numbers_[instr->id]) rewrite(*instr, result);
      result.push_back(instr);
    }
    block = std::move(result);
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

  /// Makes `root` a choice, after adding to `block` what that needs.
  void rewrite(Instr& root, Block& block) {
    const bool leads = isNumber(root.args[0]);
    Instr* best = root.args[leads ? 0 : 1];
    std::vector<Instr*> terms = {root.args[leads ? 1 : 0]};
    for (size_t i = 0; i < terms.size() && terms.size() < kLongestChain;) {
      const Instr& term = *terms[i];
      if (!isExtreme(term) || term.op != root.op || term.uses > 1 || term.guard != root.guard) {
        ++i;
        continue;
      }
      terms[i] = term.args[0];
      terms.push_back(term.args[1]);
    }
    const Operator beats = root.op == Max ? Gt : Lt;
    const auto add = [&](Operator op, Scalar type, std::vector<Instr*> args) {
      const bool varying = std::ranges::any_of(args, &Instr::varying);
      return block.emplace_back(kernel_.create({.kind = Kind::Apply,
                                                .op = op,
                                                .type = type,
                                                .args = std::move(args),
                                                .guard = root.guard,
                                                .varying = varying}));
    };
    for (size_t i = 0; i + 1 < terms.size(); ++i)
      best = add(Select, root.type, {add(beats, Scalar::Bool, {terms[i], best}), terms[i], best});
    root.args = {add(beats, Scalar::Bool, {terms.back(), best}), terms.back(), best};
    root.op = Select;
  }

  Kernel& kernel_;
  std::vector<bool> numbers_, variables_;  ///< By instruction and by memory: those that are never NaN.
};

}  // namespace

void simplifyExtremes(Kernel& kernel) {
  removeUnused(kernel);
  Simplifier(kernel).run(kernel.body);
}

}  // namespace xir
