// The cost model: how long a group takes, from its bytes, its arithmetic and how much of the device it fills.
#pragma once

#include "xir/fuse/group.h"

namespace xir {

struct Estimate {
  double microseconds = 0;  ///< With the launch.
  double bytes = 0, flops = 0;
  Strategy strategy = Strategy::Rows;
  /// Set if no strategy can run the group.
  std::string_view obstacle;
};

/// Under the quickest strategy that the device has.
Estimate estimate(ExprPool& exprs, const Group& group, const Device& device);

/// The local memory that is left for members once a team has its scratch space.
inline int64_t localBudget(const Device& device) { return device.localBytes - 8192; }

/// The share of its speed that a device reaches on `rows` independent rows of `width` items each.
double utilisation(const Device& device, double rows, double width);

/// The trips to expect of a loop.
inline double expectedTrips(const Stage& state) {
  return state.trips == kUnbounded ? 100 : double(state.trips);
}

}  // namespace xir
