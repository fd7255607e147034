// Gathers a target's kernels into modules, in the device's language.
#pragma once

#include <optional>

#include "compiled_target.h"
#include "xir/driver/compile.h"
#include "xir/emit/opencl.h"
#include "xir/emit/wgsl.h"

namespace xir {

class Modules {
 public:
  Modules(const Device& device, const CompileOptions& options, CompiledTarget& into)
      : device_(device), options_(options), compiled_(into) {}

  /// Each gives the number of the kernel's module. A hand-written one stands alone.
  int add(const Kernel& kernel, const Dispatch& dispatch);
  int add(const Handwritten& kernel, std::string code);
  /// Ends the module that generated kernels are joining.
  void close();

 private:
  const Device& device_;
  const CompileOptions& options_;
  CompiledTarget& compiled_;
  int open_ = 0;
  std::optional<OpenClModule> openCl_;
  std::optional<WgslModule> wgsl_;
};

}  // namespace xir
