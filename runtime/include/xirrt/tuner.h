// The tuner: times a bundle's candidates against the target that they vary, and chooses for each value. A
// candidate counts only if its outputs agree with the portable target's, and if it is quicker beyond noise.
#pragma once

#include <span>

#include "xirrt/device.h"

namespace xirrt {

struct TuneOptions {
  LoadOptions load;
  /// Relative to the larger of an item and its output's RMS. By default 1e-12 for f64 throughout, else 1e-5.
  std::optional<double> tolerance;
  std::function<void(int done, int all)> progress;
};

/// A choice that won, with the seconds in one run before and after it.
struct Gain {
  Choice choice;
  double before = 0, after = 0;
  bool wholeRun = false;  ///< Whether those are of the whole run, and not of the value's kernels.
};

struct Tuned {
  std::string target;
  int candidates = 0;
  std::vector<std::string> dropped;  ///< Each names a candidate and its fault.
  std::vector<Gain> gains;
  std::string schedule;  ///< TOML.
};

Tuned tune(const std::shared_ptr<const Bundle>& bundle, const Device& device, std::span<const Array> inputs,
           const TuneOptions& options);

}  // namespace xirrt
