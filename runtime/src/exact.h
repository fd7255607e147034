// The one rule for when a number may change its type.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "xirrt/array.h"

namespace xirrt {

/// Stores `from` in `to` and says whether it kept its value. Between floats, rounding counts as keeping it
/// and overflow does not. A `uint8_t` destination is a bool.
template <class From, class To>
bool convertItem(From from, To& to) {
  if constexpr (std::is_same_v<To, uint8_t>) {
    to = from != 0;
    return from == 0 || from == 1;
  } else if constexpr (std::is_floating_point_v<From> && std::is_floating_point_v<To>) {
    to = static_cast<To>(from);
    return !std::isinf(to) || std::isinf(from);
  } else if constexpr (std::is_floating_point_v<From>) {
    constexpr auto kLeast = static_cast<From>(std::numeric_limits<To>::min());
    if (!(from >= kLeast && from < -kLeast)) return false;
    to = static_cast<To>(from);
    return static_cast<From>(to) == from;
  } else if constexpr (std::is_floating_point_v<To>) {
    to = static_cast<To>(from);
    int64_t back = 0;
    return convertItem(to, back) && std::cmp_equal(back, from);
  } else {
    to = static_cast<To>(from);
    return std::in_range<To>(from);
  }
}

/// Says that `value`, the item at `index` in row order, does not fit an array of type `to`.
std::string misfit(const Type& to, int64_t index, std::string_view value);

}  // namespace xirrt
