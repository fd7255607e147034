// What is sure about the sign of a value's items, so that a check that cannot fail is never made. It holds
// with floats narrowed too. A NaN counts as having any sign that is claimed, since no check fires on one.
#pragma once

#include <span>

#include "xir/ir/program.h"

namespace xir::xetal {

enum class Sign : uint8_t { Any, NotNegative, Positive };

/// `signs` has those of the values in `program`.
Sign signOf(const Program& program, std::span<const Sign> signs, const Value& value);

}  // namespace xir::xetal
