// A contraction on a CPU, where each lane of the vectors is a row. The results of a few columns stay in
// registers while the terms go by, and each item of the right factor is broadcast, so that factor may lie any
// way in memory. The rest of a row's work then needs no exchange between lanes.
#pragma once

#include "row_tile.h"

namespace xir {

/// Computes, keeps and stores `member`, whose shape is `rowwise`.
void emitRowwise(RowTile& tile, const Member& member, const SweepShape& shape);

}  // namespace xir
