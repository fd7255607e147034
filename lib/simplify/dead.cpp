#include <algorithm>

#include "rewrite.h"
#include "xir/ir/ops.h"
#include "xir/simplify/simplify.h"

namespace xir {
namespace {

/// Whether the mode gives the argument a meaning of its own: a state, the vector of an `each`, or a count.
bool isStructural(const Value& region, size_t argument) {
  return (argument == 0 && region.mode != RegionMode::Once) ||
         (argument + 1 == region.operands.size() && region.mode == RegionMode::RepeatDynamic);
}

void keepOnly(Program& program, const std::vector<bool>& live) {
  std::vector<Value> kept;
  std::vector<ValueId> newIds(live.size());
  kept.reserve(std::ranges::count(live, true));
  for (size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    newIds[id] = static_cast<ValueId>(kept.size());
    simplify::renumberUses(kept.emplace_back(std::move(program.values[id])), newIds);
  }
  std::erase_if(program.inputs, [&](ValueId id) { return !live[id]; });
  simplify::replaceValues(program, std::move(kept), newIds);
}

void pruneRegion(Value& region);

/// Marks what the outputs and checks need. A live region is pruned first, so its dropped arguments can die
/// too.
std::vector<bool> markLive(Program& program) {
  std::vector<bool> live(program.values.size());
  for (ValueId id : program.outputs) live[id] = true;
  for (size_t id = live.size(); id-- > 0;) {
    Value& value = program.values[id];
    if (!live[id] && !holdsCheck(value)) continue;
    live[id] = true;
    if (value.op == Op::Region) pruneRegion(value);
    if (value.kernel && value.body) value.body = std::make_shared<const Program>(eliminateDead(*value.body));
    for (ValueId used : value.operands) live[used] = true;
    for (ValueId used : value.predicates) live[used] = true;
  }
  return live;
}

void pruneRegion(Value& region) {
  Program body = *region.body;
  std::vector<bool> live = markLive(body);
  std::vector<ValueId> arguments;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (isStructural(region, i)) live[body.inputs[i]] = true;
    if (live[body.inputs[i]]) arguments.push_back(region.operands[i]);
  }
  keepOnly(body, live);
  region.operands = std::move(arguments);
  region.body = std::make_shared<const Program>(std::move(body));
}

}  // namespace

Program eliminateDead(Program program) {
  std::vector<bool> live = markLive(program);
  for (ValueId id : program.inputs) live[id] = true;
  keepOnly(program, live);
  return program;
}

}  // namespace xir
