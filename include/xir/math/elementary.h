// exp, log, sin, cos and pow, good to 2 ulp for every argument, with C's special values. They use only
// operations that IEEE 754 rounds exactly, so they give the same bits wherever they run. They read no memory,
// and their only branch is for huge angles.
//
// An Arithmetic says what a number is: the interpreter's computes, and the compiler's builds kernel IR. It
// has
//
//   Item                  float or double
//   Real, Word, Truth     an Item, the unsigned integer of its size, and a bool, with C++'s operators
//   fma, abs, floor, select(truth, a, b), selectWord, bitsOf(real), fromBits(word), mulHigh(word, word)
//   rarely(truth, compute, usual)     the function's result: `compute()` where the truth holds, else `usual`
#pragma once

#include <bit>
#include <limits>
#include <numbers>
#include <utility>

#include "xir/math/constants.h"
#include "xir/math/function.h"

namespace xir::math {

template <class Arithmetic>
class Elementary : Arithmetic {
  using Item = typename Arithmetic::Item;
  using Real = typename Arithmetic::Real;
  using Word = typename Arithmetic::Word;
  using Truth = typename Arithmetic::Truth;
  using Arithmetic::abs, Arithmetic::bitsOf, Arithmetic::floor, Arithmetic::fma, Arithmetic::fromBits,
      Arithmetic::mulHigh, Arithmetic::rarely, Arithmetic::select, Arithmetic::selectWord;

 public:
  explicit Elementary(Arithmetic arithmetic = {}) : Arithmetic(std::move(arithmetic)) {}

  Real operator()(Function function, Real x, Real y) const {
    switch (function) {
      case Function::Exp: return exp(x);
      case Function::Log: return log(x);
      case Function::Sin: return sine(x, 0);
      case Function::Cos: return sine(x, 1);
      case Function::Pow: break;
    }
    return pow(x, y);
  }

 private:
  /// e^x = e^r 2^k 2^k. Two equal factors reach the subnormals and infinity, which one cannot.
  Real exp(Real x) const {
    x = clamp(x, K::kExpLimit);
    const Rounded k = nearest(x, std::numbers::log2e_v<Item> / 2, kBias);
    const Real r = fma(k.value, -2 * K::kLn2[1], fma(k.value, -2 * K::kLn2[0], x));
    const Real factor = fromBits(k.bits << kFraction);
    return fma(fma(polynomial(K::kWideExp, r), r, 1), r, 1) * factor * factor;
  }

  Real log(Real x) const {
    const auto [e, f] = decompose(x);
    const Real tail = fma(f * f, polynomial(K::kLog, f), e * K::kLn2[1]);
    return withLogOfSpecials(x, fma(e, K::kLn2[0], f + tail));
  }

  /// sin x, or with one more quarter turn, cos x.
  Real sine(Real x, int quarters) const {
    const Real size = abs(x);
    const auto withSign = [&](Real y) { return quarters == 0 ? withSignOf(x, y) : y; };
    const Rounded k = nearest(size, 2 * std::numbers::inv_pi_v<Item>, quarters);
    Real r = size;
    for (const Item piece : K::kHalfPi) r = fma(k.value, -piece, r);
    const auto ofHuge = [&] { return withSign(sineOfHuge(size, quarters)); };
    return rarely(size > K::kAngleLimit, ofHuge, withSign(sineInQuadrant(r, k.bits)));
  }

  /// The error before the last rounding is so small that a power which can be exact is.
  Real pow(Real x, Real y) const {
    const Real base = abs(x);
    const Pair logarithm = preciseLog(base);
    const Pair z = product(y, withLogOfSpecials(base, logarithm.high));
    const Real low = select(abs(z.high) < K::kExpLimit, fma(y, logarithm.low, z.low), 0);
    const Real size = select(y == 0 || base == 1, 1, preciseExp(clamp(z.high, K::kExpLimit), low));

    const Truth whole = floor(y) == y, odd = whole && floor(y * Item(0.5)) * 2 != y;
    return select(x < 0 && x > -kInfinity && !whole, kNan, select(odd, withSignOf(x, size), size));
  }

  using K = Constants<Item>;
  using Bits = typename K::Word;
  using Limits = std::numeric_limits<Item>;

  static constexpr int kWidth = 8 * sizeof(Item), kFraction = Limits::digits - 1,
                       kBias = Limits::max_exponent - 1;
  static constexpr Bits kOne = 1, kFractionMask = (kOne << kFraction) - 1;
  static constexpr Item kInfinity = Limits::infinity(), kNan = Limits::quiet_NaN();

  static constexpr Item twoTo(int n) { return std::bit_cast<Item>(Bits(n + kBias) << kFraction); }

  /// A number of twice the precision.
  struct Pair {
    Real high, low;
  };
  Pair product(Real a, Real b) const {
    const Real high = a * b;
    return {high, fma(a, b, -high)};
  }
  /// Exact if `a` is zero or no smaller than `b`.
  static Pair sum(Real a, Real b) {
    const Real high = a + b;
    return {high, (a - high) + b};
  }

  /// The first coefficient goes by Horner's rule, which rounds least. The others go by Estrin's, whose steps
  /// overlap.
  template <size_t N>
  Real polynomial(const std::array<Item, N>& coefficients, Real x) const {
    return fma(estrin<1, N - 1>(coefficients, x), x, coefficients[0]);
  }
  template <size_t First, size_t Count>
  Real estrin(const auto& coefficients, Real x) const {
    if constexpr (Count == 1) {
      return coefficients[First];
    } else {
      constexpr size_t kLower = std::bit_floor(Count - 1);
      Real power = x;
      for (size_t n = 1; n < kLower; n *= 2) power = power * power;
      const Real lower = estrin<First, kLower>(coefficients, x);
      return fma(estrin<First + kLower, Count - kLower>(coefficients, x), power, lower);
    }
  }

  /// A NaN stays one.
  Real clamp(Real x, Item limit) const {
    x = select(x < -limit, -limit, x);
    return select(x > limit, limit, x);
  }
  /// `y`, negated if the sign bit of `x` is set.
  Real withSignOf(Real x, Real y) const { return fromBits(bitsOf(y) ^ (bitsOf(x) & kOne << (kWidth - 1))); }

  // Where the last place of a number is worth 1, its low bits are an integer. These two convert that way,
  // since vector units often cannot convert 64-bit integers.
  struct Rounded {
    Real value;
    Word bits;  ///< End in those of `value + offset`.
  };
  Rounded nearest(Real x, Item factor, int offset) const {
    const Item shift = Item(1.5) * twoTo(kFraction) + Item(offset);
    const Real shifted = fma(x, factor, shift);
    return {shifted - shift, bitsOf(shifted)};
  }
  /// `whole - offset`, for a `whole` below 2^kFraction.
  Real toReal(Word whole, Item offset = 0) const {
    return fromBits(whole + std::bit_cast<Bits>(twoTo(kFraction))) - (twoTo(kFraction) + offset);
  }

  /// x = 2^e (1 + f), with 1 + f from √½ to √2, for a finite x above 0.
  struct Decomposed {
    Real e, f;
  };
  Decomposed decompose(Real x) const {
    constexpr Bits kRoot = std::bit_cast<Bits>(std::numbers::sqrt2_v<Item> / 2);
    const Truth subnormal = x < Limits::min();
    const Word bits =
        bitsOf(select(subnormal, x * twoTo(kFraction), x)) + (std::bit_cast<Bits>(Item(1)) - kRoot);
    const Real e = toReal(bits >> kFraction, kBias);
    return {select(subnormal, e - kFraction, e), fromBits((bits & kFractionMask) + kRoot) - 1};
  }

  Real withLogOfSpecials(Real x, Real usual) const {
    return select(x <= 0, select(x == 0, -kInfinity, kNan), select(x < kInfinity, usual, x));
  }

  /// ln(1 + f) = 2 atanh(u / 2) with u = f / (1 + f / 2). The first two terms of its series are kept as
  /// pairs.
  Pair preciseLog(Real x) const {
    const auto [e, f] = decompose(x);
    const Real half = f * Item(0.5), inverse = 1 / (half + 1);
    const Real u = f * inverse, uLow = fma(-u, half, f - u) * inverse;
    const Pair square = product(u, u), cube = product(square.high, u);
    const Real series = polynomial(K::kAtanh, square.high), factor = fma(square.high, series, K::kTwelfth[0]);
    const Real factorLow =
        fma(square.high, series, K::kTwelfth[0] - factor) + fma(square.low, series, K::kTwelfth[1]);
    const Pair term = product(cube.high, factor);
    const Real termLow = fma(fma(square.low, u, cube.low), factor, fma(cube.high, factorLow, term.low));
    const Real quarter = square.high * Item(0.25), slope = fma(quarter, quarter, quarter) + 1;

    const Pair first = sum(e * K::kLn2[0], u), second = sum(first.high, term.high);
    return sum(second.high, fma(e, K::kLn2[1], fma(uLow, slope, termLow) + (first.low + second.low)));
  }

  /// e^(x + low) = e^r 2^k.
  Real preciseExp(Real x, Real low) const {
    const Rounded k = nearest(x, std::numbers::log2e_v<Item>, 2 * kBias);
    const Pair r = sum(fma(k.value, -K::kLn2[0], x), fma(k.value, -K::kLn2[1], low));
    const Pair linear = sum(1, r.high);
    const Real tail = fma(r.high * r.high, polynomial(K::kExp, r.high), fma(r.low, linear.high, linear.low));
    const Word half = (k.bits >> 1) << kFraction;
    return (linear.high + tail) * fromBits(half) * fromBits((k.bits << kFraction) - half);
  }

  /// sin(r + quadrant π/2).
  Real sineInQuadrant(Real r, Word quadrant) const {
    const Real square = r * r;
    const Real odd = fma(polynomial(K::kSin, square) * square, r, r);
    const Real even = fma(fma(polynomial(K::kCos, square), square, Item(-0.5)), square, 1);
    return withSignOf(fromBits(quadrant << (kWidth - 2)), select((quadrant & 1) == 0, odd, even));
  }

  /// Payne and Hanek's reduction. With x = m 2^e, the angle in turns is m (2^e / 2π mod 1) mod 1, which is
  /// computed in fixed point to two words.
  Real sineOfHuge(Real x, int quarters) const {
    const Word m = (bitsOf(x) & kFractionMask) + (kOne << kFraction);
    const std::array<Word, 3> w = turnsPerUnit(x);
    const Word halved = ((m * w[1]) >> 1) + (mulHigh(m, w[2]) >> 1);  // So that the carry is its top bit.
    const Word low = halved << 1;
    constexpr Bits kEighth = kOne << (kWidth - 3);
    const Word high = m * w[0] + mulHigh(m, w[1]) + (halved >> (kWidth - 1)) + kEighth;

    // What is left beside the nearest quarter turn, gathered from half words, which are exact as Reals.
    constexpr int kHalf = kWidth / 2;
    constexpr Bits kHalfMask = (kOne << kHalf) - 1;
    Pair rest = sum(toReal((high >> kHalf) & kHalfMask >> 2, kEighth >> kHalf) * twoTo(kHalf),
                    toReal(high & kHalfMask));
    for (const Word& half : {low >> kHalf, low & kHalfMask}) {
      const Pair next = sum(rest.high * twoTo(kHalf), toReal(half));
      rest = {next.high, fma(rest.low, twoTo(kHalf), next.low)};
    }
    const Real r = fma(rest.high, K::kHalfPi[0], fma(rest.high, K::kHalfPi[1], rest.low * K::kHalfPi[0]));
    // x * 0 is a NaN for an infinite x.
    return sineInQuadrant(fma(r, twoTo(2 - 2 * kWidth), x * 0), (high >> (kWidth - 2)) + quarters);
  }

  /// 2^e / 2π mod 1 to three words, where 2^e is the worth of the last place of x.
  std::array<Word, 3> turnsPerUnit(Real x) const {
    const auto& table = K::kTurnsPerRadian;
    std::array<Word, 4> words = {table[0], table[1], table[2], table[3]};
    for (int first = 1; first + 4 <= int(table.size()); ++first) {
      const Truth further = x >= twoTo(kFraction + (first - 1) * kWidth);
      for (int i = 0; i < 4; ++i) words[i] = selectWord(further, table[first + i], words[i]);
    }
    const Word left = ((bitsOf(x) >> kFraction) - (kBias + kFraction)) & (kWidth - 1),
               right = (kWidth - 1) - left;
    const auto window = [&](int i) { return (words[i] << left) + ((words[i + 1] >> 1) >> right); };
    return {window(0), window(1), window(2)};
  }
};

}  // namespace xir::math
