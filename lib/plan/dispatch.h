// Fits kernels to WebGPU's limits on bindings and on the sizes of a dispatch.
#pragma once

#include <functional>

#include "xir/kernel/dispatch.h"
#include "xirrt/manifest.h"

namespace xir {

/// The copies around a launch whose arrays are gathered.
struct Gathering {
  std::vector<xirrt::Copy> before, after;
  int64_t bytes = 0;
};

/// Where the kernel needs more than `mostBuffers`, its status included, moves its smallest into the one
/// buffer that `shared` gives.
Gathering gatherBuffers(Kernel& kernel, int64_t mostBuffers, const std::function<int()>& shared);

/// Whether a driver that bounds the trips of a lane might cut the kernel's loops short.
bool hasLongLoops(const Kernel& kernel);

/// Throws an Error, which names `label`, if the kernel is beyond 32-bit numbers of items or of work-groups.
Dispatch dispatchOf(const Kernel& kernel, const std::string& label);

/// Equal for dispatches under which equal kernels print the same.
std::string fingerprint(const Dispatch& dispatch, const Kernel& kernel);

}  // namespace xir
