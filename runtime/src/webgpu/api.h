// wgpu-native's C API, opened on demand, with owned handles.
#pragma once

#include <wgpu.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../foreign.h"

namespace xirrt::webgpu {

// clang-format off
#define XIRRT_WGPU_FUNCTIONS(F) \
  F(wgpuAdapterGetInfo) F(wgpuAdapterGetLimits) F(wgpuAdapterHasFeature) F(wgpuAdapterInfoFreeMembers) \
  F(wgpuAdapterRelease) F(wgpuAdapterRequestDevice) F(wgpuBindGroupLayoutRelease) F(wgpuBindGroupRelease) \
  F(wgpuBufferGetConstMappedRange) F(wgpuBufferMapAsync) F(wgpuBufferRelease) F(wgpuBufferUnmap) \
  F(wgpuCommandBufferRelease) F(wgpuCommandEncoderBeginComputePass) \
  F(wgpuCommandEncoderCopyBufferToBuffer) F(wgpuCommandEncoderFinish) F(wgpuCommandEncoderRelease) \
  F(wgpuCommandEncoderResolveQuerySet) F(wgpuComputePassEncoderDispatchWorkgroups) \
  F(wgpuComputePassEncoderEnd) F(wgpuComputePassEncoderRelease) F(wgpuComputePassEncoderSetBindGroup) \
  F(wgpuComputePassEncoderSetPipeline) F(wgpuComputePipelineRelease) F(wgpuCreateInstance) \
  F(wgpuDeviceCreateBindGroup) F(wgpuDeviceCreateBindGroupLayout) F(wgpuDeviceCreateBuffer) \
  F(wgpuDeviceCreateCommandEncoder) F(wgpuDeviceCreateComputePipeline) F(wgpuDeviceCreatePipelineLayout) \
  F(wgpuDeviceCreateQuerySet) F(wgpuDeviceCreateShaderModule) F(wgpuDeviceGetQueue) F(wgpuDevicePoll) \
  F(wgpuDeviceRelease) F(wgpuGetVersion) F(wgpuInstanceEnumerateAdapters) F(wgpuPipelineLayoutRelease) \
  F(wgpuQuerySetRelease) F(wgpuQueueGetTimestampPeriod) F(wgpuQueueRelease) F(wgpuQueueSubmit) \
  F(wgpuQueueWriteBuffer) F(wgpuShaderModuleRelease)
// clang-format on

XIRRT_WGPU_FUNCTIONS(XIRRT_DECLARE_FUNCTION)

#define XIRRT_HANDLE(Name) Handle<WGPU##Name, wgpu##Name##Release>
using BindGroup = XIRRT_HANDLE(BindGroup);
using BindGroupLayout = XIRRT_HANDLE(BindGroupLayout);
using Commands = XIRRT_HANDLE(CommandBuffer);
using DeviceHandle = XIRRT_HANDLE(Device);
using Encoder = XIRRT_HANDLE(CommandEncoder);
using Memory = XIRRT_HANDLE(Buffer);
using Pass = XIRRT_HANDLE(ComputePassEncoder);
using Pipeline = XIRRT_HANDLE(ComputePipeline);
using PipelineLayout = XIRRT_HANDLE(PipelineLayout);
using Queries = XIRRT_HANDLE(QuerySet);
using Queue = XIRRT_HANDLE(Queue);
using Shader = XIRRT_HANDLE(ShaderModule);
#undef XIRRT_HANDLE

inline WGPUStringView viewOf(std::string_view text) { return {text.data(), text.size()}; }
std::string textOf(WGPUStringView view);

struct Adapter {
  WGPUAdapter handle = nullptr;  ///< Kept as long as the process runs.
  std::string name, driver;
  WGPUAdapterType type = WGPUAdapterType_Unknown;
  WGPULimits limits{};
  bool timestamps = false;
};

struct Adapters {
  std::vector<Adapter> all;  ///< Separate GPUs, then integrated ones, then CPUs.
  std::string fault;         ///< Why the library could not be used, if so.
};

/// Opens the library that XIR_WGPU_LIBRARY names, or else libwgpu_native.so. Nothing else here may be called
/// until this has found an adapter.
const Adapters& findAdapters();

/// A device with all that its adapter allows. wgpu reports faults through a callback, and this keeps the
/// first.
class Gpu {
 public:
  explicit Gpu(const Adapter& adapter);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  WGPUDevice device() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  /// Throws a DeviceError if anything since the last call has failed. After one, wgpu would end the process
  /// at a submission or a mapping, so this comes before each.
  void check(std::string_view doing);
  std::string takeFault() { return std::exchange(fault_, {}); }

  Memory allocate(uint64_t bytes, WGPUBufferUsage usage);
  Shader compile(std::string_view wgsl) const;

 private:
  std::string fault_, lost_;
  DeviceHandle device_;
  Queue queue_;
};

}  // namespace xirrt::webgpu
