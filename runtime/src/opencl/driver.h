// Drives OpenCL, on one in-order queue. A resident run costs the host one call for each launch, and one more
// for each argument that has changed.
#pragma once

#include <memory>

#include "hardware.h"
#include "xirrt/device.h"

namespace xirrt::opencl {

/// With no `queue`, the executor makes its own.
std::unique_ptr<Executor> load(const Hardware& hardware, const Bundle& bundle, const LoadOptions& options,
                               cl_command_queue queue = nullptr);

}  // namespace xirrt::opencl
