// The most memory that a run holds at once, found by making the run with a count of bytes for each array.
#pragma once

#include "walker.h"

namespace xir::interp {

/// No run that ends well holds fewer bytes at its peak, besides its inputs and the program's constants. What
/// a predicate or a dynamic count may leave undone does not count.
int64_t peakBytes(const Program& program, const Plain& plain = {});

/// Throws OutOfMemory, with the bytes needed and available, if the host has less than that free.
void requireRoom(const Program& program, const Plain& plain = {});

}  // namespace xir::interp
