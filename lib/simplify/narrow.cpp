#include <fmt/core.h>

#include <utility>

#include "rewrite.h"
#include "xir/ir/handwritten.h"
#include "xir/ir/typing.h"
#include "xir/simplify/simplify.h"
#include "xirrt/convert.h"

namespace xir {
namespace {

void narrowValue(Value& value, Scalar scalar, std::string_view fileName) {
  value.type.scalar = scalar;
  if (!value.operands.empty()) return;
  const std::string place = fmt::format("{}:{}:{}: error: cannot narrow %{}", fileName, value.position.line,
                                        value.position.column, value.name);
  if (value.op == Op::Const) value.items = xirrt::convertItems(value.items, scalar, place);
  if (value.op != Op::Iota) return;
  try {
    inferType({}, value);
  } catch (const TypeError& error) {
    throw Error(fmt::format("{}: {}", place, error.what()));
  }
}

}  // namespace

Program narrow(Program program, bool floatsToF32, bool intsToI32, std::string_view fileName) {
  if (!floatsToF32 && !intsToI32) return program;
  const auto narrowed = [&](Scalar scalar) {
    if (floatsToF32 && scalar == Scalar::F64) return Scalar::F32;
    return intsToI32 && scalar == Scalar::I64 ? Scalar::I32 : scalar;
  };
  for (Value& value : program.values) {
    if (const Scalar scalar = narrowed(value.type.scalar); scalar != value.type.scalar)
      narrowValue(value, scalar, fileName);
    if (!value.kernel) continue;
    Handwritten kernel = *value.kernel;
    for (Handwritten::Parameter& parameter : kernel.parameters)
      parameter.type.scalar = narrowed(parameter.type.scalar);
    value.kernel = std::make_shared<const Handwritten>(std::move(kernel));
  }
  simplify::rewriteBodies(
      program, [&](Program body) { return narrow(std::move(body), floatsToF32, intsToI32, fileName); });
  return program;
}

}  // namespace xir
