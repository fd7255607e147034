#include "xir/interp/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "peak.h"
#include "tracker.h"
#include "xirrt/print.h"

namespace xir {
namespace {

using interp::Tracked;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool computesInF32(const Value& value) {
  return (value.type.scalar == Scalar::F32 && !value.operands.empty()) ||
         (value.body && std::ranges::any_of(value.body->values, computesInF32));
}

/// For each value, whether any of the work that leads to it is done in f32.
std::vector<bool> findWorkInF32(const Program& program) {
  std::vector<bool> inF32;
  for (const Value& value : program.values) {
    bool found = computesInF32(value);
    for (int i = 0; i < std::ssize(value.operands); ++i)
      found = found || (i != shapeOnlyOperand(value) && inF32[value.operands[i]]);
    inF32.push_back(found);
  }
  return inF32;
}

/// Of the finite items, scaled so that no square overflows.
double rootMeanSquare(std::span<const double> items) {
  double largest = 0, squares = 0, count = 0;
  for (double item : items)
    if (std::isfinite(item)) largest = std::max(largest, std::abs(item));
  if (largest == 0) return 0;
  for (double item : items)
    if (std::isfinite(item)) {
      squares += (item / largest) * (item / largest);
      ++count;
    }
  return largest * std::sqrt(squares / count);
}

/// One output against its reference. Errors are relative for floats, and absolute for the rest. With no
/// tolerance, bits must be equal.
class Comparison {
 public:
  Comparison(const Array& got, const Tracked& expected, std::optional<double> tolerance, bool heldAsF32)
      : floats_(isFloat(got.type().scalar)),
        got_(interp::convert(got, floats_ ? Scalar::F64 : Scalar::I64)),
        expected_(interp::convert(expected.items, got_.type().scalar)),
        tolerance_(floats_ ? tolerance.value_or(0) : 0),
        rms_(floats_ ? rootMeanSquare(expected_.items<double>()) : 0),
        heldAsF32_(heldAsF32),
        bitwise_(!tolerance) {
    for (int64_t i = 0, count = got.type().count(); i < count; ++i) judge(i, expected.doubtAt(i));
  }

  int64_t wrong() const { return wrong_; }

  std::string summary() const {
    const int64_t count = got_.type().count();
    std::string text = fmt::format("{} of {} items agree {}", count - wrong_ - flipped_, count,
                                   bitwise_  ? "bit for bit"
                                   : floats_ ? fmt::format("within {}", tolerance_)
                                             : "exactly");
    if (wrong_) text += fmt::format(", {} differ{}", wrong_, wrong_ == 1 ? "s" : "");
    if (flipped_) text += fmt::format(", {} set apart for a near tie", flipped_);
    if (worstError_ < 0) return text;
    text += fmt::format("; the worst is item {}: got {}, expected {}",
                        xirrt::formatPosition(got_.type().shape, worst_), xirrt::formatItem(got_, worst_),
                        xirrt::formatItem(expected_, worst_));
    return floats_ ? text + fmt::format(", error {:.2g}", worstError_) : text;
  }

 private:
  double distanceAt(int64_t i) const {
    if (!floats_) {
      const auto [low, high] = std::minmax(got_.items<int64_t>()[i], expected_.items<int64_t>()[i]);
      return static_cast<double>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
    }
    const double got = got_.items<double>()[i], expected = expected_.items<double>()[i];
    // An f32 can come no nearer to a result beyond its range than infinity or the subnormals.
    const bool nearestHeld =
        heldAsF32_ && !std::isnormal(static_cast<float>(expected)) && got == static_cast<float>(expected);
    if (got == expected || nearestHeld || (std::isnan(got) && std::isnan(expected))) return 0;
    return std::isfinite(got) && std::isfinite(expected) ? std::abs(got - expected) : kInfinity;
  }

  bool zerosDifferAt(int64_t i) const {
    const double got = got_.items<double>()[i], expected = expected_.items<double>()[i];
    return got == expected && std::signbit(got) != std::signbit(expected);
  }

  void judge(int64_t i, const interp::Doubt& doubt) {
    const double distance = distanceAt(i);
    const bool signsDiffer = bitwise_ && floats_ && zerosDifferAt(i);
    if (distance == 0 && !signsDiffer) return;
    const double scale = floats_ ? std::max(std::abs(expected_.items<double>()[i]), rms_) : 1;
    const double error = distance == kInfinity ? kInfinity : signsDiffer ? 0 : distance / scale;
    if (error > tolerance_ && doubt.tied &&
        (doubt.radius == kInfinity || distance <= doubt.radius + tolerance_ * scale)) {
      ++flipped_;
      return;
    }
    wrong_ += bitwise_ || error > tolerance_;
    if (error > worstError_) {
      worstError_ = error;
      worst_ = i;
    }
  }

  bool floats_;
  Array got_, expected_;
  double tolerance_, rms_;
  bool heldAsF32_, bitwise_;
  int64_t wrong_ = 0, flipped_ = 0, worst_ = 0;
  double worstError_ = -1;
};

CheckReport compare(const Program& program, std::span<const Array> got, std::span<const Tracked> expected,
                    const CheckOptions& options) {
  const std::vector<bool> inF32 = findWorkInF32(program);
  std::string lines;
  bool passed = true;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Value& output = program.values[program.outputs[i]];
    const bool heldAsF32 = options.floatsNarrowed || output.type.scalar == Scalar::F32;
    const Scalar precision = heldAsF32 || inF32[program.outputs[i]] ? Scalar::F32 : Scalar::F64;
    const double tolerance = options.tolerance.value_or(interp::toleranceOf(precision));
    const Comparison comparison(got[i], expected[i],
                                isFixed(options.order) ? std::nullopt : std::optional(tolerance), heldAsF32);
    passed = passed && comparison.wrong() == 0;
    lines += fmt::format("  output {} (%{}): {}\n", i + 1, output.name, comparison.summary());
  }
  return {passed, fmt::format("check {}\n{}", passed ? "passed" : "failed", lines)};
}

bool haveTypesOf(std::span<const Array> arrays, const Program& program, std::span<const ValueId> ids) {
  return std::ranges::equal(arrays, ids,
                            [&](const Array& a, ValueId id) { return a.type() == program.values[id].type; });
}

interp::Plain referenceFor(const CheckOptions& options) {
  const bool fixed = isFixed(options.order);
  return {{.widenFloats = !fixed,
           .narrowFloats = fixed && options.floatsNarrowed,
           .narrowIntegers = options.integersNarrowed},
          options.order};
}

/// The reference's outputs, with no allowance for rounding or near ties.
std::vector<Tracked> runPlainly(const Program& program, std::span<const Array> inputs,
                                const CheckOptions& options) {
  interp::requireRoom(program, referenceFor(options));
  std::vector<Tracked> expected;
  for (Array& output : interp::Walker(referenceFor(options)).run(program, inputs))
    expected.push_back({std::move(output)});
  return expected;
}

interp::Walker<interp::Tracker> trackerFor(const CheckOptions& options) {
  return interp::Walker(interp::Tracker(referenceFor(options), options.floatsNarrowed));
}

/// The plain comparison, unless the interpreter's run fails.
std::optional<CheckReport> checkPlainly(const Program& program, std::span<const Array> inputs,
                                        std::span<const Array> got, const CheckOptions& options) {
  try {
    return compare(program, got, runPlainly(program, inputs, options), options);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

CheckReport check(const Program& program, std::span<const Array> inputs, std::span<const Array> got,
                  const CheckOptions& options) {
  if (!haveTypesOf(inputs, program, program.inputs) || !haveTypesOf(got, program, program.outputs))
    throw Error("the arrays to check do not have the program's types");
  try {
    if (isFixed(options.order)) return compare(program, got, runPlainly(program, inputs, options), options);
    // Tracking doubts takes several times as long, and only a disagreement needs it.
    if (auto report = checkPlainly(program, inputs, got, options); report && report->passed) return *report;
    return compare(program, got, trackerFor(options).run(program, inputs), options);
  } catch (const Error& error) {
    return {false, fmt::format("check failed\n  the device gave outputs, but the interpreter fails: {}\n",
                               error.what())};
  }
}

std::optional<Prediction> predict(const Program& program, std::span<const Array> inputs,
                                  const CheckOptions& options) {
  auto walker = trackerFor(options);
  Prediction prediction;
  try {
    for (const Tracked& output :
         isFixed(options.order) ? runPlainly(program, inputs, options) : walker.run(program, inputs)) {
      const Scalar declared = program.values[program.outputs[prediction.outputs.size()]].type.scalar;
      prediction.outputs.push_back(interp::convert(output.items, declared));
      const auto radii =
          prediction.radii.emplace_back(Type{Scalar::F64, output.items.type().shape}).items<double>();
      for (int64_t i = 0; i < std::ssize(radii); ++i) radii[i] = output.doubtAt(i).radius;
    }
  } catch (const Error& error) {
    prediction.failure = error.what();
  }
  if (walker.semantics().courseInDoubt()) return std::nullopt;
  return prediction;
}

}  // namespace xir
