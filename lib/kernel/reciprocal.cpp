// A correctly rounded reciprocal is a rough one and a Newton step, unless the operand is extreme. A driver
// tests each operand and branches, which costs more than the arithmetic and keeps neighbours from
// overlapping. Here the step's own residual is the test, and several reciprocals share one branch.
#include <algorithm>
#include <unordered_set>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;
using enum Operator;

constexpr size_t kLargestBatch = 8;

bool isReciprocal(const Instr& instr) {
  return instr.kind == Kind::Apply && instr.op == Div && !instr.guard &&
         instr.args[0]->kind == Kind::Literal && instr.args[0]->number == Number::of(Scalar::F32, 1);
}

class Batcher {
 public:
  explicit Batcher(Kernel& kernel) : kernel_(kernel) {}

  void run(Block& block) {
    Block result, segment;
    for (Instr* instr : block) {
      run(instr->body);
      if (!instr->hasEffect()) {
        segment.push_back(instr);
        continue;
      }
      schedule(std::exchange(segment, {}), result);
      result.push_back(instr);
    }
    schedule(std::move(segment), result);
    block = std::move(result);
  }

 private:
  /// Holds back each reciprocal, and whatever needs it, until the batch is full.
  void schedule(Block pending, Block& result) {
    std::ranges::reverse(pending);
    while (!pending.empty()) {
      Block batch, held;
      std::unordered_set<const Instr*> waiting;
      for (; !pending.empty() && batch.size() < kLargestBatch && held.size() < 64 * kLargestBatch;
           pending.pop_back()) {
        Instr* instr = pending.back();
        bool waits = instr->guard && waiting.contains(instr->guard);
        kernel_.forEachOperand(*instr, [&](const Instr* operand) { waits |= waiting.contains(operand); });
        if (waits || isReciprocal(*instr)) waiting.insert(instr);
        (waits ? held : isReciprocal(*instr) ? batch : result).push_back(instr);
      }
      emit(batch, result);
      pending.insert(pending.end(), held.rbegin(), held.rend());
    }
  }

  void emit(const Block& batch, Block& result) {
    if (batch.size() < 2) {
      result.insert(result.end(), batch.begin(), batch.end());
      return;
    }
    const auto apply = [&](Operator op, std::vector<Instr*> args) {
      return result.emplace_back(kernel_.create({.kind = Kind::Apply,
                                                 .op = op,
                                                 .type = resultOf(op, Scalar::F32),
                                                 .args = std::move(args),
                                                 .varying = true}));
    };
    Instr* half = kernel_.create({.type = Scalar::F32, .number = Number::ofReal(Scalar::F32, 0.5)});
    Instr* allFit = nullptr;
    Block exact;
    for (Instr* division : batch) {
      Instr *one = division->args[0], *x = division->args[1];
      Instr* rough = apply(RoughReciprocal, {x});
      Instr* residual = apply(Fma, {apply(Neg, {x}), rough, one});
      Instr* fits = apply(Lt, {apply(Abs, {residual}), half});
      allFit = allFit ? apply(And, {allFit, fits}) : fits;
      Memory& variable = *kernel_.declare({.space = Memory::Space::Private, .name = "reciprocal"});
      Instr* refined = apply(Fma, {rough, residual, rough});
      result.push_back(kernel_.create({.kind = Kind::Store, .args = {refined}, .memory = &variable}));
      exact.push_back(kernel_.create(*division));
      exact.push_back(kernel_.create({.kind = Kind::Store, .args = {exact.back()}, .memory = &variable}));
      division->kind = Kind::Load;
      division->args.clear();
      division->memory = &variable;
    }
    Instr* unfit = apply(Not, {allFit});
    result.push_back(kernel_.create({.kind = Kind::If, .args = {unfit}, .body = std::move(exact)}));
    result.insert(result.end(), batch.begin(), batch.end());
  }

  Kernel& kernel_;
};

}  // namespace

void batchReciprocals(Kernel& kernel) {
  removeUnused(kernel);
  Batcher(kernel).run(kernel.body);
}

}  // namespace xir
