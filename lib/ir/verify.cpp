#include "xir/ir/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "xir/ir/ops.h"
#include "xir/ir/typing.h"

namespace xir {
namespace {

bool allBefore(std::span<const ValueId> ids, ValueId end) {
  return std::ranges::all_of(ids, [&](ValueId id) { return id >= 0 && id < end; });
}

bool holdsField(const Value& value, Field field) {
  switch (field) {
    case Field::Items:
      return value.items.type() == value.type || value.items.type() == Type{value.type.scalar, {}};
    case Field::Range: return value.numbers.size() == 2;
    case Field::Count: return value.numbers.size() == 1;
    case Field::Amounts: return !value.numbers.empty();
    case Field::Mode: return value.numbers.size() == (value.mode == RegionMode::Repeat ? 1 : 0);
    case Field::Body: return value.body != nullptr;
    default: return true;
  }
}

void verifyProgram(const Program& program, int depth);

void verifyValue(const Program& program, ValueId id, int depth) {
  const Value& value = program.values[id];
  const auto fail = [&](std::string_view fault) {
    throw std::logic_error(fmt::format("invalid program: %{}: {}", value.name, fault));
  };
  if (!isName(value.name)) fail("the name cannot be written in XIR");
  if (!allBefore(value.operands, id) || !allBefore(value.predicates, id))
    fail("a use precedes its definition");
  for (Field field : infoOf(value.op).fields)
    if (!holdsField(value, field)) fail("the members do not fit the operation");
  if ((value.op == Op::Kernel) != (value.kernel != nullptr)) fail("the members do not fit the operation");
  if (value.op == Op::Result) {
    const Value& last = program.values[id - 1];
    if (value.operands[0] != (last.op == Op::Result ? last.operands[0] : id - 1))
      fail("a result does not follow its kernel");
  }
  if (value.body) verifyProgram(*value.body, depth + 1);
  try {
    if (const Type type = inferType(program, value); type != value.type)
      fail(fmt::format("the type is {}, but should be {}", value.type.str(), type.str()));
  } catch (const TypeError& error) {
    fail(error.what());
  }
}

void verifyProgram(const Program& program, int depth) {
  const auto require = [](bool holds, std::string_view fault) {
    if (!holds) throw std::logic_error(fmt::format("invalid program: {}", fault));
  };
  require(depth <= kMaxNesting, "regions nest too deep");
  const auto size = static_cast<ValueId>(program.values.size());
  std::unordered_set<std::string_view> names(size);
  std::vector<ValueId> inputs;
  for (ValueId id = 0; id < size; ++id) {
    const Value& value = program.values[id];
    verifyValue(program, id, depth);
    if (!names.insert(value.name).second) require(false, fmt::format("%{} is defined twice", value.name));
    if (value.op == Op::Input) inputs.push_back(id);
  }
  require(inputs == program.inputs, "the list of inputs does not match the values");
  require(!program.outputs.empty() && allBefore(program.outputs, size), "an output is missing");
}

}  // namespace

bool isName(std::string_view name) {
  const auto isLetter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  return !name.empty() && isLetter(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return isLetter(c) || (c >= '0' && c <= '9'); });
}

void verify(const Program& program) { verifyProgram(program, 0); }

}  // namespace xir
