// Compares a device's outputs with the interpreter's, computed with floats widened to f64.
//
// Rounding may flip a comparison, a `topk` or a floor whose operands nearly tie. An item that depends on such
// a tie, and differs by no more than the flip can explain, is reported apart and does not fail the check.
//
// Under a fixed order the interpreter computes in the device's own types, and every bit must agree but for a
// NaN's sign and payload.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xir/interp/interpreter.h"

namespace xir {

struct CheckOptions {
  /// Relative to the larger of the expected item and its output's RMS. By default 1e-5 for an output that is
  /// computed through f32, else 1e-12. A fixed order has no use for it.
  std::optional<double> tolerance;
  bool floatsNarrowed = false;
  bool integersNarrowed = false;
  Order order = Order::Any;
};

struct CheckReport {
  bool passed = false;
  std::string text;  ///< A verdict, then a line for each output. Every line ends in a newline.
};

/// `inputs` and `got` have their declared types.
CheckReport check(const Program& program, std::span<const Array> inputs, std::span<const Array> got,
                  const CheckOptions& options);

/// What every correct run gives: a failure, or outputs and how far rounding and near ties may move each item.
struct Prediction {
  std::optional<std::string> failure;
  std::vector<Array> outputs;
  std::vector<Array>
      radii;  ///< f64, shaped as the outputs. 0 for an exact item, infinite if nothing is known.
};

/// Nothing, if a near tie could change which checks fail or which work runs.
std::optional<Prediction> predict(const Program& program, std::span<const Array> inputs,
                                  const CheckOptions& options);

}  // namespace xir
