// What the OpenCL devices of this machine are, and what they can do.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api.h"

namespace xirrt::opencl {

struct Hardware {
  cl_device_id id = nullptr;  ///< Not owned: a root device, or that of a queue which is kept.
  std::string name, platform, driver;
  std::string versions;  ///< Of the platform and the device.
  bool gpu = false, cpu = false;
  bool distant = false;  ///< Its memory is not the host's.
  bool fp64 = false, spirv = false, roundsDivideAndSqrt = false;
  /// Of f32. OpenCL demands all three of f64.
  bool keepsSubnormals = false, fusesMultiplyAdd = false, roundsToNearest = false;
  int computeCapability = 0;  ///< NVIDIA's, as 90 for 9.0; 0 on other devices.
  int64_t memoryBytes = 0, bufferBytes = 0, localBytes = 0;
  int64_t workGroup = 0;
};

Hardware describeHardware(cl_device_id device);

/// GPUs first, then in the order of the platforms.
std::vector<Hardware> findHardware();

}  // namespace xirrt::opencl
