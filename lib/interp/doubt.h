// A running error bound: how far a correct device's item may be from the reference's, and whether a near tie
// is among the causes. These are the rules for single items; the Tracker applies them to arrays.
#pragma once

#include <cstdint>

#include "xir/ir/program.h"

namespace xir::interp {

struct Doubt {
  /// 1 for a bool that may flip. Infinite when nothing is known, not even whether the item is a NaN.
  double radius = 0;
  /// Whether a decision that may flip has widened the radius.
  bool tied = false;
  /// Names the computation that made the item. Copies keep it, and so does a clear winner of `min` or `max`.
  /// A value has one set of bits, so equal items of one origin are equal on the device too, whatever their
  /// radius: that is what makes `x eq max(x)` certain. Items that the host supplies have origin 0.
  uint32_t origin = 0;

  /// In 64 bits, with the radius rounded up, so that an i64 array can hold doubts. No doubt is 0.
  int64_t pack() const;
  static Doubt unpack(int64_t bits);
};

Doubt unknown();

/// An item of the reference run, of any type.
struct Estimate : Doubt {
  double value = 0;
};

bool haveSameBits(const Estimate& a, const Estimate& b);

/// The default tolerance for results that a device computes as `scalar`.
constexpr double toleranceOf(Scalar scalar) { return scalar == Scalar::F32 ? 1e-5 : 1e-12; }

/// What a sum or a sum of products adds up, for bounding its error.
struct Terms {
  int64_t count = 0;
  double magnitude = 0;  ///< The sum of the absolute values.
  double radius = 0;
  bool tied = false;
  bool whole = true;
};

/// Each rule takes the reference's `result`, and the type in which the device holds it.
class DoubtRules {
 public:
  static Doubt ofSupplied(double value, Scalar device);
  /// A function of one argument ignores `b`.
  Doubt ofFunction(Fn fn, const Estimate& a, const Estimate& b, double result, Scalar device);
  Doubt ofCast(const Estimate& a, Scalar from, double result, Scalar device);
  Doubt ofSelect(const Estimate& condition, const Estimate& a, const Estimate& b);
  Doubt ofSum(const Terms& terms, double result, Scalar device);
  /// A bool that may go either way.
  Doubt flippable() { return fresh(1, true); }

 private:
  Doubt fresh(double radius, bool tied);
  Doubt bounded(double radius, bool tied, double result, Scalar device);
  Doubt ofComparison(const Estimate& a, const Estimate& b);
  Doubt ofExtreme(const Estimate& a, const Estimate& b, double result);
  Doubt ofArithmetic(Fn fn, const Estimate& a, const Estimate& b, double result, Scalar device);

  uint32_t lastOrigin_ = 0;
};

}  // namespace xir::interp
