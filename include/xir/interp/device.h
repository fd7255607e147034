// The interpreter as the runtime sees it: one more device, and the judge of the others. Both work on the
// program that a bundle carries, with its frozen inputs filled in.
#pragma once

#include <optional>
#include <span>

#include "xir/interp/check.h"
#include "xirrt/device.h"

namespace xir {

/// Its id is `interp`. It computes in the declared types, whatever the bundle narrows.
xirrt::Device interpreterDevice();

/// Compares the outputs that a device gave for the bundle's `inputs` with the interpreter's.
CheckReport checkOutputs(const xirrt::Bundle& bundle, std::span<const Array> inputs,
                         std::span<const Array> got, std::optional<double> tolerance);

}  // namespace xir
