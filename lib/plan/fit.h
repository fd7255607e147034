// Fits kernels to a device's limits on arguments, local memory and the stack. Fusion keeps to those by
// estimate; here the finished kernel is measured.
#pragma once

#include <functional>

#include "xir/tile/tile.h"

namespace xir {

/// As `tileGroups`, but frugally if the kernel would otherwise take too much memory.
void tileToFit(const TileContext& context, std::span<const Group> groups, Tiled& tiled);

/// Throws an Error, which names `label`, if the kernel takes more local memory or stack than `device` has.
void requireRoom(const Kernel& kernel, const Device& device, const std::string& label);

/// The copies around a launch whose arrays are gathered.
struct Gathering {
  std::vector<xirrt::Copy> before, after;
  int64_t bytes = 0;
};

/// Where the kernel needs more arguments than `device` allows, moves its smallest buffers into the one that
/// `shared` gives.
Gathering gatherBuffers(Kernel& kernel, const Device& device, const std::function<int()>& shared);

}  // namespace xir
