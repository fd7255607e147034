// Prints kernels as WGSL, with no extensions. Their floats are f32; their few 64-bit integers become pairs of
// words.
#pragma once

#include <set>
#include <string>

#include "xir/kernel/dispatch.h"

namespace xir {

/// The source of one module.
class WgslModule {
 public:
  void add(const Kernel& kernel, const Dispatch& dispatch);
  size_t size() const { return kernels_.size(); }
  std::string text() const;

 private:
  std::set<std::string> functions_;  ///< Those among `kernels_`.
  std::string kernels_;
};

}  // namespace xir
