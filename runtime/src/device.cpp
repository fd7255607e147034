#include "xirrt/device.h"

#include <fmt/format.h>

#include "opencl/executor.h"
#include "xirrt/print.h"

namespace xirrt {

std::string_view nameOf(Code code) {
  return std::array{"binary", "source", "spirv"}[static_cast<size_t>(code)];
}

const std::string& fileOf(const Module& module, Code code) {
  return code == Code::Binary ? module.binary : code == Code::Source ? module.source : module.spirv;
}

std::vector<Device> listDevices() {
  std::vector<Device> devices;
  for (const opencl::Hardware& hardware : opencl::findHardware()) {
    const std::string_view kind = hardware.gpu ? "GPU" : hardware.cpu ? "CPU" : "accelerator";
    devices.push_back({fmt::format("opencl:{}", devices.size()), hardware.name,
                       fmt::format("{}, {}, {}{}; {}, driver {}", kind, formatBytes(hardware.memoryBytes),
                                   hardware.fp64 ? "f64" : "no f64", hardware.spirv ? ", SPIR-V" : "",
                                   hardware.platform, hardware.driver),
                       [hardware](const Bundle& bundle, const LoadOptions& options) {
                         return opencl::makeExecutor(hardware, bundle, options);
                       }});
  }
  return devices;
}

Device findDevice(const std::string& id) {
  std::string known;
  for (Device& device : listDevices()) {
    if (device.id == id) return std::move(device);
    known += fmt::format("\n  {}  {}", device.id, device.name);
  }
  if (known.empty()) throw Error(std::string(noDeviceAdvice()));
  throw Error(fmt::format("there is no device {}; the OpenCL devices are:{}", id, known));
}

std::string_view noDeviceAdvice() {
  return "no OpenCL device was found; install your GPU's OpenCL driver, or PoCL for the CPU (on Debian and "
         "Ubuntu: "
         "apt install pocl-opencl-icd), or use --device interp";
}

}  // namespace xirrt
