#include "rewrite.h"

#include <algorithm>

#include "xir/ir/typing.h"

namespace xir::simplify {

void rewriteBodies(Program& program, const std::function<Program(Program)>& pass) {
  for (Value& value : program.values)
    if (value.body) value.body = std::make_shared<const Program>(pass(*value.body));
}

void renumberUses(Value& value, std::span<const ValueId> newIds) {
  for (ValueId& id : value.operands) id = newIds[id];
  for (ValueId& id : value.predicates) id = newIds[id];
}

void replaceValues(Program& program, std::vector<Value> values, std::span<const ValueId> newIds) {
  program.values = std::move(values);
  for (ValueId& id : program.inputs) id = newIds[id];
  for (ValueId& id : program.outputs) id = newIds[id];
}

Value constantFor(const Value& value, Array items) {
  if (items.type().count() == 1) items = items.reshaped({});
  return {.name = value.name,
          .position = value.position,
          .type = value.type,
          .op = Op::Const,
          .items = std::move(items)};
}

bool areWithin(const Array& positions, int64_t length) {
  if (positions.type().count() == 0) return true;
  const auto [least, greatest] = integerBounds(positions);
  return least >= 1 && greatest <= length;
}

std::vector<std::optional<int64_t>> findPositionLimits(const Program& program) {
  std::vector<std::optional<int64_t>> limits(program.values.size());
  for (const Value& value : program.values) {
    if (value.op != Op::Lookup) continue;
    const int64_t length = program.values[value.operands[1]].type.shape[value.axis];
    std::optional<int64_t>& limit = limits[value.operands[0]];
    limit = std::min(limit.value_or(length), length);
  }
  return limits;
}

}  // namespace xir::simplify
