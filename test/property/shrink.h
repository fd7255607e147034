// Reduces a case that shows a fault to a small one that still does.
#pragma once

#include <functional>

#include "generator.h"

namespace xir::property {

/// `isFaulty` holds for `start` and for the result, which no single further edit improves.
Case shrink(Case start, const std::function<bool(const Case&)>& isFaulty);

}  // namespace xir::property
