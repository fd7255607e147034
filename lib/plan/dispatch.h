// Binds a kernel's buffers, and shapes its dispatch, by WebGPU's rules.
#pragma once

#include <string>

#include "xir/kernel/dispatch.h"

namespace xir {

/// The buffers that the kernel's parameters lie in.
std::vector<Dispatch::Binding> bindingsOf(const Kernel& kernel);

/// Whether a driver that bounds the trips of a lane might cut the kernel's loops short.
bool hasLongLoops(const Kernel& kernel);

/// Throws an Error, which names `label`, if the kernel is beyond 32-bit numbers of items or of work-groups.
Dispatch dispatchOf(const Kernel& kernel, const std::string& label);

/// Equal for dispatches under which equal kernels print the same.
std::string fingerprint(const Dispatch& dispatch, const Kernel& kernel);

}  // namespace xir
