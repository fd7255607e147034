#include "driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "../driver.h"
#include "loader.h"
#include "transfer.h"

namespace xirrt::opencl {
namespace {

/// Copying this much aside costs less than waiting for its upload.
constexpr size_t kMostStagedBytes = 32 << 10;
constexpr size_t kMostStagedWrites = 4096;

/// A context may take half a second and hundreds of megabytes, so a device's open sessions share one.
class SharedContexts {
 public:
  std::shared_ptr<_cl_context> of(const Hardware& hardware) {
    const std::scoped_lock lock(mutex_);
    if (auto context = byDevice_[hardware.id].lock()) return context;
    const std::array<cl_context_properties, 3> properties = {
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(hardware.platformId), 0};
    std::shared_ptr<_cl_context> context = create<Context>(
        "clCreateContext", clCreateContext, properties.data(), 1, &hardware.id, nullptr, nullptr);
    byDevice_[hardware.id] = context;
    return context;
  }

  /// A command that ends abnormally may leave its context unusable, so later sessions get another.
  void withdraw(const std::shared_ptr<_cl_context>& context) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(byDevice_, [&](const auto& entry) { return entry.second.lock() == context; });
  }

 private:
  std::mutex mutex_;
  std::map<cl_device_id, std::weak_ptr<_cl_context>> byDevice_;
};

SharedContexts& sharedContexts() {
  static SharedContexts contexts;
  return contexts;
}

cl_mem handleOf(const Block& block) { return static_cast<cl_mem>(block.memory.get()); }

/// A launch with a kernel object of its own, so that its arguments stay set.
struct ReadyLaunch {
  const Kernel* kernel;
  KernelObject object;
  std::vector<int64_t> given;  ///< For each argument, the trip or the serial of the block that it has.
  std::vector<size_t> grid, group;
  int64_t lastWait = -1;  ///< The number of waits before it was last queued.
};

struct Command {
  Event event;
  std::optional<int> launch;
};

class OpenClDriver final : public Driver {
 public:
  OpenClDriver(const Hardware& hardware, const Bundle& bundle, const LoadOptions& options,
               cl_command_queue queue, std::future<Array> ringPages, Report& report)
      : cpu_(hardware.cpu),
        onHost_(!hardware.distant),
        profile_(options.profile),
        // NVIDIA's driver reports a crash in the wait itself.
        keepsEvents_(profile_ || hardware.computeCapability == 0),
        context_(queue ? retain(queryQueue<cl_context>(queue, CL_QUEUE_CONTEXT))
                       : sharedContexts().of(hardware)),
        queue_(queue ? retain(queue)
                     : create<Queue>("clCreateCommandQueue", clCreateCommandQueue, context_.get(),
                                     hardware.id, profile_ ? CL_QUEUE_PROFILING_ENABLE : 0)),
        loaded_(loadTarget(context_.get(), hardware, bundle, options, report)),
        transfers_(context_.get(), queue_.get(), hardware.distant, std::move(ringPages)) {}

  /// Queued writes may still read what was staged.
  ~OpenClDriver() override {
    if (!staged_.empty() && !ForkWatch<kLibrary>::inChild()) clFinish(queue_.get());
  }

  const Target& target() const override { return *loaded_.target; }
  bool onHost() const override { return onHost_; }
  bool sharesHostMemory() const override { return cpu_; }

  // OpenCL refuses a buffer of no bytes.
  std::shared_ptr<void> allocate(const Block& block) override {
    refuseForkedChild();
    const cl_mem_flags flags =
        (block.borrowed ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE) | (block.host ? CL_MEM_USE_HOST_PTR : 0);
    return create<Memory>("clCreateBuffer", clCreateBuffer, context_.get(), flags,
                          std::max<size_t>(block.bytes, 1),
                          block.host ? block.host->bytes().data() : nullptr);
  }

  std::shared_ptr<void> adopt(NativeBuffer buffer, int64_t bytes, std::optional<int64_t> alignment) override {
    auto* const memory = static_cast<cl_mem>(buffer);
    const auto ask = [&]<class T>(T, cl_mem_info question) {
      return query<T>("clGetMemObjectInfo", clGetMemObjectInfo, memory, question);
    };
    if (ask(cl_context{}, CL_MEM_CONTEXT) != context_.get())
      throw Error("the buffer belongs to another context");
    if (ask(cl_mem_object_type{}, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
      throw Error("the object is no buffer");
    if (alignment && (ask(cl_mem_flags{}, CL_MEM_FLAGS) & CL_MEM_WRITE_ONLY))
      throw Error("the buffer is CL_MEM_WRITE_ONLY, but kernels read it");
    if (alignment && ask(uintptr_t{}, CL_MEM_HOST_PTR) % *alignment != 0)
      throw Error(fmt::format("the buffer lies over memory that is not aligned to {} bytes", *alignment));
    if (const size_t size = ask(size_t{}, CL_MEM_SIZE); std::cmp_less(size, bytes))
      throw Error(fmt::format("the buffer has {} bytes, but the items take {}", size, bytes));
    check(clRetainMemObject(memory), "clRetainMemObject");
    return Memory(memory);
  }

  NativeBuffer expose(const Block& block) override { return handleOf(block); }

  void write(const Block& to, std::span<const std::byte> bytes) override {
    if (bytes.size() > kMostStagedBytes) return wait([&] { transfers_.write(handleOf(to), bytes); });
    if (staged_.size() == kMostStagedWrites) finish();
    const std::vector<std::byte>& copy = staged_.emplace_back(bytes.begin(), bytes.end());
    enqueue("clEnqueueWriteBuffer", {}, clEnqueueWriteBuffer, handleOf(to), CL_FALSE, 0, copy.size(),
            copy.data());
  }

  void read(const Block& from, std::span<std::byte> bytes) override {
    wait([&] { transfers_.read(handleOf(from), bytes); });
  }

  void copy(const Block& from, const Block& to, const Copy& range) override {
    enqueue("clEnqueueCopyBuffer", {}, clEnqueueCopyBuffer, handleOf(from), handleOf(to), range.fromOffset,
            range.toOffset, range.bytes);
  }

  void prepare(const Launch& launch) override {
    const Kernel& kernel = target().kernels[launch.kernel];
    const bool flat = launch.grid.empty();
    const Shape grid = flat ? Shape{launch.groups * kernel.workGroup} : launch.grid;
    const Shape group = flat ? Shape{kernel.workGroup} : launch.group;
    launches_.push_back({&kernel, createKernel(loaded_.programs[kernel.module], kernel.name),
                         std::vector<int64_t>(launch.arguments.size(), -1),
                         std::vector<size_t>(grid.begin(), grid.end()),
                         std::vector<size_t>(group.begin(), group.end())});
  }

  void launch(int number, std::span<const Given> arguments) override {
    refuseForkedChild();
    ReadyLaunch& ready = launches_[number];
    setArguments(ready, arguments);
    enqueue("clEnqueueNDRangeKernel", number, clEnqueueNDRangeKernel, ready.object.get(),
            static_cast<cl_uint>(ready.grid.size()), nullptr, ready.grid.data(),
            ready.group.empty() ? nullptr : ready.group.data());
    ready.lastWait = waits_;
  }

  void finish() override {
    wait([&] { check(clFinish(queue_.get()), "clFinish"); });
  }

  std::vector<Timing> takeTimings() override { return std::exchange(timings_, {}); }

 private:
  /// Calls one of the `clEnqueue…` functions, less its queue and its events.
  void enqueue(std::string_view call, std::optional<int> launch, auto function, auto... arguments) {
    refuseForkedChild();
    cl_event event = nullptr;
    check(function(queue_.get(), arguments..., 0, nullptr, keepsEvents_ ? &event : nullptr), call,
          launch ? launches_[*launch].kernel->name : std::string_view());
    if (keepsEvents_) commands_.push_back({Event(event), launch});
  }

  /// Makes a call that waits for the queue. That is where a kernel's crash comes to light, though OpenCL
  /// promises to report it only to those who wait for the kernel's own event.
  void wait(const auto& call) {
    refuseForkedChild();
    const std::vector<Command> commands = std::exchange(commands_, {});
    std::vector<cl_event> events;
    events.reserve(commands.size());
    for (const Command& command : commands) events.push_back(command.event.get());
    try {
      call();
      if (!events.empty()) check(clWaitForEvents(events.size(), events.data()), "clWaitForEvents");
    } catch (const DeviceError& fault) {
      sharedContexts().withdraw(context_);
      throw DeviceError(fault.what() + suspects());
    }
    staged_.clear();
    ++waits_;
    for (const Command& command : commands)
      if (profile_ && command.launch) timings_.push_back(timingOf(command));
  }

  static Timing timingOf(const Command& command) {
    const auto at = [&](cl_profiling_info moment) {
      return query<cl_ulong>("clGetEventProfilingInfo", clGetEventProfilingInfo, command.event.get(), moment);
    };
    return {*command.launch, at(CL_PROFILING_COMMAND_QUEUED), at(CL_PROFILING_COMMAND_START),
            at(CL_PROFILING_COMMAND_END)};
  }

  std::string suspects() const {
    constexpr size_t kMostNamed = 8;
    std::vector<std::string_view> names;
    for (const ReadyLaunch& ready : launches_)
      if (ready.lastWait == waits_ && names.size() <= kMostNamed &&
          std::ranges::count(names, ready.kernel->name) == 0)
        names.emplace_back(ready.kernel->name);
    if (names.size() > kMostNamed) names.back() = "...";
    return names.empty() ? "" : fmt::format("; it waited for kernel {}", fmt::join(names, ", "));
  }

  static void setArguments(ReadyLaunch& ready, std::span<const Given> arguments) {
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      const auto set = [&](int64_t mark, const auto& value) {
        if (ready.given[i] == mark) return;
        ready.given[i] = -1;  // A call that fails may leave the argument unset.
        check(clSetKernelArg(ready.object.get(), i, sizeof value, &value), "clSetKernelArg",
              ready.kernel->name);
        ready.given[i] = mark;
      };
      const auto [block, trip] = arguments[i];
      block ? set(block->serial, handleOf(*block)) : set(trip, cl_long{trip});
    }
  }

  const bool cpu_, onHost_, profile_, keepsEvents_;
  std::shared_ptr<_cl_context> context_;
  Queue queue_;
  LoadedTarget loaded_;
  Transfers transfers_;
  std::vector<ReadyLaunch> launches_;
  std::vector<std::vector<std::byte>> staged_;  ///< What queued writes read.
  std::vector<Command> commands_;               ///< Since the last wait.
  std::vector<Timing> timings_;
  int64_t waits_ = 0;
};

}  // namespace

std::unique_ptr<Executor> load(const Hardware& hardware, const Bundle& bundle, const LoadOptions& options,
                               cl_command_queue queue) {
  refuseForkedChild();
  Report report;
  // A caller with a queue of its own is likely to keep its arrays on the device.
  auto ringPages = hardware.distant && !queue ? expectTransfers(bundle.manifest) : std::future<Array>();
  auto driver =
      std::make_unique<OpenClDriver>(hardware, bundle, options, queue, std::move(ringPages), report);
  return makeExecutor(std::move(driver), std::move(report), bundle, options);
}

}  // namespace xirrt::opencl
