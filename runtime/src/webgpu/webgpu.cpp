#include "xirrt/webgpu.h"

#include <fmt/format.h>

#include <cstdio>
#include <sstream>

#include "driver.h"
#include "xirrt/print.h"

namespace xirrt {
namespace {

/// wgpu gives a fault only as text: `... error: MESSAGE`, a picture of the source under `┌─
/// NAME:LINE:COLUMN`, and then, for a fault of validation, a line for each cause.
ShaderFault readFault(const std::string& text) {
  ShaderFault fault;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, line.find_first_not_of(' '));
    if (const size_t at = line.find("error: "); fault.message.empty() && at != std::string::npos) {
      fault.message = line.substr(at + 7);
    } else if (line.starts_with("┌─") && fault.line == 0) {
      std::sscanf(line.c_str(), "%*[^:]:%d:%d", &fault.line, &fault.column);
    } else if (line.starts_with("= ") && !line.starts_with("= note")) {
      fault.message += (fault.message.empty() ? "" : ": ") + line.substr(2);
    }
  }
  if (fault.message.empty()) fault.message = text;
  return fault;
}

}  // namespace

std::vector<Device> webGpuDevices() {
  std::vector<Device> devices;
  for (const webgpu::Adapter& adapter : webgpu::findAdapters().all) {
    devices.push_back(
        {fmt::format("webgpu:{}", devices.size()),
         adapter.name,
         fmt::format(
             "{}, buffers up to {}; WebGPU, driver {}", adapter.type == WGPUAdapterType_CPU ? "CPU" : "GPU",
             formatBytes(static_cast<int64_t>(adapter.limits.maxStorageBufferBindingSize)), adapter.driver),
         [&adapter](const Bundle& bundle, const LoadOptions& options) {
           return webgpu::load(adapter, bundle, options);
         },
         {webgpu::kTarget},
         !webgpu::usesHostMemory(adapter)});
  }
  return devices;
}

std::string noWebGpuAdvice() {
  const std::string& fault = webgpu::findAdapters().fault;
  if (!fault.empty())
    return fmt::format("WebGPU needs wgpu-native 27 ({}); install it, and set XIR_WGPU_LIBRARY to its path",
                       fault);
  return "no WebGPU device was found; install your GPU's Vulkan driver, or lavapipe for the CPU (on Debian "
         "and Ubuntu: "
         "apt install mesa-vulkan-drivers)";
}

std::optional<ShaderFault> findShaderFault(const std::string& wgsl) {
  const std::vector<webgpu::Adapter>& adapters = webgpu::findAdapters().all;
  if (adapters.empty()) return std::nullopt;
  webgpu::Gpu gpu(adapters.back());
  gpu.compile(wgsl);
  const std::string fault = gpu.takeFault();
  return fault.empty() ? std::nullopt : std::optional(readFault(fault));
}

}  // namespace xirrt
