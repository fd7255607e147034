// The functions of elementary.h, computed on the host.
#pragma once

#include <cstdint>

namespace xir::math {

enum class Function : uint8_t { Exp, Log, Sin, Cos, Pow };

/// Only `Pow` reads `y`.
float compute(Function function, float x, float y = 0);
double compute(Function function, double x, double y = 0);

}  // namespace xir::math
