#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "rewrite.h"
#include "xir/simplify/simplify.h"

namespace xir {
namespace {

std::string unusedName(const Program& program, std::string name) {
  std::unordered_set<std::string_view> taken;
  for (const Value& value : program.values) taken.insert(value.name);
  while (taken.contains(name)) name += '_';
  return name;
}

/// Makes the const `id` a reshape of a new const, so that it is no longer a literal.
void hideBehindView(Program& program, ValueId id) {
  Value constant = program.values[id];
  constant.name = unusedName(program, constant.name + "_items");
  std::vector<ValueId> newIds(program.values.size());
  std::iota(newIds.begin(), newIds.end(), 1);
  for (Value& value : program.values) simplify::renumberUses(value, newIds);
  Value& view = program.values[id];
  view.op = Op::Reshape;
  view.operands = {0};
  view.items = {};
  std::vector<Value> values = std::move(program.values);
  values.insert(values.begin(), std::move(constant));
  simplify::replaceValues(program, std::move(values), newIds);
}

}  // namespace

Program freeze(Program program, int input, Array items) {
  const ValueId id = program.inputs.at(input);
  Value& value = program.values[id];
  if (items.type() != value.type)
    throw Error(fmt::format("%{} is {}, but was given {}", value.name, value.type.str(), items.type().str()));
  value = simplify::constantFor(value, std::move(items));
  program.inputs.erase(program.inputs.begin() + input);
  if (const auto limit = simplify::findPositionLimits(program)[id];
      limit && !simplify::areWithin(value.items, *limit))
    hideBehindView(program, id);
  return program;
}

}  // namespace xir
