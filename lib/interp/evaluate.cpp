#include "evaluate.h"

#include <algorithm>
#include <cstring>

#include "arithmetic.h"
#include "xir/ir/ops.h"

namespace xir::interp {
namespace {

void runCheck(const Program& program, const Value& value, Operands operands) {
  if (value.op == Op::Guard) {
    if (std::ranges::count(operands[0]->items<uint8_t>(), 1) > 0) failCheck(program, value);
  } else if (value.op == Op::Lookup) {
    const int64_t length = operands[1]->type().shape[value.axis];
    const Array positions = convert(*operands[0], Scalar::I64);
    for (int64_t position : positions.items<int64_t>())
      if (position < 1 || position > length) failCheck(program, value, position);
  } else if (value.type.count() > 0) {
    const Array divisors = convert(*operands[1], Scalar::I64);
    if (std::ranges::count(divisors.items<int64_t>(), 0) > 0) failCheck(program, value);
  }
}

void computeIota(const Value& value, const Array& result) {
  withType(result.type().scalar, [&]<class T>(T) {
    int64_t next = value.numbers[0];
    for (T& item : result.items<T>()) {
      item = static_cast<T>(next);
      next = kAdd(next, value.numbers[1]);
    }
  });
}

Array reshape(const Value& value, const Array& source) {
  if (source.type().count() == value.type.count()) return source.reshaped(value.type.shape);
  Array result(Type{source.type().scalar, value.type.shape});
  const std::span<std::byte> from = source.bytes(), to = result.bytes();
  size_t done = std::min(from.size(), to.size());
  std::copy_n(from.data(), done, to.data());
  for (; done < to.size(); done *= 2) std::copy_n(to.data(), std::min(done, to.size() - done), &to[done]);
  return result;
}

}  // namespace

Array evaluate(const Program& program, const Value& value, Operands operands, Scalar scalar, Order order) {
  if (hasCheck(value)) runCheck(program, value, operands);
  switch (value.op) {
    case Op::Const: return reshape(value, convert(value.items, scalar));
    case Op::Ravel:
    case Op::Reshape: return reshape(value, *operands[0]);
    case Op::Cast: return convert(*operands[0], scalar);
    case Op::Guard: return *operands[0];
    default: break;
  }
  Array result(Type{scalar, value.type.shape});
  if (value.type.count() == 0) return result;
  if (value.op == Op::Iota)
    computeIota(value, result);
  else if (value.op == Op::Reduce)
    computeReduce(value, *operands[0], result, order);
  else if (value.op == Op::Matmul)
    computeMatmul(*operands[0], *operands[1], result, order);
  else if (value.op == Op::Topk)
    computeTopk(value, *operands[0], result);
  else if (movesItems(value))
    computeMovement(value, operands, result);
  else
    computeItemwise(value, operands, result, order);
  return result;
}

void failCheck(const Program& program, const Value& value, int64_t offender) {
  const FailureText text = failureText(program, value);
  throw Error(text.afterValue ? text.message + std::to_string(offender) + *text.afterValue : text.message);
}

Array convert(const Array& array, Scalar scalar) {
  if (array.type().scalar == scalar) return array;
  Array result(Type{scalar, array.type().shape});
  withType(array.type().scalar, [&]<class From>(From) {
    withType(scalar, [&]<class To>(To) {
      std::ranges::transform(array.items<From>(), result.items<To>().begin(),
                             [](From item) { return castItem<To>(item); });
    });
  });
  return result;
}

Array zeros(const Type& type) {
  Array result(type);
  std::ranges::fill(result.bytes(), std::byte{});
  return result;
}

int64_t singleInteger(const Array& array) {
  return withType(array.type().scalar, [&]<class T>(T) { return static_cast<int64_t>(array.items<T>()[0]); });
}

Array itemsOf(const Array& array, int64_t first, const Shape& shape) {
  Array items(Type{array.type().scalar, shape});
  std::memcpy(items.bytes().data(), &array.bytes()[first * bytesOf(array.type().scalar)],
              items.bytes().size());
  return items;
}

void setItems(const Array& array, int64_t first, const Array& items) {
  std::ranges::copy(items.bytes(), &array.bytes()[first * bytesOf(array.type().scalar)]);
}

Lines linesOf(const Shape& shape, int axis) {
  if (shape.empty()) return {};
  const std::span<const int64_t> lengths = shape;
  return {xirrt::countOf(lengths.first(axis)), shape[axis], xirrt::countOf(lengths.subspan(axis + 1))};
}

}  // namespace xir::interp
