// The operations that only move items. Each writes its result in row order.
#include <algorithm>
#include <stdexcept>

#include "arithmetic.h"
#include "evaluate.h"

namespace xir::interp {
namespace {

/// An operand, from which whole steps along one axis are copied.
template <class T>
struct Source : Lines {
  Source(const Array& array, int axis)
      : Lines(linesOf(array.type().shape, axis)), items(array.items<T>().data()) {}

  T* copy(int64_t block, int64_t first, int64_t steps, T* out) const {
    return std::copy_n(items + (block * length + first) * inner, steps * inner, out);
  }

  const T* items;
};

template <class T>
void slice(const Value& value, const Source<T>& a, T* out) {
  const int64_t kept = value.type.shape[value.axis];
  const bool keepsFront = (value.op == Op::Take) == (value.numbers[0] >= 0);
  for (int64_t block = 0; block < a.outer; ++block)
    out = a.copy(block, keepsFront ? 0 : a.length - kept, kept, out);
}

template <class T>
void rotate(const Value& value, const Source<T>& a, T* out) {
  for (int64_t amount : value.numbers) {
    const int64_t first = kMod(amount, a.length);
    for (int64_t block = 0; block < a.outer; ++block)
      out = a.copy(block, 0, first, a.copy(block, first, a.length - first, out));
  }
}

template <class T>
void concat(const Source<T>& a, const Source<T>& b, T* out) {
  for (int64_t block = 0; block < a.outer; ++block)
    out = b.copy(block, 0, b.length, a.copy(block, 0, a.length, out));
}

template <class T>
void lookup(const Array& positions, const Source<T>& a, T* out) {
  for (int64_t block = 0; block < a.outer; ++block)
    for (int64_t position : positions.items<int64_t>()) out = a.copy(block, position - 1, 1, out);
}

template <class T>
void spread(Fn side, Operands operands, std::span<T> result) {
  const std::span<T> items = operands[side == Fn::Left ? 0 : 1]->items<T>();
  const size_t copies = result.size() / items.size();
  T* out = result.data();
  if (side == Fn::Left)
    for (T item : items) out = std::fill_n(out, copies, item);
  else
    for (size_t i = 0; i < copies; ++i) out = std::ranges::copy(items, out).out;
}

template <class T>
void transpose(const Value& value, const Array& a, std::span<T> result) {
  const Shape& shape = value.type.shape;
  const auto rank = static_cast<int>(shape.size());
  Shape strides(rank), index(rank);
  for (int axis = 0; axis < rank; ++axis) strides[value.numbers[axis]] = linesOf(a.type().shape, axis).inner;
  const std::span<T> items = a.items<T>();
  int64_t offset = 0;
  for (T& item : result) {
    item = items[offset];
    for (int axis = rank - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

void computeMovement(const Value& value, Operands operands, const Array& result) {
  withType(result.type().scalar, [&]<class T>(T) {
    const std::span<T> out = result.items<T>();
    const auto source = [&](int i) { return Source<T>(*operands[i], value.axis); };
    switch (value.op) {
      case Op::Take:
      case Op::Drop: return slice(value, source(0), out.data());
      case Op::Rotate: return rotate(value, source(0), out.data());
      case Op::Concat: return concat(source(0), source(1), out.data());
      case Op::Lookup: return lookup(convert(*operands[0], Scalar::I64), source(1), out.data());
      case Op::Table: return spread(value.fn, operands, out);
      case Op::Transpose: return transpose(value, *operands[0], out);
      default: throw std::logic_error("the operation does more than move items");
    }
  });
}

}  // namespace xir::interp
