// Turns the events of launches into a Report's times.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "api.h"
#include "xirrt/device.h"

namespace xirrt::opencl {

class Profiler {
 public:
  /// `launch` is an index in `Report::times`.
  void add(int launch, Event event) { pending_.emplace_back(launch, std::move(event)); }

  /// Every launch that was added has ended.
  void collect(Report& report);

 private:
  std::vector<std::pair<int, Event>> pending_;
  std::optional<cl_ulong> origin_;
};

}  // namespace xirrt::opencl
