// map, select, and table with a function.
#include <functional>
#include <optional>
#include <stdexcept>

#include "arithmetic.h"
#include "evaluate.h"
#include "xir/math/function.h"

namespace xir::interp {
namespace {

std::optional<math::Function> portableOf(Fn fn) {
  switch (fn) {
    case Fn::Exp: return math::Function::Exp;
    case Fn::Log: return math::Function::Log;
    case Fn::Sin: return math::Function::Sin;
    case Fn::Cos: return math::Function::Cos;
    case Fn::Pow: return math::Function::Pow;
    default: return std::nullopt;
  }
}

/// Calls `use` with the function object for `fn` on items of `T`.
template <class T, class Use>
void withFunction(Fn fn, Order order, Use use) {
  if (fn == Fn::Eq) return use(std::equal_to<T>());
  if (fn == Fn::Ne) return use(std::not_equal_to<T>());
  if constexpr (std::is_same_v<T, uint8_t>) {
    if (fn == Fn::And) return use(std::logical_and<T>());
    if (fn == Fn::Or) return use(std::logical_or<T>());
    if (fn == Fn::Not) return use(std::logical_not<T>());
  } else {
    switch (fn) {
      case Fn::Add: return use(kAdd);
      case Fn::Sub: return use(kSub);
      case Fn::Mul: return use(kMul);
      case Fn::Min: return use(kMin);
      case Fn::Max: return use(kMax);
      case Fn::Neg: return use(kNeg);
      case Fn::Abs: return use(kAbs);
      case Fn::Lt: return use(std::less<T>());
      case Fn::Le: return use(std::less_equal<T>());
      case Fn::Gt: return use(std::greater<T>());
      case Fn::Ge: return use(std::greater_equal<T>());
      default: break;
    }
    if constexpr (std::is_integral_v<T>) {
      if (fn == Fn::Idiv) return use(kIdiv);
      if (fn == Fn::Mod) return use(kMod);
    } else {
      if (fn == Fn::Div) return use(std::divides<T>());
      if (const std::optional<math::Function> portable = portableOf(fn); portable && isFixed(order)) {
        if (fn == Fn::Pow) return use([](T a, T b) { return compute(math::Function::Pow, a, b); });
        return use([=](T a) { return compute(*portable, a); });
      }
      if (fn == Fn::Pow) return use([](T a, T b) { return std::pow(a, b); });
      if (fn == Fn::Exp) return use([](T a) { return std::exp(a); });
      if (fn == Fn::Log) return use([](T a) { return std::log(a); });
      if (fn == Fn::Sin) return use([](T a) { return std::sin(a); });
      if (fn == Fn::Cos) return use([](T a) { return std::cos(a); });
      if (fn == Fn::Sqrt) return use([](T a) { return std::sqrt(a); });
    }
  }
  throw std::logic_error("the function does not take this type");
}

/// An operand's items, with a single value extended to every position.
template <class T>
class Extended {
 public:
  explicit Extended(const Array& array)
      : items_(array.items<T>().data()), step_(!array.type().shape.empty()) {}
  T operator[](size_t i) const { return items_[i * step_]; }

 private:
  const T* items_;
  size_t step_;
};

template <class R>
using Stored = std::conditional_t<std::is_same_v<R, bool>, uint8_t, R>;

template <class T, class F>
void apply(F f, Op op, Operands operands, const Array& result) {
  const Extended<T> a(*operands[0]);
  if constexpr (std::is_invocable_v<F, T>) {
    const auto out = result.items<Stored<std::invoke_result_t<F, T>>>();
    for (size_t i = 0; i < out.size(); ++i) out[i] = f(a[i]);
  } else {
    const auto out = result.items<Stored<std::invoke_result_t<F, T, T>>>();
    if (op == Op::Map) {
      const Extended<T> b(*operands[1]);
      for (size_t i = 0; i < out.size(); ++i) out[i] = f(a[i], b[i]);
    } else {
      auto next = out.begin();
      const std::span<T> rights = operands[1]->items<T>();
      for (T left : operands[0]->items<T>())
        for (T right : rights) *next++ = f(left, right);
    }
  }
}

template <class T>
void select(Operands operands, std::span<T> out) {
  const Extended<uint8_t> condition(*operands[0]);
  const Extended<T> a(*operands[1]), b(*operands[2]);
  for (size_t i = 0; i < out.size(); ++i) out[i] = condition[i] ? a[i] : b[i];
}

}  // namespace

void computeItemwise(const Value& value, Operands operands, const Array& result, Order order) {
  withType(operands.back()->type().scalar, [&]<class T>(T) {
    if (value.op == Op::Select) return select(operands, result.items<T>());
    withFunction<T>(value.fn, order, [&](auto f) { apply<T>(f, value.op, operands, result); });
  });
}

}  // namespace xir::interp
