// Prints kernels as OpenCL C 1.2: as work-items, as explicit vectors, or with inline PTX, as the device asks.
#pragma once

#include <map>
#include <set>
#include <string>

#include "xir/kernel/kernel.h"
#include "xir/schedule/schedule.h"

namespace xir {

/// The source of one module.
class OpenClModule {
 public:
  OpenClModule(const Device& device, xirrt::Order order) : device_(&device), order_(order) {}

  void add(const Kernel& kernel);
  size_t size() const { return kernels_.size(); }
  bool usesDouble() const { return usesDouble_; }
  std::string text() const;

 private:
  const Device* device_;
  xirrt::Order order_;
  std::map<std::string, std::string> helpers_;
  std::set<std::string> routines_;  ///< Those among `kernels_`, each before its first caller.
  std::string kernels_;
  bool usesDouble_ = false;
};

}  // namespace xir
