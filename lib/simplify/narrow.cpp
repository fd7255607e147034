#include <fmt/core.h>

#include <utility>

#include "rewrite.h"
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
  for (Value& value : program.values) {
    if (floatsToF32 && value.type.scalar == Scalar::F64) narrowValue(value, Scalar::F32, fileName);
    if (intsToI32 && value.type.scalar == Scalar::I64) narrowValue(value, Scalar::I32, fileName);
  }
  simplify::rewriteBodies(
      program, [&](Program body) { return narrow(std::move(body), floatsToF32, intsToI32, fileName); });
  return program;
}

}  // namespace xir
