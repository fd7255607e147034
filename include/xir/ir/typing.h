// The typing rule of every operation: what it asks of its operands, and the type that it gives.
#pragma once

#include <optional>
#include <utility>

#include "xir/ir/program.h"

namespace xir {

/// The most items in one value, so that its size in bytes is at most 2^62. Lengths of 0 are left out of the
/// product, so strides cannot overflow either.
inline constexpr int64_t kMaxItems = int64_t{1} << 59;

/// The message names the operation, the broken rule and the operands' types, but no place.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// The type of `value`, whose operands are in `program`. Of `value.type`, only the parts that the operation
/// spells out are read. Throws TypeError.
Type inferType(const Program& program, const Value& value);

/// `first + index * step`, unless either operation overflows.
std::optional<int64_t> iotaItem(int64_t first, int64_t step, int64_t index);

/// The least and the greatest item of an integer array that has any.
std::pair<int64_t, int64_t> integerBounds(const Array& items);

}  // namespace xir
