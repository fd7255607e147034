// Planning: gives every stored stage a place in few buffers, and turns steps into the launches and loops of a
// target.
#pragma once

#include "xir/handwritten/handwritten.h"
#include "xir/kernel/dispatch.h"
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
  /// Takes each distinct kernel, and gives the number of its module. Only WGSL has a dispatch.
  std::function<int(const Kernel&, const Dispatch&)> emit;
  /// Gives a hand-written kernel as it is launched, and the number of its module.
  std::function<std::pair<BuiltKernel, int>(const Handwritten&)> build;
};

struct Plan {
  xirrt::Target target;  ///< But for its modules.
  std::string explanation;
};

Plan plan(const PlanRequest& request);

}  // namespace xir
