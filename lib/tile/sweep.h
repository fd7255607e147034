// Emits one sweep: the team covers its anchors' inner axes and terms, a block at a time.
#pragma once

#include "matrix.h"

namespace xir {

void emitSweep(RowTile& tile, MatrixUnitUse& unit, const Phase& phase);

/// Calls `visit` with each point of `member` that this lane takes in a sweep of `shape`, which has no terms,
/// and with whether the lane owns it.
void forEachItem(RowTile& tile, const Member& member, const SweepShape& shape,
                 const std::function<void(const Point&, Instr*)>& visit);

/// Computes a group's sole contraction in register tiles, with its operands passed through local memory.
void emitStagedContraction(RowTile& tile, const Member& member);

/// `sum` with one more term of `stage`, which is `term`.
Instr* addTerm(Workshop& shop, const Stage& stage, Instr* sum, Expr term);

/// The guard under which the terms of `points` are wanted, or null.
Instr* guardOf(RowTile& tile, std::span<const Point> points);

}  // namespace xir
