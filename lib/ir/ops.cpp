#include "xir/ir/ops.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace xir {
namespace {

using F = Field;

// clang-format off
constexpr auto kOps = std::to_array<OpInfo>({
    {"input",     0,         {F::Scalar, F::Shape}},
    {"const",     0,         {F::Scalar, F::Shape, F::Items}},
    {"iota",      0,         {F::Scalar, F::Shape, F::Range}},
    {"map",       kVariadic, {F::Function, F::Operands}},
    {"select",    3,         {F::Operands}},
    {"cast",      1,         {F::Scalar, F::Operands}},
    {"reduce",    1,         {F::Function, F::Axis, F::Operands}, DefaultAxis::All},
    {"matmul",    2,         {F::Operands}},
    {"take",      1,         {F::Count, F::Axis, F::Operands},    DefaultAxis::First},
    {"drop",      1,         {F::Count, F::Axis, F::Operands},    DefaultAxis::First},
    {"ravel",     1,         {F::Operands}},
    {"reshape",   1,         {F::Shape, F::Operands}},
    {"table",     2,         {F::Function, F::Operands}},
    {"transpose", 1,         {F::Permutation, F::Operands}},
    {"rotate",    1,         {F::Axis, F::Amounts, F::Operands},  DefaultAxis::First},
    {"lookup",    2,         {F::Axis, F::Operands},              DefaultAxis::First},
    {"concat",    2,         {F::Axis, F::Operands},              DefaultAxis::First},
    {"topk",      1,         {F::Count, F::Axis, F::Operands},    DefaultAxis::Last},
    {"guard",     1,         {F::Operands, F::Message}},
    {"region",    kVariadic, {F::Mode, F::Operands, F::Body}},
    {"kernel",    kVariadic, {}},
    {"result",    1,         {}},
});

constexpr auto kFunctions = std::to_array<FnInfo>({
    // name  operands  domain     givesBool  reduces
    {"add",   2, Domain::Numbers,  false,    true},
    {"sub",   2, Domain::Numbers},
    {"mul",   2, Domain::Numbers,  false,    true},
    {"min",   2, Domain::Numbers,  false,    true},
    {"max",   2, Domain::Numbers,  false,    true},
    {"neg",   1, Domain::Numbers},
    {"abs",   1, Domain::Numbers},
    {"div",   2, Domain::Floats},
    {"pow",   2, Domain::Floats},
    {"exp",   1, Domain::Floats},
    {"log",   1, Domain::Floats},
    {"sin",   1, Domain::Floats},
    {"cos",   1, Domain::Floats},
    {"sqrt",  1, Domain::Floats},
    {"idiv",  2, Domain::Integers},
    {"mod",   2, Domain::Integers},
    {"eq",    2, Domain::Any,      true},
    {"ne",    2, Domain::Any,      true},
    {"lt",    2, Domain::Numbers,  true},
    {"le",    2, Domain::Numbers,  true},
    {"gt",    2, Domain::Numbers,  true},
    {"ge",    2, Domain::Numbers,  true},
    {"and",   2, Domain::Bools,    true},
    {"or",    2, Domain::Bools,    true},
    {"not",   1, Domain::Bools,    true},
    {"left",  2, Domain::Any},
    {"right", 2, Domain::Any},
});
// clang-format on

constexpr auto kRegionModes = std::to_array<std::string_view>({"once", "each", "repeat", "repeat-dynamic"});

static_assert(kOps.size() == static_cast<size_t>(Op::Result) + 1);
static_assert(kFunctions.size() == static_cast<size_t>(Fn::Right) + 1);
static_assert(kRegionModes.size() == static_cast<size_t>(RegionMode::RepeatDynamic) + 1);

}  // namespace

std::span<const OpInfo> allOps() { return kOps; }
std::span<const FnInfo> allFunctions() { return kFunctions; }
std::span<const std::string_view> allRegionModes() { return kRegionModes; }

bool hasField(Op op, Field field) { return std::ranges::count(infoOf(op).fields, field) > 0; }

bool contains(Domain domain, Scalar scalar) {
  switch (domain) {
    case Domain::Numbers: return scalar != Scalar::Bool;
    case Domain::Floats: return isFloat(scalar);
    case Domain::Integers: return isInteger(scalar);
    case Domain::Bools: return scalar == Scalar::Bool;
    case Domain::Any: break;
  }
  return true;
}

std::string titleOf(const Value& value) {
  if (hasField(value.op, Field::Function)) return fmt::format("{} {}", nameOf(value.op), nameOf(value.fn));
  if (hasField(value.op, Field::Mode)) return fmt::format("{} {}", nameOf(value.op), nameOf(value.mode));
  return std::string(nameOf(value.op));
}

int defaultAxisOf(const Program& program, const Value& value) {
  const DefaultAxis axis = infoOf(value.op).axis;
  if (axis == DefaultAxis::Last && !value.operands.empty())
    return std::max(0, static_cast<int>(program.values[value.operands[0]].type.shape.size()) - 1);
  return axis == DefaultAxis::All ? kAllAxes : 0;
}

int shapeOnlyOperand(const Value& value) {
  if (value.op != Op::Table) return -1;
  return value.fn == Fn::Left ? 1 : value.fn == Fn::Right ? 0 : -1;
}

bool movesItems(const Value& value) {
  constexpr std::array kMoves = {Op::Take,      Op::Drop,   Op::Ravel,  Op::Reshape,
                                 Op::Transpose, Op::Rotate, Op::Lookup, Op::Concat};
  return std::ranges::count(kMoves, value.op) > 0 || shapeOnlyOperand(value) >= 0;
}

bool hasCheck(const Value& value) {
  switch (value.op) {
    case Op::Map:
    case Op::Table: return value.fn == Fn::Idiv || value.fn == Fn::Mod;
    case Op::Region: return value.mode == RegionMode::RepeatDynamic;
    default: return value.op == Op::Lookup || value.op == Op::Guard;
  }
}

bool holdsCheck(const Value& value) {
  return hasCheck(value) || (value.body && std::ranges::any_of(value.body->values, holdsCheck));
}

FailureText failureText(const Program& program, const Value& value) {
  if (!hasCheck(value)) throw std::logic_error(fmt::format("%{} has no run-time check", value.name));
  const auto worded = [&](std::string_view usual) {
    return value.message.empty() ? fmt::format("%{}: {}: {}", value.name, titleOf(value), usual)
                                 : value.message;
  };
  switch (value.op) {
    case Op::Guard: return {value.message};
    case Op::Lookup:
      return {worded("index "),
              fmt::format(" is outside 1..{}", program.values[value.operands[1]].type.shape[value.axis])};
    case Op::Region: return {worded("needs a nonnegative count, not "), ""};
    default: return {worded("division by zero")};
  }
}

}  // namespace xir
