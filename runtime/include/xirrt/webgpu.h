// WebGPU, through wgpu-native, which is opened only when one of these is called.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xirrt/device.h"

namespace xirrt {

/// GPUs first. There are none without wgpu-native.
std::vector<Device> webGpuDevices();

/// Why there are none, and what to do about it.
std::string noWebGpuAdvice();

struct ShaderFault {
  int line = 0, column = 0;  ///< From 1; or 0, if it has no place.
  std::string message;
};

/// The first fault in some WGSL. Nothing is found on a machine with no WebGPU device.
std::optional<ShaderFault> findShaderFault(const std::string& wgsl);

}  // namespace xirrt
