// WebGPU in a build that lacked wgpu-native's headers.
#include "xirrt/webgpu.h"

namespace xirrt {

std::vector<Device> webGpuDevices() { return {}; }

std::string noWebGpuAdvice() {
  return "this runtime was built without WebGPU; install wgpu-native 27, and configure with "
         "-DXIR_WGPU_ROOT=ITS_PREFIX";
}

std::optional<ShaderFault> findShaderFault(const std::string& /*wgsl*/) { return std::nullopt; }

}  // namespace xirrt
