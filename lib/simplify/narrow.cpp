#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "rewrite.h"
#include "xir/ir/typing.h"
#include "xir/simplify/simplify.h"

namespace xir {
namespace {

template <class Narrow, class Wide>
Narrow narrowItem(Wide item, const Value& value, std::string_view fileName) {
  const auto narrowed = static_cast<Narrow>(item);
  if (std::is_integral_v<Wide> ? narrowed != item : std::isinf(narrowed) && !std::isinf(item))
    throw Error(fmt::format("{}:{}:{}: error: %{} holds {}, which does not fit {} as narrowing asks",
                            fileName, value.position.line, value.position.column, value.name, item,
                            nameOf(value.type.scalar)));
  return narrowed;
}

template <class Narrow, class Wide>
void narrowItems(Value& constant, std::string_view fileName) {
  const Array narrowed(Type{constant.type.scalar, constant.items.type().shape});
  auto out = narrowed.items<Narrow>().begin();
  for (Wide item : constant.items.items<Wide>()) *out++ = narrowItem<Narrow>(item, constant, fileName);
  constant.items = narrowed;
}

void checkEnds(const Value& iota, std::string_view fileName) {
  const int64_t count = iota.type.count();
  if (count == 0) return;
  for (int64_t index : {int64_t{0}, count - 1})
    narrowItem<int32_t>(iotaItem(iota.numbers[0], iota.numbers[1], index).value_or(0), iota, fileName);
}

}  // namespace

Program narrow(Program program, bool floatsToF32, bool intsToI32, std::string_view fileName) {
  if (!floatsToF32 && !intsToI32) return program;
  for (Value& value : program.values) {
    if (floatsToF32 && value.type.scalar == Scalar::F64) {
      value.type.scalar = Scalar::F32;
      if (value.op == Op::Const) narrowItems<float, double>(value, fileName);
    } else if (intsToI32 && value.type.scalar == Scalar::I64) {
      value.type.scalar = Scalar::I32;
      if (value.op == Op::Const) narrowItems<int32_t, int64_t>(value, fileName);
      if (value.op == Op::Iota) checkEnds(value, fileName);
    }
  }
  simplify::rewriteBodies(
      program, [&](Program body) { return narrow(std::move(body), floatsToF32, intsToI32, fileName); });
  return program;
}

}  // namespace xir
