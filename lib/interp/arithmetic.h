// XIR's functions on single items, wherever C++'s own differ: integers wrap, division floors, NaN loses.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace xir::interp {

/// The type whose arithmetic is XIR's for `T`.
template <class T>
using Ring =
    typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

inline constexpr auto kAdd = []<class T>(T a, T b) { return T(Ring<T>(a) + Ring<T>(b)); };
inline constexpr auto kSub = []<class T>(T a, T b) { return T(Ring<T>(a) - Ring<T>(b)); };
inline constexpr auto kMul = []<class T>(T a, T b) { return T(Ring<T>(a) * Ring<T>(b)); };
inline constexpr auto kNeg = []<class T>(T a) { return T(-Ring<T>(a)); };
inline constexpr auto kAbs = []<class T>(T a) { return std::signbit(a) ? kNeg(a) : a; };

// Zeros are ordered by sign, so that neither result depends on the order of a fold.
inline constexpr auto kMin = []<class T>(T a, T b) {
  return a < b || std::isnan(b) || (a == b && std::signbit(a)) ? a : b;
};
inline constexpr auto kMax = []<class T>(T a, T b) {
  return a > b || std::isnan(b) || (a == b && std::signbit(b)) ? a : b;
};

inline constexpr auto kIdiv = []<class T>(T a, T b) {
  return b == -1 ? kNeg(a) : T(a / b - (a % b != 0 && (a < 0) != (b < 0)));
};
inline constexpr auto kMod = []<class T>(T a, T b) { return kSub(a, kMul(kIdiv(a, b), b)); };

template <class To, class From>
To castItem(From item) {
  if constexpr (std::is_same_v<To, uint8_t>) {
    return item != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (std::isnan(item)) return 0;
    if (item >= 0x1p63) return static_cast<To>(std::numeric_limits<int64_t>::max());
    if (item < -0x1p63) return static_cast<To>(std::numeric_limits<int64_t>::min());
    return static_cast<To>(static_cast<int64_t>(std::floor(item)));
  } else {
    return static_cast<To>(item);
  }
}

}  // namespace xir::interp
