// Running the body of an `each` on many items at once, since one operation on a few numbers costs far more to
// dispatch than to do.
#pragma once

#include <optional>

#include "xir/ir/program.h"

namespace xir::interp {

/// `body` for `width` items: its first input, its output and whatever lies between gain a last axis of that
/// length. A run that succeeds gives the bits that the items would give one by one. A run that fails tells
/// nothing, since it may also fail under a false predicate. Nothing, if the body has an operation that is not
/// worth rewriting.
///
/// `exactProducts` says that the run forms the products of an f32 `matmul` in f64, though it holds values as
/// f32.
std::optional<Program> batched(const Program& body, int64_t width, bool exactProducts);

}  // namespace xir::interp
