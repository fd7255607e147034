// Tiling: maps a group, or a stencil, to work-groups, lanes, registers and local memory, as a kernel.
#pragma once

#include "xir/fuse/fuse.h"
#include "xir/kernel/kernel.h"

namespace xir {

/// Where a stage lives in device memory.
struct Place {
  int buffer = 0;
  int64_t offset = 0, capacity = 0;  ///< In items: its start, and what the kernel may address.
  std::string name;
};

struct TileContext {
  StagePool& pool;
  const Device& device;
  const Schedule& schedule;
  std::function<Place(const Stage*)> placeOf;
  bool hasChecks = false;
  /// Gives up speed for memory: beside what its members keep, a kernel has one item of each type for each
  /// lane.
  bool frugal = false;
};

struct Tiled {
  Kernel kernel;
  std::vector<std::string> notes;  ///< The tiling, in words.
};

/// One kernel for the groups of a step.
void tileGroups(const TileContext& context, std::span<const Group> groups, Tiled& tiled);

/// A kernel that makes `stencil.steps` trips of the loop of `result`, or the last few.
void tileStencil(const TileContext& context, const Stage& result, const Stencil& stencil, Tiled& tiled);

}  // namespace xir
