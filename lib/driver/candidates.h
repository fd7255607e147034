// Candidates for the tuner: one target compiled again under other choices, each changing one key.
#pragma once

#include <functional>

#include "compiled_target.h"
#include "xir/schedule/schedule.h"

namespace xir {

/// Adds to the bundle's `tuning` those variations of `schedule` that give some value new kernels. `compile`
/// makes the target `device`, with fingerprints.
void addCandidates(xirrt::Bundle& bundle, const Device& device, const Schedule& schedule,
                   const std::function<CompiledTarget(const Schedule&)>& compile);

}  // namespace xir
