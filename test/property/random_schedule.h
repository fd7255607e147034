// Random schedules: odd devices and odd choices, none of which may change a result.
#pragma once

#include <cstdint>
#include <string>

namespace xir::property {

/// TOML, with no `order`.
std::string randomSchedule(uint64_t seed);

}  // namespace xir::property
