// PoCL runs the lanes of a work-group in loops between barriers, and puts more barriers where a branch leads
// to one. To find that branch it walks back from the barrier, but stops at any block that holds a barrier and
// nothing else. If such a block ends in a lane's own condition, a barrier lands in an arm that few lanes
// take, and all then go the way of the last. Two barriers together are not taken for such a block.
//
// It also copies the code that follows such a branch, once for each way into it. Where the last thing inside
// is a lane's own branch, lanes then part for good. So the last thing is always a barrier.
#include <algorithm>
#include <array>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;

bool holds(const Block& block, Kind kind) {
  bool found = false;
  forEachInstr(block, [&](const Instr& instr) { found = found || instr.kind == kind; });
  return found;
}

bool branchesByLane(const Instr& instr) {
  return instr.mask ? instr.mask->varying : instr.kind == Kind::If && instr.args[0]->varying;
}

/// Only effects are sure to stay between a barrier and a branch, since drivers move values to their uses.
/// Those that synchronise a matrix unit have no code where it is emulated.
bool stays(const Instr* instr) {
  constexpr std::array kSilent = {Kind::Publish, Kind::Commit, Kind::Arrive, Kind::Stagger, Kind::Await};
  return instr->hasEffect() && std::ranges::find(kSilent, instr->kind) == kSilent.end();
}

bool endsInBarrier(const Block& block) {
  return (*std::ranges::find_if(block.rbegin(), block.rend(), stays))->kind == Kind::Barrier;
}

void pad(Kernel& kernel, Block& block, bool conditional) {
  if (!holds(block, Kind::Barrier)) return;
  Block padded;
  const auto addBarrier = [&] { padded.push_back(kernel.create({.kind = Kind::Barrier})); };
  const Instr* previous = nullptr;
  for (Instr* instr : block) {
    if (stays(instr)) {
      const bool skippable = instr->kind == Kind::If || holds(instr->body, Kind::Break);
      pad(kernel, instr->body, conditional || skippable);
      if (skippable && holds(instr->body, Kind::Barrier) && !endsInBarrier(instr->body))
        instr->body.push_back(kernel.create({.kind = Kind::Barrier}));
      const bool opens = !previous || previous->kind == Kind::Break;
      const bool alone = opens || previous->mask || !previous->body.empty();
      if (conditional && instr->kind == Kind::Barrier && alone) addBarrier();
      // PoCL's own barrier would stand alone here.
      if (conditional && opens && branchesByLane(*instr)) {
        addBarrier();
        addBarrier();
      }
      previous = instr;
    }
    padded.push_back(instr);
  }
  block = std::move(padded);
}

}  // namespace

void padBarriers(Kernel& kernel) { pad(kernel, kernel.body, false); }

}  // namespace xir
