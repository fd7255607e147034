// The flags that say where a trial runs, spelled as xirrun spells them.
#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>

#include "xirrt/device.h"

namespace xir::property {

struct DeviceFlags {
  std::string device = "opencl:0";
  /// Random kernels are never met again, and would only crowd the user's cache.
  xirrt::LoadOptions load{.cacheFolder = ""};

  void addTo(CLI::App& app) {
    std::map<std::string, xirrt::Code> codes;
    for (const xirrt::Code code : xirrt::kCodes) codes.emplace(nameOf(code), code);
    app.add_option("--device", device, "The device to run on")->capture_default_str();
    app.add_option("--target", load.target, "The target whose code runs");
    app.add_option_function<std::string>(
           "--code", [this, codes](const std::string& name) { load.code = codes.at(name); },
           "The form of the kernels")
        ->check(CLI::IsMember(codes));
  }
};

}  // namespace xir::property
