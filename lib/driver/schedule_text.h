// A schedule as TOML that reads back as the same schedule. Keys that have their defaults are left out.
#pragma once

#include "xir/schedule/schedule.h"
#include "xirrt/manifest.h"

namespace xir {

/// Everything but the `[kernel]` tables.
std::string preambleOf(const Schedule& schedule);

xirrt::Choice tableOf(const std::string& value, const KernelChoice& choice);

}  // namespace xir
