#include "doubt.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "xir/ir/ops.h"

namespace xir::interp {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr uint64_t kTiedBit = uint64_t{1} << 63, kOriginBits = 0xffffffff;

/// The relative size of one ulp. In f64 the reference rounds as coarsely as the device, so it counts twice.
double ulpOf(Scalar device) { return device == Scalar::F32 ? 0x1p-23 : device == Scalar::F64 ? 0x1p-51 : 0; }

/// Every whole number up to this is exact, both on the device and in an Estimate.
double wholeLimitOf(Scalar device) {
  return device == Scalar::F32 ? 0x1p24 : device == Scalar::I32 ? 0x1p31 : 0x1p53;
}

/// Below the least normal number, a device may flush to zero.
double roundingOf(double result, double ulps, Scalar device) {
  if (result == 0 || !isFloat(device)) return 0;
  return ulps * ulpOf(device) * std::abs(result) + (device == Scalar::F32 ? 0x1p-126 : 0x1p-1022);
}

/// OpenCL's full-profile bounds, with the 2 ulp that XIR allows `div` and `sqrt`.
double ulpsOf(Fn fn) {
  switch (fn) {
    case Fn::Div:
    case Fn::Sqrt: return 2;
    case Fn::Exp:
    case Fn::Log: return 3;
    case Fn::Sin:
    case Fn::Cos: return 4;
    case Fn::Pow: return 16;
    default: return 0.5;
  }
}

bool isRepresentable(double value, Scalar device) {
  return device != Scalar::F32 || static_cast<float>(value) == value || std::isnan(value);
}

bool isErrorFree(Fn fn, double a, double b, double result) {
  if (fn == Fn::Sub) b = -b;
  if (fn == Fn::Add || fn == Fn::Sub) return result - a == b && result - b == a;
  return fn == Fn::Mul && std::fma(a, b, -result) == 0;
}

bool mayCrossZero(const Estimate& a) { return a.radius > 0 && a.radius >= std::abs(a.value); }

bool nearlyTie(const Estimate& a, const Estimate& b) {
  const double radius = a.radius + b.radius;
  return radius == kInfinity || (radius > 0 && std::abs(a.value - b.value) <= radius && !haveSameBits(a, b));
}

/// How far log |a| may move.
double logRadius(const Estimate& a) {
  return a.radius == 0 ? 0 : mayCrossZero(a) ? kInfinity : -std::log1p(-a.radius / std::abs(a.value));
}

double powRadius(const Estimate& a, const Estimate& b, double result) {
  if (b.radius > 0 && a.value <= 0) return kInfinity;
  const double fromExponent = b.radius > 0 ? b.radius * (std::abs(std::log(a.value)) + logRadius(a)) : 0;
  return std::abs(result) * std::expm1(std::abs(b.value) * logRadius(a) + fromExponent);
}

/// How far the operands' doubts move a finite result, before it is rounded.
double inheritedRadius(Fn fn, const Estimate& a, const Estimate& b, double result) {
  switch (fn) {
    case Fn::Add:
    case Fn::Sub: return a.radius + b.radius;
    case Fn::Mul: return std::abs(a.value) * b.radius + (std::abs(b.value) + b.radius) * a.radius;
    case Fn::Div:
      return mayCrossZero(b) ? kInfinity
                             : (a.radius + std::abs(result) * b.radius) / (std::abs(b.value) - b.radius);
    case Fn::Pow: return powRadius(a, b, result);
    case Fn::Exp: return std::exp(a.value + a.radius) * -std::expm1(-a.radius);
    case Fn::Log: return logRadius(a);
    case Fn::Sqrt: return a.radius > a.value ? kInfinity : a.radius / result;
    case Fn::Sin:
    case Fn::Cos: return a.radius;
    default: return kInfinity;
  }
}

}  // namespace

int64_t Doubt::pack() const {
  const uint64_t roundedUp = (std::bit_cast<uint64_t>(radius) + kOriginBits) & ~kOriginBits;
  return std::bit_cast<int64_t>(roundedUp | (tied ? kTiedBit : 0) | origin);
}

Doubt Doubt::unpack(int64_t bits) {
  const auto word = std::bit_cast<uint64_t>(bits);
  return {std::bit_cast<double>(word & ~kTiedBit & ~kOriginBits), (word & kTiedBit) != 0,
          static_cast<uint32_t>(word)};
}

Doubt unknown() { return {kInfinity, true}; }

bool haveSameBits(const Estimate& a, const Estimate& b) {
  return a.value == b.value && a.origin == b.origin && a.radius == b.radius && a.radius < kInfinity;
}

Doubt DoubtRules::fresh(double radius, bool tied) {
  if (radius == 0) return {};
  lastOrigin_ = std::max(lastOrigin_ + 1, 1U);
  return {std::isnan(radius) ? kInfinity : radius, tied, lastOrigin_};
}

/// An integer that may wrap could land anywhere.
Doubt DoubtRules::bounded(double radius, bool tied, double result, Scalar device) {
  const bool mayWrap = isInteger(device) && radius > 0 && std::abs(result) + radius >= wholeLimitOf(device);
  return fresh(mayWrap ? kInfinity : radius, tied);
}

Doubt DoubtRules::ofSupplied(double value, Scalar device) {
  return {isRepresentable(value, device) ? 0 : roundingOf(value, 0.5, device)};
}

Doubt DoubtRules::ofComparison(const Estimate& a, const Estimate& b) {
  return nearlyTie(a, b) ? flippable() : Doubt{};
}

Doubt DoubtRules::ofExtreme(const Estimate& a, const Estimate& b, double result) {
  if (nearlyTie(a, b)) return fresh(std::max(a.radius, b.radius), a.tied || b.tied);
  return result == a.value ? a : b;
}

Doubt DoubtRules::ofArithmetic(Fn fn, const Estimate& a, const Estimate& b, double result, Scalar device) {
  const bool tied = a.tied || b.tied, exactOperands = a.radius == 0 && b.radius == 0;
  if (a.radius == kInfinity || b.radius == kInfinity) return fresh(kInfinity, tied);
  if (!std::isfinite(result)) {
    const bool signMatters = fn != Fn::Add && fn != Fn::Sub;
    return fresh(signMatters && (mayCrossZero(a) || mayCrossZero(b)) ? kInfinity : 0, tied);
  }
  if (fn == Fn::Sub && haveSameBits(a, b)) return {};
  if (exactOperands && isRepresentable(result, device) && isErrorFree(fn, a.value, b.value, result))
    return {};
  const double inherited = exactOperands ? 0 : inheritedRadius(fn, a, b, result);
  return bounded(inherited + roundingOf(std::abs(result) + inherited, ulpsOf(fn), device), tied, result,
                 device);
}

Doubt DoubtRules::ofFunction(Fn fn, const Estimate& a, const Estimate& b, double result, Scalar device) {
  switch (fn) {
    case Fn::Neg:
    case Fn::Abs:
    case Fn::Not: return bounded(a.radius, a.tied, result, device);
    case Fn::Min:
    case Fn::Max: return ofExtreme(a, b, result);
    case Fn::And:
    case Fn::Or: {
      const auto decides = [&](const Estimate& x) {
        return x.radius == 0 && (x.value != 0) == (fn == Fn::Or);
      };
      return decides(a) || decides(b) || a.radius + b.radius == 0 ? Doubt{} : flippable();
    }
    default: return infoOf(fn).givesBool ? ofComparison(a, b) : ofArithmetic(fn, a, b, result, device);
  }
}

Doubt DoubtRules::ofCast(const Estimate& a, Scalar from, double result, Scalar device) {
  if (device == Scalar::Bool) return ofComparison(a, {});
  if (isInteger(device)) {
    const bool oneFloor = std::floor(a.value - a.radius) == std::floor(a.value + a.radius);
    const bool certain = a.radius == 0 || oneFloor || (std::isnan(a.value) && a.radius < kInfinity);
    return certain ? Doubt{} : bounded(std::ceil(a.radius), true, result, device);
  }
  if (device == Scalar::F64 || from == Scalar::F32 || !std::isfinite(result)) return a;
  if (a.radius == 0) return ofSupplied(result, device);
  return fresh(a.radius + roundingOf(std::abs(result) + a.radius, 0.5, device), a.tied);
}

Doubt DoubtRules::ofSelect(const Estimate& condition, const Estimate& a, const Estimate& b) {
  const Estimate &chosen = condition.value != 0 ? a : b, &other = condition.value != 0 ? b : a;
  if (condition.radius == 0) return chosen;
  // Large integers differ by more than their estimates show.
  const double hidden = std::abs(chosen.value) >= 0x1p53 ? std::abs(chosen.value) * 0x1p-51 : 0;
  return fresh(std::abs(chosen.value - other.value) + a.radius + b.radius + hidden, true);
}

Doubt DoubtRules::ofSum(const Terms& terms, double result, Scalar device) {
  if (!std::isfinite(result)) return fresh(std::isfinite(terms.radius) ? 0 : kInfinity, terms.tied);
  if (terms.radius == 0 && terms.whole && terms.magnitude <= wholeLimitOf(device)) return {};
  // Any grouping is within `count` roundings, and tensor cores within four more. A sum that is further off
  // than the tolerance is wrong in itself, so long sums are held to that.
  const double relative = std::min(static_cast<double>(terms.count + 4) * ulpOf(device), toleranceOf(device));
  const double rounding = isFloat(device) ? relative * (terms.magnitude + terms.radius) : 0;
  return bounded(terms.radius + rounding + roundingOf(result, 0, device), terms.tied, result, device);
}

}  // namespace xir::interp
