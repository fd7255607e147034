// Which of a bundle's targets suit a device, as far as can be told without building anything.
#pragma once

#include <string>
#include <vector>

#include "hardware.h"
#include "xirrt/manifest.h"

namespace xirrt::opencl {

/// The names of the targets that the device may run, the fastest first.
std::vector<std::string> targetsFor(const Hardware& hardware);

/// The targets to try, the fastest first, or only the one that is `forced`. Having none is an Error.
std::vector<const Target*> rankTargets(const Manifest& manifest, const Hardware& hardware,
                                       const std::string& forced);

/// Throws an Error that says what to do, unless the kernel's work-group is within what `who` allows.
void checkWorkGroup(const Kernel& kernel, int64_t allowed, std::string_view who);

/// Throws an Error that says what the target needs and the device lacks.
void checkFit(const Manifest& manifest, const Target& target, const Hardware& hardware);

}  // namespace xirrt::opencl
