// A CPU has few vector registers, and its compiler takes more of them than a kernel needs where it writes a
// loop out, or calls a function.
#include <algorithm>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;

/// Written out, a loop would start the loads of all its trips before it turned any. One round a register tile
/// would keep the finished tiles in registers.
void keepRolled(Instr& loop) {
  const auto crowds = [](const Instr* instr) { return instr->width > 1 || instr->unroll == 1; };
  if (loop.unroll == 0 && std::ranges::any_of(loop.body, crowds)) loop.unroll = 1;
}

/// Has `report` read its mask from memory, after the rest of `block` so far, and gives that load. The
/// comparisons behind the mask could otherwise sink to the report, and keep all their operands live.
Instr* pinMask(Kernel& kernel, Instr& report, Block& block) {
  Memory* failed = kernel.declare({.space = Memory::Space::Private, .type = Scalar::Bool, .name = "failed"});
  block.push_back(kernel.create(
      {.kind = Kind::Store, .type = Scalar::Bool, .args = {report.mask}, .memory = failed, .pinned = true}));
  return report.mask =
             kernel.create({.kind = Kind::Load, .type = Scalar::Bool, .memory = failed, .varying = true});
}

/// A call loses every vector register, so reports wait until few values are live: for the end of the block,
/// or for a statement that may leave it, nests another or asks about failures.
void deferReports(Kernel& kernel, Block& block) {
  Block result, waiting;
  const auto flush = [&] {
    result.insert(result.end(), waiting.begin(), waiting.end());
    waiting.clear();
  };
  for (Instr* instr : block) {
    if (instr->kind == Kind::Settled || instr->kind >= Kind::Loop) flush();
    const bool waits = instr->kind == Kind::Report && instr->mask->varying;
    if (waits) waiting.push_back(pinMask(kernel, *instr, result));
    (waits ? waiting : result).push_back(instr);
  }
  flush();
  block = std::move(result);
}

void relieve(Kernel& kernel, Block& block) {
  for (Instr* instr : block) {
    if (instr->kind == Kind::Loop) keepRolled(*instr);
    relieve(kernel, instr->body);
  }
  deferReports(kernel, block);
}

}  // namespace

void relieveRegisters(Kernel& kernel) {
  if (kernel.lanes == 1) return;
  relieve(kernel, kernel.body);
  removeUnused(kernel);
}

}  // namespace xir
