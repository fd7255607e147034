// xirrun's command line, which docs/xirrun.md describes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "xirrt/device.h"

namespace xirrun {

struct Assignment {
  std::string key, value;
};

struct Flags {
  std::string bundle;
  std::string device = "opencl:0";
  std::vector<Assignment> bindings, outputs, carries;
  std::vector<std::pair<std::string, int64_t>> advances;
  std::vector<std::string> refreshes;
  xirrt::LoadOptions load;
  int64_t repeat = 1;
  std::optional<double> tolerance;
  std::string saveRepeats, trace, tune;
  bool listDevices = false, explain = false, check = false, time = false, bench = false;
};

/// The flags, or the exit status once help or a fault has been printed.
std::variant<Flags, int> parseFlags(int argc, const char* const* argv);

}  // namespace xirrun
