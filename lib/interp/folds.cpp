// The operations that combine items along an axis, and the orders in which they do so.
#include <algorithm>
#include <functional>
#include <vector>

#include "arithmetic.h"
#include "evaluate.h"
#include "xirrt/host_memory.h"

namespace xir::interp {
namespace {

/// A tile of results stays in the first-level cache while every term is added to it.
constexpr int64_t kTileRows = 8, kTileColumns = 128;

/// Folds many lines side by side with the function `F`, in one order. The terms come from a `take(k,
/// partials)` that combines term k of every line into that line's partial result.
template <class T, class F>
class Folder {
 public:
  /// `identity` changes no term: for a sum, that is -0.0.
  Folder(Order order, F f, T identity) : order_(order), f_(f), identity_(identity) {}

  /// The results last until the next call.
  template <class Take>
  const T* fold(int64_t lines, int64_t terms, Take take) {
    totals_.assign(lines, identity_);
    if (order_ == Order::Any || order_ == Order::Reference) {
      for (int64_t k = terms - 1; k >= 0; --k) take(k, totals_.data());
    } else {
      const int64_t block = order_ == Order::Blocked ? xirrt::kBlockTerms : terms;
      for (int64_t first = 0; first < terms; first += block)
        addFourLanes(first, std::min(block, terms - first), take);
    }
    return totals_.data();
  }

 private:
  template <class Take>
  void addFourLanes(int64_t first, int64_t terms, Take take) {
    const int64_t lines = std::ssize(totals_);
    lanes_.assign(4 * lines, identity_ == 0 ? T{0} : identity_);
    const auto lane = [&](int64_t p) { return &lanes_[p % 4 * lines]; };
    for (int64_t p = 0; p < terms; ++p) take(first + p, lane(p));
    const T *a = lane(terms), *b = lane(terms + 1), *c = lane(terms + 2), *d = lane(terms + 3);
    for (int64_t i = 0; i < lines; ++i) totals_[i] = f_(totals_[i], f_(f_(a[i], b[i]), f_(c[i], d[i])));
  }

  Order order_;
  F f_;
  T identity_;
  std::vector<T> totals_, lanes_;
};

template <class Partial, class T, class F>
std::vector<Partial> foldLines(const T* items, Lines lines, Order order, F f, Partial identity) {
  xirrt::requireHostMemory(lines.outer * lines.inner * int64_t{sizeof(Partial)});
  std::vector<Partial> result(lines.outer * lines.inner);
  Folder folder(order, f, identity);
  for (int64_t block = 0; block < lines.outer; ++block) {
    for (int64_t left = 0; left < lines.inner; left += kTileRows * kTileColumns) {
      const int64_t width = std::min(kTileRows * kTileColumns, lines.inner - left);
      const Partial* folded = folder.fold(width, lines.length, [&](int64_t k, Partial* partials) {
        const T* terms = items + (block * lines.length + k) * lines.inner + left;
        for (int64_t i = 0; i < width; ++i) partials[i] = f(Partial(terms[i]), partials[i]);
      });
      std::copy_n(folded, width, &result[block * lines.inner + left]);
    }
  }
  return result;
}

template <class Partial, class T, class F>
void reduce(int axis, const Array& source, std::span<T> out, Order order, F f, Partial identity) {
  const bool overRavel = axis == kAllAxes && (order == Order::FourLane || order == Order::Blocked);
  const Shape shape = overRavel ? Shape{source.type().count()} : source.type().shape;
  auto folded = foldLines(source.items<T>().data(), linesOf(shape, std::max(axis, 0)), order, f, identity);
  if (axis == kAllAxes)
    for (int next = 1; next < std::ssize(shape); ++next)
      folded = foldLines(folded.data(), {1, shape[next], linesOf(shape, next).inner}, order, f, identity);
  std::ranges::copy(folded, out.begin());
}

template <class Sum, class T>
void matmul(const T* a, const T* b, T* out, int64_t rows, int64_t terms, int64_t columns, Order order) {
  Folder folder(order, kAdd, Sum(-0.0));
  for (int64_t left = 0; left < columns; left += kTileColumns) {
    const int64_t width = std::min(kTileColumns, columns - left);
    for (int64_t top = 0; top < rows; top += kTileRows) {
      const int64_t height = std::min(kTileRows, rows - top);
      const Sum* tile = folder.fold(height * width, terms, [=](int64_t k, Sum* sums) {
        const T* factors = b + k * columns + left;
        for (int64_t i = 0; i < height; ++i, sums += width) {
          const Sum factor = a[(top + i) * terms + k];
          for (int64_t j = 0; j < width; ++j) sums[j] = kAdd(kMul(factor, Sum(factors[j])), sums[j]);
        }
      });
      for (int64_t i = 0; i < height; ++i)
        std::copy_n(tile + i * width, width, out + (top + i) * columns + left);
    }
  }
}

/// Calls `f` with a zero of the type in which items of `T` are summed.
template <class T, class F>
void withSumOf(Order order, F f) {
  if constexpr (std::is_same_v<T, float>)
    if (order == Order::Any) return f(double{});
  f(T{});
}

template <class T>
void topk(const T* items, Lines lines, int64_t n, uint8_t* out) {
  const auto [outer, length, inner] = lines;
  if (outer * inner == 0) return;
  xirrt::requireHostMemory(length * int64_t{sizeof(T)});
  std::vector<T> distinct;
  distinct.reserve(length);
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

void computeReduce(const Value& value, const Array& source, const Array& result, Order order) {
  withNumbers(source, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const auto with = [&](auto f, auto identity) {
      reduce(value.axis, source, result.items<T>(), order, f, identity);
    };
    switch (value.fn) {
      case Fn::Add: return withSumOf<T>(order, [&]<class Sum>(Sum) { with(kAdd, Sum(-0.0)); });
      case Fn::Mul: return with(kMul, T{1});
      case Fn::Min: return with(kMin, Limits::has_quiet_NaN ? Limits::quiet_NaN() : Limits::max());
      default: return with(kMax, Limits::has_quiet_NaN ? Limits::quiet_NaN() : Limits::min());
    }
  });
}

void computeMatmul(const Array& a, const Array& b, const Array& result, Order order) {
  const int64_t terms = b.type().shape[0];
  withNumbers(a, [&]<class T>(T) {
    withSumOf<T>(order, [&]<class Sum>(Sum) {
      matmul<Sum>(a.items<T>().data(), b.items<T>().data(), result.items<T>().data(),
                  a.type().count() / terms, terms, b.type().count() / terms, order);
    });
  });
}

void computeTopk(const Value& value, const Array& source, const Array& result) {
  withNumbers(source, [&]<class T>(T) {
    topk(source.items<T>().data(), linesOf(source.type().shape, value.axis), value.numbers[0],
         result.items<uint8_t>().data());
  });
}

}  // namespace xir::interp
