// Operations on single numbers, shared by the expressions of stages and the instructions of kernels.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "xirrt/array.h"

namespace xir {

using xirrt::Scalar;

// clang-format off
enum class Operator : uint8_t {
  // XIR's own, with its meanings. Integer division by zero gives some number; a check reports it.
  Add, Sub, Mul, Min, Max, Neg, Abs, Div, Pow, Exp, Log, Sin, Cos, Sqrt, Idiv, Mod, Eq, Ne, Lt, Le, Gt, Ge,
  And, Or, Not, Select, Cast,
  Fma,
  Product,    ///< A multiplication whose only use is a sum, into which it may be contracted.
  Scale,      ///< A multiplication by a power of two in 2^-78 .. 2^52 that is known to be exact.
  LooseDiv,   ///< These three feed only sums, and may be 2 ulp off.
  LooseSqrt,
  Rsqrt,
  NormalRsqrt,  ///< `Rsqrt` of a number that is known not to be subnormal.
  /// `Exp` of a difference from a running maximum. It may be as far off as the rounding of that difference makes it,
  /// and may flush to zero.
  Weight,
  RoughReciprocal,  ///< Good to an ulp where it and its operand are normal; else zero or infinite.
  HighPiece,  ///< These two are an f32's pieces for the matrix unit. Each fits in tf32.
  LowPiece,
  PackHalves,  ///< Two f32s rounded to f16, the first in the low bits of a word that passes for an f32.
  Smallness,  ///< An i32 that orders the magnitudes of f32s, with zero last.
  Fitness,    ///< The same, with numbers above `kGreatestFit` first.
  IsFinite,
  Bits,       ///< Reads a float as the integer of the same bits, or the reverse.
  Floor,      ///< These four are what kernels make of casts and integer division.
  Convert,    ///< A cast that may assume that its operand fits.
  Quotient,   ///< Rounded toward zero, with a divisor that is neither 0 nor -1.
  BitAnd,
  BitXor,     ///< These four are for the elementary functions, and take integers as unsigned.
  ShiftLeft,
  ShiftRight,
  MulHigh,    ///< The upper half of a product.
  Offset,     ///< Of a position counted from 1 and a length: position - 1 if in range, else some number in range.
};
// clang-format on

/// How many terms of one column lie together in a tile of a right factor; see `TileProduct`.
constexpr int64_t termsInRun(Scalar type) { return type == Scalar::F32 ? 4 : 8; }
/// Products of larger operands than this could overflow on the matrix unit.
inline constexpr double kGreatestFit = 0x1p60;

std::string_view nameOf(Operator op);
/// Roughly the instructions that a GPU spends on it.
int costOf(Operator op);
/// The type of its result, where its last operand has type `operand`. A cast's is its own affair.
Scalar resultOf(Operator op, Scalar operand);

/// A number of any type: floats in `real`, the rest in `whole`.
struct Number {
  Scalar type = Scalar::I64;
  int64_t whole = 0;
  double real = 0;

  static Number of(Scalar type, int64_t value);
  static Number ofReal(Scalar type, double value) { return {type, 0, value}; }
  static Number itemOf(const xirrt::Array& array, int64_t offset);
  /// The value that `reducer` leaves others unchanged by.
  static Number identityOf(Operator reducer, Scalar type);
  /// -inf, or the least integer.
  static Number lowest(Scalar type);

  uint64_t bits() const;
  std::string str() const;
  bool operator==(const Number& other) const { return type == other.type && bits() == other.bits(); }
};

}  // namespace xir
