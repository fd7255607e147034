#include "xirrt/device.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "opencl/driver.h"
#include "opencl/target_choice.h"
#include "xirrt/print.h"
#include "xirrt/webgpu.h"

namespace xirrt {
namespace {

std::mutex addedMutex;
std::vector<Device> added;

std::vector<Device> addedDevices() {
  const std::scoped_lock lock(addedMutex);
  return added;
}

Device describe(std::string id, const opencl::Hardware& hardware, std::shared_ptr<_cl_command_queue> queue) {
  const std::string_view kind = hardware.gpu ? "GPU" : hardware.cpu ? "CPU" : "accelerator";
  return {std::move(id),
          hardware.name,
          fmt::format("{}, {}, {}{}; {}, driver {}", kind, formatBytes(hardware.memoryBytes),
                      hardware.fp64 ? "f64" : "no f64", hardware.spirv ? ", SPIR-V" : "", hardware.platform,
                      hardware.driver),
          [hardware, queue = std::move(queue)](const Bundle& bundle, const LoadOptions& options) {
            return opencl::load(hardware, bundle, options, queue.get());
          },
          opencl::targetsFor(hardware),
          hardware.distant};
}

Device unusable(std::string id, const std::string& fault) {
  return {std::move(id), "unusable", fault,
          [fault](const Bundle&, const LoadOptions&) -> std::unique_ptr<Executor> {
            throw DeviceError("the device is unusable: " + fault);
          }};
}

}  // namespace

std::string_view nameOf(Code code) {
  return std::array{"binary", "source", "spirv"}[static_cast<size_t>(code)];
}

const std::string& fileOf(const Module& module, Code code) {
  return code == Code::Binary ? module.binary : code == Code::Source ? module.source : module.spirv;
}

void addDevice(Device device) {
  const std::scoped_lock lock(addedMutex);
  if (std::ranges::count(added, device.id, &Device::id) == 0) added.push_back(std::move(device));
}

std::vector<Device> openClDevices() {
  std::vector<Device> devices;
  for (const opencl::Hardware& hardware : opencl::findHardware()) {
    const std::string id = fmt::format("opencl:{}", devices.size());
    devices.push_back(hardware.fault.empty() ? describe(id, hardware, nullptr)
                                             : unusable(id, hardware.fault));
  }
  return devices;
}

std::vector<Device> listDevices() {
  std::vector<Device> devices = openClDevices();
  std::ranges::move(webGpuDevices(), std::back_inserter(devices));
  std::ranges::move(addedDevices(), std::back_inserter(devices));
  return devices;
}

Device findDevice(const std::string& id) {
  for (Device& device : addedDevices())
    if (device.id == id) return std::move(device);
  if (id == "interp") throw Error("the interpreter is missing; link libxirrt_interp, and add its device");
  std::string known, others;
  const bool webGpu = id.starts_with("webgpu:");
  for (Device& device : webGpu ? webGpuDevices() : openClDevices()) {
    if (device.id == id) return std::move(device);
    known += fmt::format("\n  {}  {}", device.id, device.name);
  }
  if (known.empty()) throw Error(webGpu ? noWebGpuAdvice() : std::string(noDeviceAdvice()));
  for (const Device& device : addedDevices())
    others += fmt::format("\nThere is also {}, {}.", device.id, device.name);
  throw Error(fmt::format("there is no device {}; the {} devices are:{}{}", id, webGpu ? "WebGPU" : "OpenCL",
                          known, others));
}

Device deviceOfQueue(void* queue) {
  using namespace opencl;
  if (!openLoader()) throw Error(std::string(noDeviceAdvice()));
  refuseForkedChild();
  auto* const raw = static_cast<cl_command_queue>(queue);
  if (queryQueue<cl_command_queue_properties>(raw, CL_QUEUE_PROPERTIES) &
      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    throw Error("the queue must run its commands in order");
  return describe("opencl", describeHardware(queryQueue<cl_device_id>(raw, CL_QUEUE_DEVICE)), retain(raw));
}

std::string_view noDeviceAdvice() {
  return "no OpenCL device was found; install your GPU's OpenCL driver, or PoCL for the CPU (on Debian and "
         "Ubuntu: apt install pocl-opencl-icd), or use --device interp";
}

}  // namespace xirrt
