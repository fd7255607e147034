// Turns a bundle's OpenCL C into SPIR-V and PTX, on all cores.
#pragma once

#include "xir/schedule/schedule.h"
#include "xirrt/bundle.h"

namespace xir {

/// Portable targets gain SPIR-V beside their source. Hopper's has PTX instead of it, since NVIDIA's compiler
/// refuses warp-group instructions in source. Candidates get only what they need to run.
void addBinaries(xirrt::Bundle& bundle, const Schedule& schedule);

}  // namespace xir
