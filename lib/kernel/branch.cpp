// Turns guards into branches, so that a predicated operation that is off is not computed.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;

/// Less work than this is quicker to do than to jump over.
constexpr int kWorthSkipping = 8;

bool needsAllLanes(const Instr& instr) {
  return instr.isCollective() ||
         std::ranges::any_of(instr.body, [](const Instr* inner) { return needsAllLanes(*inner); });
}

class Brancher {
 public:
  explicit Brancher(Kernel& kernel) : kernel_(kernel) {}

  /// `holds` is the guard that the block already runs under.
  void run(Block& block, const Instr* holds) {
    Block result, run;
    std::unordered_set<const Instr*> inRun;
    const auto close = [&] {
      appendRun(run, result);
      run.clear();
      inRun.clear();
    };
    for (Instr* instr : block) {
      if (instr->guard == holds || (instr->guard && instr->guard->varying && needsAllLanes(*instr)))
        instr->guard = nullptr;
      this->run(instr->body, instr->guard ? instr->guard : holds);
      if (!run.empty() && instr->guard != run[0]->guard) {
        // What the run does not feed can go ahead of it.
        bool stays = instr->hasEffect() || instr->guard ||
                     (instr->memory && instr->memory->space != Memory::Space::Global);
        kernel_.forEachOperand(*instr, [&](const Instr* operand) { stays |= inRun.contains(operand); });
        if (stays) close();
      }
      if (instr->guard) inRun.insert(instr);
      (instr->guard ? run : result).push_back(instr);
    }
    close();
    block = std::move(result);
  }

 private:
  void appendRun(const Block& run, Block& result) {
    int cost = 0;
    for (const Instr* instr : run) cost += instr->kind == Kind::Loop ? kWorthSkipping : costOf(instr->op);
    if (cost < kWorthSkipping) {
      result.insert(result.end(), run.begin(), run.end());
      return;
    }
    Instr* condition = run[0]->guard;
    if (condition->varying) {
      condition = kernel_.create(
          {.kind = Kind::Any, .type = Scalar::Bool, .args = {condition}, .varying = !kernel_.simd});
      result.push_back(condition);
    }
    std::unordered_map<const Instr*, int> usesInside;
    forEachInstr(run, [&](Instr& instr) {
      kernel_.forEachOperand(instr, [&](const Instr* operand) { ++usesInside[operand]; });
    });
    for (Instr* instr : run) instr->escapes = !instr->hasEffect() && usesInside[instr] < instr->uses;
    result.push_back(kernel_.create({.kind = Kind::If, .args = {condition}, .body = run}));
  }

  Kernel& kernel_;
};

}  // namespace

void branchOnGuards(Kernel& kernel) {
  removeUnused(kernel);
  Brancher(kernel).run(kernel.body, nullptr);
  for (Instr& instr : kernel.instrs) instr.guard = nullptr;
  removeUnused(kernel);
}

}  // namespace xir
