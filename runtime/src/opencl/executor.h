// Runs a bundle through OpenCL, on one in-order queue. A resident run costs the host one call for each
// launch, and one more for each argument that a loop changes.
#pragma once

#include <memory>

#include "hardware.h"
#include "xirrt/device.h"

namespace xirrt::opencl {

std::unique_ptr<Executor> makeExecutor(const Hardware& hardware, const Bundle& bundle,
                                       const LoadOptions& options);

}  // namespace xirrt::opencl
