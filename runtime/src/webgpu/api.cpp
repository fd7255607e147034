#include "api.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace xirrt::webgpu {
namespace {

/// The structures of the C API change from one major version to the next.
constexpr uint32_t kVersion = 27;

constexpr char kLibrary[] = "WebGPU";

/// With no session to ask about its display, Mesa's layer for choosing a device only prints an error. This
/// runs as the runtime is loaded, before any other thread can read the environment.
[[gnu::constructor]] void quietenDrivers() {
  if (!std::getenv("XDG_RUNTIME_DIR")) setenv("NODEVICE_SELECT", "1", /*overwrite=*/0);
}

/// Gives what is wrong, or nothing. The library is never closed.
std::string openLibrary() {
  const char* chosen = std::getenv("XIR_WGPU_LIBRARY");
  void* library = ::dlopen(chosen && *chosen ? chosen : "libwgpu_native.so", RTLD_NOW);
  if (!library) return ::dlerror();
  const bool whole = true XIRRT_WGPU_FUNCTIONS(XIRRT_FIND_FUNCTION);
  return whole && wgpuGetVersion() >> 24 == kVersion
             ? ""
             : fmt::format("the library is not wgpu-native {}", kVersion);
}

Adapter describe(WGPUAdapter handle) {
  WGPUAdapterInfo info{};
  wgpuAdapterGetInfo(handle, &info);
  Adapter adapter{handle, textOf(info.device), textOf(info.description), info.adapterType};
  wgpuAdapterInfoFreeMembers(info);
  wgpuAdapterGetLimits(handle, &adapter.limits);
  adapter.timestamps = wgpuAdapterHasFeature(handle, WGPUFeatureName_TimestampQuery) != 0;
  return adapter;
}

Adapters searchForAdapters() {
  Adapters found{.fault = openLibrary()};
  if (!found.fault.empty()) return found;
  ForkWatch<kLibrary>::start();
  // OpenGL would only list the same GPUs again.
  const WGPUInstanceExtras extras{.chain = {.sType = WGPUSType(WGPUSType_InstanceExtras)},
                                  .backends = WGPUInstanceBackend_Primary,
                                  .flags = WGPUInstanceFlag_DiscardHalLabels};
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  WGPUInstance instance = wgpuCreateInstance(&descriptor);
  std::vector<WGPUAdapter> handles(wgpuInstanceEnumerateAdapters(instance, nullptr, nullptr));
  wgpuInstanceEnumerateAdapters(instance, nullptr, handles.data());
  std::ranges::transform(handles, std::back_inserter(found.all), describe);
  std::ranges::stable_sort(found.all, {}, &Adapter::type);
  return found;
}

/// A callback's work: `first` is a string that takes the message, unless it has one.
void keepFirst(WGPUStringView message, void* first) {
  if (auto& text = *static_cast<std::string*>(first); text.empty()) text = textOf(message);
}

}  // namespace

std::string textOf(WGPUStringView view) {
  if (!view.data) return {};
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

const Adapters& findAdapters() {
  static const Adapters adapters = searchForAdapters();
  return adapters;
}

Gpu::Gpu(const Adapter& adapter) {
  ForkWatch<kLibrary>::refuseChild();
  const WGPUFeatureName timestamps = WGPUFeatureName_TimestampQuery;
  const auto note = [](const WGPUDevice*, auto /*kind*/, WGPUStringView message, void* text, void*) {
    keepFirst(message, text);
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = adapter.timestamps ? 1U : 0U,
      .requiredFeatures = &timestamps,
      .requiredLimits = &adapter.limits,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                 .callback = note,
                                 .userdata1 = &lost_},
      .uncapturedErrorCallbackInfo = {.callback = note, .userdata1 = &fault_}};
  // wgpu-native answers before it returns.
  const auto take = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* owner,
                       void* text) {
    static_cast<DeviceHandle*>(owner)->reset(device);
    if (!device) keepFirst(message, text);
  };
  wgpuAdapterRequestDevice(adapter.handle, &descriptor,
                           {nullptr, WGPUCallbackMode_AllowSpontaneous, take, &device_, &fault_});
  if (!device_) throw DeviceError(fmt::format("WebGPU could not open {}: {}", adapter.name, fault_));
  queue_.reset(wgpuDeviceGetQueue(device()));
}

void Gpu::check(std::string_view doing) {
  ForkWatch<kLibrary>::refuseChild();
  if (!lost_.empty()) throw DeviceError("the WebGPU device was lost: " + lost_);
  if (fault_.empty()) return;
  const std::string fault = takeFault();
  throw DeviceError(
      fmt::format("WebGPU could not {}: {}", doing, fault.substr(0, fault.find_last_not_of(" \n") + 1)));
}

Memory Gpu::allocate(uint64_t bytes, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes};
  Memory memory(wgpuDeviceCreateBuffer(device(), &descriptor));
  check(fmt::format("allocate {} bytes", bytes));
  return memory;
}

Shader Gpu::compile(std::string_view wgsl) const {
  const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, viewOf(wgsl)};
  const WGPUShaderModuleDescriptor descriptor{.nextInChain = &source.chain};
  return Shader(wgpuDeviceCreateShaderModule(device(), &descriptor));
}

}  // namespace xirrt::webgpu
