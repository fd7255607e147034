// What the OpenCL devices of this machine are, and what they can do.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "api.h"

namespace xirrt::opencl {

struct Hardware {
  cl_device_id id = nullptr;  ///< Not owned: a root device, or that of a queue which is kept.
  cl_platform_id platformId = nullptr;
  std::string name, platform, driver;
  std::string versions;  ///< Of the platform and the device.
  std::string fault;     ///< Why the driver could say nothing of it, if so.
  bool gpu = false, cpu = false, bigEndian = false;
  bool outdated = false;  ///< It is older than OpenCL 1.2.
  bool distant = false;   ///< Its memory is not the host's.
  bool fp64 = false, int64 = true, spirv = false, roundsDivideAndSqrt = false;
  /// Of f32. OpenCL demands all three of f64.
  bool keepsSubnormals = false, fusesMultiplyAdd = false, roundsToNearest = true;
  int computeCapability = 0;  ///< NVIDIA's, as 90 for 9.0; 0 on other devices.
  int64_t memoryBytes = 0, bufferBytes = 0, localBytes = 0;
  int64_t workGroup = 0;
  std::array<int64_t, 3> groupSides = {INT64_MAX, INT64_MAX, INT64_MAX};
  int64_t addressBytes = 8, parameterBytes = 1024;
};

Hardware describeHardware(cl_device_id device);

/// GPUs first, then in the order of the platforms. Those with a fault come last.
std::vector<Hardware> findHardware();

}  // namespace xirrt::opencl
