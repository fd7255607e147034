// The operations that combine items along an axis. Folds run from the right: t1 + (t2 + (… + tn)).
#include <algorithm>
#include <functional>
#include <vector>

#include "arithmetic.h"
#include "evaluate.h"

namespace xir::interp {
namespace {

/// The type in which items of `T` are summed.
template <class T>
using Sum = std::conditional_t<std::is_same_v<T, float>, double, T>;

template <class Accumulator, class T, class F>
std::vector<Accumulator> foldLines(const T* items, Lines lines, F f) {
  const auto [outer, length, inner] = lines;
  std::vector<Accumulator> result(outer * inner);
  for (int64_t block = 0; block < outer; ++block, items += length * inner) {
    Accumulator* folded = &result[block * inner];
    std::copy_n(items + (length - 1) * inner, inner, folded);
    for (int64_t k = length - 2; k >= 0; --k)
      for (int64_t i = 0; i < inner; ++i) folded[i] = f(Accumulator(items[k * inner + i]), folded[i]);
  }
  return result;
}

template <class Accumulator, class T, class F>
void reduce(const Value& value, const Array& source, std::span<T> out, F f) {
  const Shape& shape = source.type().shape;
  auto folded = foldLines<Accumulator>(source.items<T>().data(), linesOf(shape, std::max(value.axis, 0)), f);
  if (value.axis == kAllAxes)
    for (int axis = 1; axis < std::ssize(shape); ++axis)
      folded = foldLines<Accumulator>(folded.data(), {1, shape[axis], linesOf(shape, axis).inner}, f);
  std::ranges::copy(folded, out.begin());
}

/// A tile of sums stays in the first-level cache while every term is added to it, last term first.
template <class T>
void matmul(const T* a, const T* b, T* out, int64_t rows, int64_t terms, int64_t columns) {
  constexpr int64_t kTileRows = 16, kTileColumns = 128;
  std::vector<Sum<T>> tile(std::min(rows, kTileRows) * kTileColumns);
  for (int64_t left = 0; left < columns; left += kTileColumns) {
    const int64_t width = std::min(kTileColumns, columns - left);
    for (int64_t top = 0; top < rows; top += kTileRows) {
      const int64_t height = std::min(kTileRows, rows - top);
      std::fill_n(tile.begin(), height * width, Sum<T>(-0.0));  // Unlike +0.0, it changes no term.
      for (int64_t k = terms - 1; k >= 0; --k) {
        const T* factors = b + k * columns + left;
        for (int64_t i = 0; i < height; ++i) {
          const Sum<T> factor = a[(top + i) * terms + k];
          Sum<T>* sums = &tile[i * width];
          for (int64_t j = 0; j < width; ++j) sums[j] = kAdd(kMul(factor, Sum<T>(factors[j])), sums[j]);
        }
      }
      for (int64_t i = 0; i < height; ++i)
        std::copy_n(&tile[i * width], width, out + (top + i) * columns + left);
    }
  }
}

template <class T>
void topk(const T* items, Lines lines, int64_t n, uint8_t* out) {
  const auto [outer, length, inner] = lines;
  std::vector<T> distinct;
  for (int64_t line = 0; line < outer * inner; ++line) {
    const int64_t first = lines.at(line, 0), end = first + length * inner;
    distinct.clear();
    for (int64_t at = first; at < end; at += inner)
      if (!std::isnan(items[at])) distinct.push_back(items[at]);
    std::sort(distinct.begin(), distinct.end(), std::greater<>());
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    const T threshold = distinct.empty() ? T{} : distinct[std::min<int64_t>(n, std::ssize(distinct)) - 1];
    for (int64_t at = first; at < end; at += inner) out[at] = items[at] >= threshold;
  }
}

/// `withType` for an operation that the checker has kept from bools.
template <class F>
void withNumbers(const Array& array, F f) {
  withType(array.type().scalar, [&]<class T>(T zero) {
    if constexpr (std::is_signed_v<T>) f(zero);
  });
}

}  // namespace

void computeReduce(const Value& value, const Array& source, const Array& result) {
  withNumbers(source, [&]<class T>(T) {
    const std::span<T> out = result.items<T>();
    switch (value.fn) {
      case Fn::Add: return reduce<Sum<T>>(value, source, out, kAdd);
      case Fn::Mul: return reduce<T>(value, source, out, kMul);
      case Fn::Min: return reduce<T>(value, source, out, kMin);
      default: return reduce<T>(value, source, out, kMax);
    }
  });
}

void computeMatmul(const Array& a, const Array& b, const Array& result) {
  const int64_t terms = b.type().shape[0];
  withNumbers(a, [&]<class T>(T) {
    matmul(a.items<T>().data(), b.items<T>().data(), result.items<T>().data(), a.type().count() / terms,
           terms, b.type().count() / terms);
  });
}

void computeTopk(const Value& value, const Array& source, const Array& result) {
  withNumbers(source, [&]<class T>(T) {
    topk(source.items<T>().data(), linesOf(source.type().shape, value.axis), value.numbers[0],
         result.items<uint8_t>().data());
  });
}

}  // namespace xir::interp
