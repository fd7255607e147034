// What the target webgpu asks of a program.
#pragma once

#include "xir/driver/compile.h"

namespace xir {

/// Throws an Error if the program, once narrowed, needs what WGSL cannot promise.
void checkForWebGpu(const Program& program, const CompileOptions& options);

/// The site numbered `kCutLoopSite`.
xirrt::Site cutLoopSite();

}  // namespace xir
