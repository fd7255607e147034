// Integer arithmetic that the standard library lacks.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace xir {

constexpr int64_t floorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t floorMod(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }
constexpr int64_t ceilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }

/// Both give at least 1.
constexpr int64_t powerOfTwoAbove(int64_t a) { return a < 1 ? 1 : int64_t(std::bit_ceil(uint64_t(a))); }
constexpr int64_t powerOfTwoBelow(int64_t a) { return a < 1 ? 1 : int64_t(std::bit_floor(uint64_t(a))); }

inline int64_t saturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

inline int64_t saturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

constexpr size_t mixHash(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (std::rotl(seed, 23) ^ value) * 0x9e3779b97f4a7c15U;
  return mixed ^ (mixed >> 32);
}

}  // namespace xir
