// Prints kernels as OpenCL C 1.2: as work-items, as explicit vectors, or with inline PTX, as the device asks.
#pragma once

#include <map>
#include <string>

#include "xir/kernel/kernel.h"
#include "xir/schedule/schedule.h"

namespace xir {

/// The source of one module.
class OpenClModule {
 public:
  explicit OpenClModule(const Device& device) : device_(&device) {}

  void add(const Kernel& kernel);
  size_t size() const { return kernels_.size(); }
  bool usesDouble() const { return usesDouble_; }
  std::string text() const;

 private:
  const Device* device_;
  std::map<std::string, std::string> helpers_;
  std::string kernels_;
  bool usesDouble_ = false;
};

}  // namespace xir
