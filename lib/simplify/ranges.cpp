#include <cmath>
#include <cstring>
#include <optional>

#include "rewrite.h"
#include "xir/ir/typing.h"
#include "xir/simplify/simplify.h"

namespace xir {
namespace {

/// The whole number from which an iota makes these very bits.
template <class T>
std::optional<int64_t> wholeNumber(T item) {
  if constexpr (std::is_floating_point_v<T>)
    if (item != std::trunc(item) || std::abs(item) >= 0x1p63 || (item == 0 && std::signbit(item)))
      return std::nullopt;
  return static_cast<int64_t>(item);
}

/// {first, step}, if there are such.
template <class T>
std::optional<std::vector<int64_t>> rangeOf(std::span<T> items) {
  const std::optional<int64_t> first = wholeNumber(items[0]), second = wholeNumber(items[1]);
  int64_t step = 0;
  if (!first || !second || __builtin_sub_overflow(*second, *first, &step)) return std::nullopt;
  for (int64_t i = 2; i < std::ssize(items); ++i)
    if (const auto expected = iotaItem(*first, step, i); !expected || wholeNumber(items[i]) != expected)
      return std::nullopt;
  return std::vector{*first, step};
}

bool isUniform(const Array& items) {
  const std::span<std::byte> bytes = items.bytes();
  const size_t width = bytesOf(items.type().scalar);
  return std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

void shorten(Value& constant) {
  const Scalar scalar = constant.type.scalar;
  if (isUniform(constant.items)) {
    const Array item(Type{scalar, {}});
    std::memcpy(item.bytes().data(), constant.items.bytes().data(), item.bytes().size());
    constant.items = item;
  } else if (scalar != Scalar::Bool) {
    auto range = withType(scalar, [&]<class T>(T) { return rangeOf(constant.items.items<T>()); });
    if (!range) return;
    constant.op = Op::Iota;
    constant.numbers = std::move(*range);
    constant.items = {};
  }
}

}  // namespace

Program findRanges(Program program) {
  simplify::rewriteBodies(program, findRanges);
  for (Value& value : program.values)
    if (value.op == Op::Const && value.items.type().count() > 1) shorten(value);
  return program;
}

}  // namespace xir
