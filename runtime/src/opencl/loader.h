// Builds the best target of a bundle that a device will take. A form of code that fails gives way to the
// next, and then the target does.
#pragma once

#include <vector>

#include "hardware.h"
#include "xirrt/device.h"

namespace xirrt::opencl {

struct LoadedTarget {
  const Target* target = nullptr;
  std::vector<Program> programs;  ///< By module.
};

/// Records the choices and refusals in `report`. When nothing loads, the Error gives every reason.
LoadedTarget loadTarget(cl_context context, const Hardware& hardware, const Bundle& bundle,
                        const LoadOptions& options, Report& report);

}  // namespace xirrt::opencl
