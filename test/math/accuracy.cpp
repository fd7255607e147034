// Measures the errors of the elementary functions against MPFR, and fails if one is above 2 ulp, or if a
// special value or an exact power is wrong.
//
//   xir-accuracy [SAMPLES]   that many arguments from each of several distributions
//   xir-accuracy every       every f32, for the functions of one argument
#include <fmt/core.h>
#include <mpfr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "xir/math/function.h"

namespace {

using xir::math::Function;
using enum Function;

constexpr double kBound = 2;
constexpr std::array kNames = {"exp", "log", "sin", "cos", "pow"};

class Exact {
 public:
  explicit Exact(double value = 0, int bits = 96) {
    mpfr_init2(value_, bits);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Exact(const Exact&) = delete;
  ~Exact() { mpfr_clear(value_); }
  operator mpfr_ptr() { return value_; }

 private:
  mpfr_t value_;
};

template <class T>
T roundedTo(Exact& exact) {
  return std::is_same_v<T, float> ? T(mpfr_get_flt(exact, MPFR_RNDN)) : T(mpfr_get_d(exact, MPFR_RNDN));
}

/// The exponent of the last place of a `T` near `value`.
template <class T>
int lastPlaceOf(double value) {
  using Limits = std::numeric_limits<T>;
  return std::clamp(std::ilogb(value), Limits::min_exponent - 1, Limits::max_exponent - 1) -
         (Limits::digits - 1);
}

/// In ulp of the true result. A result that is a NaN, or that a `T` holds exactly, must be just that.
template <class T>
double errorOf(Function function, T x, T y, T got) {
  Exact a(x), b(y), result;
  static constexpr std::array kOfOne = {mpfr_exp, mpfr_log, mpfr_sin, mpfr_cos};
  const bool inexact =
      function == Pow ? mpfr_pow(result, a, b, MPFR_RNDN) : kOfOne[size_t(function)](result, a, MPFR_RNDN);
  const T nearest = roundedTo<T>(result);
  if (std::isnan(nearest) || std::isnan(got)) return std::isnan(nearest) == std::isnan(got) ? 0 : HUGE_VAL;
  if (std::signbit(got) != std::signbit(nearest)) return HUGE_VAL;
  if (std::isinf(nearest) || (!inexact && mpfr_cmp_d(result, nearest) == 0))
    return got == nearest ? 0 : HUGE_VAL;
  const int place = lastPlaceOf<T>(mpfr_get_d(result, MPFR_RNDZ));
  mpfr_sub_d(result, result, got, MPFR_RNDN);
  mpfr_mul_2si(result, result, -place, MPFR_RNDN);
  return std::abs(mpfr_get_d(result, MPFR_RNDN));
}

/// The worst error of one function so far.
template <class T>
struct Trial {
  void at(T x, T y = 0) {
    const T got = compute(function, x, y);
    ++count;
    if (const double error = errorOf(function, x, y, got); error > worst)
      worst = error, worstX = x, worstY = y;
  }
  /// `x` and its neighbours.
  void around(T x, T y = 0) {
    for (const T side : {-INFINITY, INFINITY}) at(std::nextafter(x, side), y);
    at(x, y);
  }
  bool report() const {
    fmt::print("{} f{}: {:.3f} ulp at {:a}{}, among {} arguments\n", kNames[size_t(function)], 8 * sizeof(T),
               worst, worstX, function == Pow ? fmt::format(" and {:a}", worstY) : "", count);
    return worst <= kBound;
  }

  Function function;
  double worst = 0;
  T worstX = 0, worstY = 0;
  int64_t count = 0;
};

template <class T>
void trySpecials(Trial<T>& trial) {
  using Limits = std::numeric_limits<T>;
  const T allEven = 2 / Limits::epsilon();
  std::vector<T> specials = {0,
                             Limits::denorm_min(),
                             Limits::min(),
                             0.5,
                             1,
                             1.5,
                             2,
                             3,
                             allEven / 2,
                             allEven - 1,
                             allEven,
                             Limits::max(),
                             Limits::infinity(),
                             Limits::quiet_NaN()};
  for (const T edge : {Limits::denorm_min(), Limits::min(), Limits::max()})
    specials.push_back(std::log(edge));
  for (size_t i = 0, count = specials.size(); i < count; ++i) specials.push_back(-specials[i]);
  for (const T x : specials)
    for (const T y : specials) trial.around(x, y);
}

/// In each binade, the numbers that come nearest to a multiple of π/2: with x = m 2^e, the m are the
/// denominators of the continued fraction of 2^e / (π/2).
template <class T>
void tryHardAngles(Trial<T>& trial) {
  using Limits = std::numeric_limits<T>;
  for (int e = 1 - Limits::digits; e <= Limits::max_exponent - Limits::digits; ++e) {
    Exact rest(0, 1400);
    mpfr_const_pi(rest, MPFR_RNDN);
    mpfr_d_div(rest, std::ldexp(2.0, e), rest, MPFR_RNDN);
    for (double before = 0, m = 1; m < 2 / Limits::epsilon();) {
      if (m * Limits::epsilon() > 0x1p-6) trial.at(T(std::ldexp(m, e)));
      mpfr_frac(rest, rest, MPFR_RNDN);
      mpfr_d_div(rest, 1, rest, MPFR_RNDN);
      before = std::exchange(m, std::floor(mpfr_get_d(rest, MPFR_RNDZ)) * m + before);
    }
  }
}

template <class T>
void tryExactPowers(Trial<T>& trial) {
  for (int x = -12; x <= 100; ++x) {
    for (int y = -3; y <= 34; ++y) trial.at(T(x), T(y));
    trial.at(T(x * x), 0.5);
  }
  for (int y = -1080; y <= 1030; ++y) trial.at(2, T(y));
}

template <class T>
void tryAtRandom(Trial<T>& trial, int64_t samples) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return T(std::uniform_real_distribution(low, high)(random));
  };
  const auto anyBits = [&] {
    return std::bit_cast<T>(std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>(random()));
  };
  const auto anySize = [&](int low, int high) { return std::ldexp(between(-2, 2), int(between(low, high))); };
  const auto exponent = [&] {
    return between(std::log(Limits::denorm_min()) - 1, std::log(Limits::max()) + 1);
  };
  for (int64_t i = 0; i < samples; ++i) {
    trial.at(anyBits(), anyBits());
    trial.at(between(-10, 10), std::round(between(-40, 40)));
    trial.at(anySize(-60, 60), anySize(-8, 8));
    if (trial.function == Exp) trial.at(exponent());
    if (trial.function != Log && trial.function != Pow) continue;
    // Powers over the whole range of results, where an error in the logarithm counts most.
    for (const T x :
         {between(0.5, 2), 1 + anySize(-Limits::digits, -2), std::abs(anyBits()), between(0, Limits::min())})
      trial.at(x, exponent() / std::log(x));
  }
}

template <class T>
bool measure(Function function, int64_t samples) {
  Trial<T> trial{function};
  trySpecials(trial);
  if (function == Sin || function == Cos) tryHardAngles(trial);
  if (function == Pow) tryExactPowers(trial);
  tryAtRandom(trial, samples);
  return trial.report();
}

/// The C library's f64 finds the arguments that may be the worst, and MPFR judges those.
bool measureEveryFloat(Function function) {
  constexpr std::array<double (*)(double), 4> kInF64 = {exp, log, sin, cos};
  Trial<float> trial{function};
  for (uint64_t bits = 0; bits <= UINT32_MAX; ++bits) {
    const float x = std::bit_cast<float>(uint32_t(bits)), got = compute(function, x);
    const double wide = kInF64[size_t(function)](x);
    if (got == float(wide) || (std::isnan(got) && std::isnan(wide))) continue;
    if (!(std::ldexp(std::abs(got - wide), -lastPlaceOf<float>(wide)) < trial.worst)) trial.at(x);
  }
  trial.count = int64_t{1} << 32;
  return trial.report();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string argument = argc > 1 ? argv[1] : "20000";
  bool good = true;
  for (const Function function : {Exp, Log, Sin, Cos, Pow}) {
    if (argument != "every") {
      good &= measure<float>(function, std::stoll(argument));
      good &= measure<double>(function, std::stoll(argument));
    } else if (function != Pow) {
      good &= measureEveryFloat(function);
    }
  }
  return good ? 0 : 1;
}
