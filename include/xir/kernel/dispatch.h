// How a kernel meets WebGPU's rules. The planner decides this, and the WGSL printer follows it.
#pragma once

#include <cstdint>
#include <vector>

#include "xir/kernel/kernel.h"

namespace xir {

/// The most work-groups along one dimension of a dispatch.
inline constexpr int64_t kMostGroupsAlong = 65535;

/// A program for WebGPU begins its sites with this one, which reports a driver that cut a loop short.
inline constexpr int kCutLoopSite = 0;

struct Dispatch {
  /// A buffer is bound once, however many of the kernel's memories lie in it.
  struct Binding {
    int buffer = 0;
    bool written = false;
    std::vector<const Memory*> memories;
  };
  std::vector<Binding> bindings;
  /// The work-groups stand in this many rows of equal length, with perhaps a few to spare.
  int64_t rows = 1;
  /// Whether its loops are long enough that it must end by testing for `kCutLoopSite`.
  bool watchesLoops = false;
};

}  // namespace xir
