// The cost model: how long a group takes under its layout, from its bytes, its instructions and its
// latencies.
#pragma once

#include "xir/fuse/layout.h"

namespace xir {

struct Estimate {
  double microseconds = 0;  ///< With the launch.
  double bytes = 0, flops = 0;
  Strategy strategy = Strategy::Rows;
  int64_t lanes = 1, localBytes = 0;
  /// Whether its work-groups could as well have more lanes, which would take more rows.
  bool widens = false;
  /// Set if no strategy can run the group.
  std::string_view obstacle;
};

/// Under the quickest strategy that the device has.
Estimate estimate(ExprPool& exprs, const Group& group, const Device& device, const Schedule& schedule);

/// The local memory that is left for members once a team has its scratch space.
inline int64_t localBudget(const Device& device) { return device.localBytes - 8192; }

/// The trips to expect of a loop.
inline double expectedTrips(const Stage& state) {
  return state.trips == kUnbounded ? 100 : double(state.trips);
}

}  // namespace xir
