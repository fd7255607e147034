// A CPU that loads a tile and then works on it leaves its memory idle meanwhile. So a tile that covers one
// stretch of a large array asks for the next stretch, a little in each trip of its loops.
#pragma once

#include "xir/kernel/builder.h"

namespace xir {

/// Adds prefetches to the builder's open block, which holds one whole tile.
void prefetchNextTile(KernelBuilder& builder);

}  // namespace xir
