#include "driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>

#include "../fit.h"
#include "recorder.h"

namespace xirrt::webgpu {
namespace {

/// A kernel may view any buffer as whole vectors, and none may be empty.
uint64_t padded(int64_t bytes) {
  constexpr int64_t kVectorBytes = 16;
  return (std::max<int64_t>(bytes, 1) + kVectorBytes - 1) / kVectorBytes * kVectorBytes;
}

/// A loop's launch sees two sets of buffers in turn, and carried inputs double that. A bind group keeps its
/// buffers alive, so no more are kept.
constexpr size_t kMostBindGroups = 8;

WGPUBuffer handleOf(const Block& block) { return static_cast<WGPUBuffer>(block.memory.get()); }

const Target& findTarget(const Manifest& manifest, const LoadOptions& options) {
  if (!options.target.empty() && options.target != kTarget)
    throw Error(fmt::format("a WebGPU device runs only the target {}, not {}", kTarget, options.target));
  if (options.code.value_or(Code::Source) != Code::Source || options.candidate)
    throw Error("the target webgpu has only source code, and no candidates");
  const auto found = std::ranges::find(manifest.targets, kTarget, &Target::name);
  if (found == manifest.targets.end())
    throw Error("the bundle has no target for WebGPU; compile with --target webgpu");
  return *found;
}

/// WebGPU does not say how much memory a separate GPU has.
Room roomOf(const Adapter& adapter) {
  const WGPULimits& limits = adapter.limits;
  return {.buffer = static_cast<int64_t>(
              std::min({limits.maxStorageBufferBindingSize, limits.maxBufferSize, uint64_t{INT64_MAX}})),
          .local = limits.maxComputeWorkgroupStorageSize,
          .onHost = usesHostMemory(adapter)};
}

struct ReadyKernel {
  BindGroupLayout layout;
  Pipeline pipeline;
};

struct ReadyLaunch {
  const ReadyKernel* kernel;
  std::vector<uint32_t> bindings;  ///< By argument.
  std::array<uint32_t, 3> groups;
  std::map<std::vector<int64_t>, BindGroup> bindGroups;  ///< By the serials of their blocks.
};

class WebGpuDriver final : public Driver {
 public:
  WebGpuDriver(const Adapter& adapter, const Bundle& bundle, const Target& target, bool profile)
      : target_(target),
        limits_(adapter.limits),
        onHost_(usesHostMemory(adapter)),
        gpu_(adapter),
        recorder_(gpu_, profile && adapter.timestamps) {
    for (const Module& module : target.modules) {
      if (module.source.empty()) throw Error("the target webgpu lacks its source code");
      shaders_.push_back(gpu_.compile(bundle.files.at(module.source)));
      gpu_.check("compile " + module.source);
    }
  }

  const Target& target() const override { return target_; }
  bool onHost() const override { return onHost_; }

  std::shared_ptr<void> allocate(const Block& block) override {
    return gpu_.allocate(padded(block.bytes),
                         WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
  }

  void write(const Block& to, std::span<const std::byte> bytes) override {
    recorder_.write(handleOf(to), bytes);
  }
  void read(const Block& from, std::span<std::byte> bytes) override { recorder_.read(handleOf(from), bytes); }
  void copy(const Block& from, const Block& to, const Copy& range) override {
    recorder_.copy(handleOf(from), handleOf(to), range);
  }
  void finish() override { recorder_.finish(); }
  std::vector<Timing> takeTimings() override { return recorder_.takeTimings(); }

  void prepare(const Launch& launch) override {
    std::vector<uint32_t> bindings = bindingsOf(launch);
    ReadyKernel& kernel = kernels_[launch.kernel];
    if (!kernel.pipeline) kernel = build(launch, bindings);
    launches_.push_back({&kernel, std::move(bindings), groupsOf(launch)});
  }

  void launch(int number, std::span<const Given> arguments) override {
    ReadyLaunch& ready = launches_[number];
    std::vector<int64_t> serials, trips;
    for (const auto& [block, trip] : arguments)
      block ? serials.push_back(block->serial) : trips.push_back(trip);
    auto known = ready.bindGroups.find(serials);
    if (known == ready.bindGroups.end()) {
      if (ready.bindGroups.size() == kMostBindGroups) ready.bindGroups.clear();
      known = ready.bindGroups.emplace(std::move(serials), bind(ready, arguments)).first;
    }
    recorder_.dispatch(number, ready.kernel->pipeline.get(), known->second.get(), trips, ready.groups);
  }

 private:
  std::vector<uint32_t> bindingsOf(const Launch& launch) const {
    std::vector<uint32_t> bindings;
    uint32_t next = 0;
    for (const Argument& argument : launch.arguments) {
      bindings.push_back(argument.kind == Argument::Kind::Counter                       ? kTripsBinding
                         : target_.buffers[argument.index].kind == Buffer::Kind::Status ? kStatusBinding
                                                                                        : next++);
    }
    if (std::ranges::count(bindings, kTripsBinding) > kTripsBytes / 16)
      throw Error(fmt::format("the kernel for {} has too many counters", launch.label));
    return bindings;
  }

  std::array<uint32_t, 3> groupsOf(const Launch& launch) const {
    std::array<int64_t, 3> groups = {launch.groups, 1, 1};
    for (size_t axis = 0; axis < launch.group.size(); ++axis)
      groups[axis] = launch.grid[axis] / launch.group[axis];
    if (std::ranges::max(groups) > limits_.maxComputeWorkgroupsPerDimension)
      throw Error(fmt::format("the launch for {} has too many work-groups for the device", launch.label));
    return {uint32_t(groups[0]), uint32_t(groups[1]), uint32_t(groups[2])};
  }

  /// All of a launch's counters share one binding.
  template <class Entry>
  static void addOnce(std::vector<Entry>& entries, const Entry& entry) {
    if (std::ranges::count(entries, entry.binding, &Entry::binding) == 0) entries.push_back(entry);
  }

  ReadyKernel build(const Launch& launch, std::span<const uint32_t> bindings) {
    std::vector<WGPUBindGroupLayoutEntry> entries;
    for (size_t i = 0; i < bindings.size(); ++i) {
      const bool trips = bindings[i] == kTripsBinding;
      const WGPUBufferBindingType type = trips ? WGPUBufferBindingType_Uniform
                                         : launch.arguments[i].written
                                             ? WGPUBufferBindingType_Storage
                                             : WGPUBufferBindingType_ReadOnlyStorage;
      addOnce(entries, {.binding = bindings[i],
                        .visibility = WGPUShaderStage_Compute,
                        .buffer = {.type = type, .hasDynamicOffset = trips}});
    }
    const WGPUBindGroupLayoutDescriptor ofGroup{.entryCount = entries.size(), .entries = entries.data()};
    ReadyKernel ready{BindGroupLayout(wgpuDeviceCreateBindGroupLayout(gpu_.device(), &ofGroup))};
    WGPUBindGroupLayout raw = ready.layout.get();
    const WGPUPipelineLayoutDescriptor ofPipeline{.bindGroupLayoutCount = 1, .bindGroupLayouts = &raw};
    const PipelineLayout layout(wgpuDeviceCreatePipelineLayout(gpu_.device(), &ofPipeline));
    const Kernel& kernel = target_.kernels[launch.kernel];
    const WGPUComputePipelineDescriptor descriptor{
        .layout = layout.get(),
        .compute = {.module = shaders_[kernel.module].get(), .entryPoint = viewOf(kernel.name)}};
    ready.pipeline.reset(wgpuDeviceCreateComputePipeline(gpu_.device(), &descriptor));
    gpu_.check("build the kernel for " + launch.label);
    return ready;
  }

  BindGroup bind(const ReadyLaunch& ready, std::span<const Given> arguments) {
    std::vector<WGPUBindGroupEntry> entries;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Block* block = arguments[i].block;
      addOnce(entries, {.binding = ready.bindings[i],
                        .buffer = block ? handleOf(*block) : recorder_.trips(),
                        .size = block ? padded(block->bytes) : kTripsBytes});
    }
    const WGPUBindGroupDescriptor descriptor{
        .layout = ready.kernel->layout.get(), .entryCount = entries.size(), .entries = entries.data()};
    BindGroup group(wgpuDeviceCreateBindGroup(gpu_.device(), &descriptor));
    gpu_.check("bind a kernel's buffers");
    return group;
  }

  const Target& target_;
  const WGPULimits& limits_;
  const bool onHost_;
  Gpu gpu_;
  Recorder recorder_;
  std::vector<Shader> shaders_;
  std::map<int, ReadyKernel> kernels_;
  std::deque<ReadyLaunch> launches_;
};

}  // namespace

std::unique_ptr<Executor> load(const Adapter& adapter, const Bundle& bundle, const LoadOptions& options) {
  const Target& target = findTarget(bundle.manifest, options);
  checkRoom(bundle.manifest, target, roomOf(adapter));
  return makeExecutor(std::make_unique<WebGpuDriver>(adapter, bundle, target, options.profile),
                      {kTarget, std::vector(target.modules.size(), Code::Source)}, bundle, options);
}

}  // namespace xirrt::webgpu
