// From a Program to stages, and the passes over stages that are the same for every device.
#pragma once

#include "xir/ir/program.h"
#include "xir/stage/stage.h"

namespace xir {

/// One stage for each operation that computes. `sites` receives the program's checks and regions. A
/// hand-written kernel that has a reference is replaced by it.
Graph lower(StagePool& pool, const Program& program, Order order, std::vector<xirrt::Site>& sites);

/// Replaces the items of loop states that only count, or never change, by their closed forms.
Graph findCounters(StagePool& pool, const Graph& graph);

/// Moves small work that depends on a loop's counter alone out of the loop, into tables over the counter.
Graph tabulate(StagePool& pool, const Graph& graph);

/// Substitutes maps into their readers wherever that repeats no work, or costs less than storing them.
Graph inlineMaps(StagePool& pool, const Graph& graph);

/// Cuts axes where a reshape merged them, so that divisions vanish and neighbouring stages share their rows.
Graph splitAxes(StagePool& pool, const Graph& graph);

/// Removes the stages that only copy another.
Graph forwardCopies(StagePool& pool, const Graph& graph);

}  // namespace xir
