// Planning: gives every stored stage a place in few buffers, and turns steps into the launches and loops of a
// target.
#pragma once

#include "xir/tile/tile.h"

namespace xir {

struct PlanRequest {
  StagePool& pool;
  const Graph& graph;
  const std::vector<Step>& steps;
  const Device& device;
  const Schedule& schedule;
  std::vector<int64_t> inputBytes;
  /// Keeps bytes in the bundle, and gives the name of their file.
  std::function<std::string(std::string_view)> keep;
  /// Takes each distinct kernel, and gives the number of its module.
  std::function<int(const Kernel&)> emit;
};

struct Plan {
  xirrt::Target target;  ///< But for its modules.
  std::string explanation;
};

Plan plan(const PlanRequest& request);

}  // namespace xir
