// A target with its texts, before they have names in a bundle.
#pragma once

#include "xirrt/bundle.h"

namespace xir {

struct CompiledTarget {
  xirrt::Target target;  ///< But for its modules and plan.
  std::string plan;
  std::vector<std::string> sources;
  std::vector<size_t>
      fingerprints;  ///< By kernel, if asked for; equal for kernels that differ only in names.

  /// Moves the texts into a folder of the bundle, and gives the whole target.
  xirrt::Target storeIn(xirrt::Bundle& bundle, const std::string& folder) && {
    target.plan = folder + "/plan.txt";
    bundle.files[target.plan] = std::move(plan);
    for (std::string& source : sources) {
      target.modules.push_back({.source = folder + '/' + std::to_string(target.modules.size()) + ".cl"});
      bundle.files[target.modules.back().source] = std::move(source);
    }
    return std::move(target);
  }
};

}  // namespace xir
