#include "executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "../failure.h"
#include "buffers.h"
#include "lifetimes.h"
#include "loader.h"
#include "profiler.h"
#include "xirrt/convert.h"

namespace xirrt::opencl {
namespace {

/// The host waits after this many launches and trips, which bounds the queue and how long a loop runs on
/// after a failure. A wait costs about as much as a few launches.
constexpr int64_t kStepsBetweenWaits = 4096;

/// A context may take half a second and hundreds of megabytes, so a device's open sessions share one.
std::shared_ptr<_cl_context> contextFor(cl_device_id device) {
  static std::mutex mutex;
  static std::map<cl_device_id, std::weak_ptr<_cl_context>> contexts;
  const std::scoped_lock lock(mutex);
  if (auto context = contexts[device].lock()) return context;
  std::shared_ptr<_cl_context> context =
      create<Context>("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  contexts[device] = context;
  return context;
}

/// A launch with a kernel object of its own, so that its arguments stay set.
struct ReadyLaunch {
  const Launch* launch;
  const Kernel* kernel;
  KernelObject object;
  std::vector<int64_t> given;  ///< For each argument, the trip or the serial of the block that it has.
};

/// A loop with its body, or else an index among the ready launches.
struct ReadyStep {
  const Loop* loop = nullptr;
  std::vector<ReadyStep> body;
  int launch = 0;
};

class OpenClExecutor final : public Executor {
 public:
  OpenClExecutor(Hardware hardware, const Bundle& bundle, const LoadOptions& options, cl_command_queue queue)
      : hardware_(std::move(hardware)),
        manifest_(bundle.manifest),
        profile_(options.profile),
        context_(queue ? retain(queryQueue<cl_context>(queue, CL_QUEUE_CONTEXT)) : contextFor(hardware_.id)),
        queue_(queue ? retain(queue)
                     : create<Queue>("clCreateCommandQueue", clCreateCommandQueue, context_.get(),
                                     hardware_.id, profile_ ? CL_QUEUE_PROFILING_ENABLE : 0)),
        loaded_(loadTarget(context_.get(), hardware_, bundle, options, report_)),
        target_(*loaded_.target),
        buffers_(context_.get(), queue_.get(), hardware_, bundle, target_),
        lifetimes_(target_),
        inputBuffers_(manifest_.inputs.size()),
        status_(manifest_.sites) {
    for (int index = 0; index < std::ssize(target_.buffers); ++index) {
      const Buffer& buffer = target_.buffers[index];
      if (buffer.kind == Buffer::Kind::Status) statusBuffer_ = index;
      if (buffer.kind == Buffer::Kind::Input) inputBuffers_[buffer.input] = index;
    }
    for (const int index : target_.outputs)
      if (target_.buffers[index].kind == Buffer::Kind::Scratch) results_.emplace(index, std::nullopt);
    steps_ = prepare(target_.steps);
    if (options.candidate) spoilOutputs();
  }

  void upload(int input, const Array& array, Binding binding) override {
    refuseForkedChild();
    const Port& port = manifest_.inputs[input];
    if (port.deviceScalar == port.type.scalar)
      return buffers_.fillInput(inputBuffers_[input], array, binding);
    const std::string context = fmt::format("input %{} is narrowed on the device", port.name);
    buffers_.fillInput(inputBuffers_[input], convertItems(array, port.deviceScalar, context), Binding::Share);
  }

  void adopt(int input, NativeBuffer buffer) override {
    buffers_.adoptInput(inputBuffers_[input], static_cast<cl_mem>(buffer));
  }

  void release(int input) override { buffers_.releaseInput(inputBuffers_[input]); }

  void carry(std::span<const Link> links) override {
    std::vector<Buffers::Share> blocks;
    blocks.reserve(links.size());
    for (const Link& link : links) blocks.push_back(buffers_.share(target_.outputs[link.output]));
    for (size_t i = 0; i < links.size(); ++i) {
      const int from = target_.outputs[links[i].output], to = inputBuffers_[links[i].input];
      buffers_.carryInput(to, blocks[i]);
      // The search for a failure runs the program again, and needs its inputs.
      if (!statusBuffer_ && results_.contains(from) && lifetimes_.endsBefore(to, from)) results_[from] = to;
    }
  }

  void checkpoint() override {
    checkpoint_.clear();
    if (!statusBuffer_) return;
    for (const int buffer : inputBuffers_) checkpoint_.push_back(buffers_.share(buffer));
  }

  void start() override {
    refuseForkedChild();
    if (!statusClear_) {
      status_.reset();
      writeStatus();
      statusClear_ = true;
    }
    // What a failed run carries may be anything, even a count that would keep a kernel busy for ever.
    const bool wary = target_.openLoops && !checkpoint_.empty() && stepsSinceWait_ > 0;
    if (wary || stepsSinceWait_ >= kStepsBetweenWaits) synchronize();
    if (status_.failed()) return;
    for (const auto& [buffer, dead] : results_) buffers_.makeWritable(buffer, dead);
    queueRun();
  }

  bool finish() override {
    synchronize();
    statusClear_ = !status_.failed();
    for (size_t i = 0; status_.failed() && i < checkpoint_.size(); ++i)
      buffers_.hold(inputBuffers_[i], checkpoint_[i]);
    checkpoint_.clear();
    return statusClear_;
  }

  std::string diagnose() override {
    while (true) {
      if (const std::optional<std::string> message = status_.learn()) return *message;
      writeStatus();
      queueRun();
      synchronize();
    }
  }

  void download(int output, const Array& into) override {
    const Port& port = manifest_.outputs[output];
    if (port.deviceScalar == port.type.scalar) return buffers_.read(target_.outputs[output], into.bytes());
    const Array narrow(Type{port.deviceScalar, port.type.shape});
    buffers_.read(target_.outputs[output], narrow.bytes());
    if (isFloat(port.deviceScalar)) {
      std::ranges::copy(narrow.items<float>(), into.items<double>().begin());
    } else {
      std::ranges::copy(narrow.items<int32_t>(), into.items<int64_t>().begin());
    }
  }

  std::optional<Array> handOver(int output, std::span<const Link> links) override {
    const Port& port = manifest_.outputs[output];
    const int buffer = target_.outputs[output];
    const auto needs = [&](const Link& link) { return target_.outputs[link.output] == buffer; };
    if (port.deviceScalar != port.type.scalar || std::ranges::any_of(links, needs)) return std::nullopt;
    return buffers_.handOver(buffer, port.type);
  }

  NativeBuffer outputBuffer(int output) override { return memoryOf(target_.outputs[output]); }

  void copyOutput(int output, NativeBuffer to) override {
    const Port& port = manifest_.outputs[output];
    const int64_t bytes = port.type.count() * bytesOf(port.deviceScalar);
    buffers_.checkForeign(static_cast<cl_mem>(to), bytes);
    buffers_.queueCopy(memoryOf(target_.outputs[output]), static_cast<cl_mem>(to), bytes);
  }

  const Report& report() override {
    report_.deviceBytes = buffers_.bytesHeld();
    return report_;
  }

 private:
  cl_mem memoryOf(int buffer) const { return buffers_[buffer].memory.get(); }

  /// New memory may hold an earlier session's results, which would hide a candidate that leaves items
  /// unwritten.
  void spoilOutputs() {
    for (const auto& [buffer, dead] : results_)
      buffers_.write(buffer, std::vector(target_.buffers[buffer].bytes, std::byte{0xff}));
  }

  std::vector<ReadyStep> prepare(const std::vector<Step>& steps) {
    std::vector<ReadyStep> ready;
    for (const Step& step : steps) {
      if (step.loop) ready.push_back({.loop = &*step.loop, .body = prepare(step.loop->body)});
      if (step.launch && step.launch->groups > 0) ready.push_back({.launch = prepare(*step.launch)});
    }
    return ready;
  }

  int prepare(const Launch& launch) {
    const Kernel& kernel = target_.kernels[launch.kernel];
    launches_.push_back({&launch, &kernel, createKernel(loaded_.programs[kernel.module], kernel.name),
                         std::vector<int64_t>(launch.arguments.size(), -1)});
    if (profile_) report_.times.push_back({kernel.name, &launch});
    return static_cast<int>(launches_.size()) - 1;
  }

  void setArguments(ReadyLaunch& ready) const {
    for (cl_uint i = 0; i < ready.given.size(); ++i) {
      const auto set = [&](int64_t mark, const auto& value) {
        if (ready.given[i] == mark) return;
        check(clSetKernelArg(ready.object.get(), i, sizeof value, &value), "clSetKernelArg",
              ready.kernel->name);
        ready.given[i] = mark;
      };
      const auto [kind, index] = ready.launch->arguments[i];
      kind == Argument::Kind::Counter ? set(loops_[index].trip, loops_[index].trip)
                                      : set(buffers_[index].serial, memoryOf(index));
    }
  }

  void queueRun() {
    report_.launches = 0;
    loops_.clear();
    queueSteps(steps_);
  }

  void queueSteps(const std::vector<ReadyStep>& steps) {
    for (const ReadyStep& step : steps)
      step.loop ? queueLoop(*step.loop, step.body) : queueLaunch(step.launch);
  }

  void queueLaunch(int index) {
    ReadyLaunch& ready = launches_[index];
    setArguments(ready);
    const size_t local = ready.kernel->workGroup, global = local * ready.launch->groups;
    cl_event event = nullptr;
    check(clEnqueueNDRangeKernel(queue_.get(), ready.object.get(), 1, nullptr, &global, &local, 0, nullptr,
                                 profile_ ? &event : nullptr),
          "clEnqueueNDRangeKernel", ready.kernel->name);
    if (profile_) profiler_.add(index, Event(event));
    ++report_.launches;
    ++stepsSinceWait_;
  }

  void queueLoop(const Loop& loop, const std::vector<ReadyStep>& body) {
    const Carry& carry = loop.carry;
    const int64_t trips = loop.dynamicTrips ? readTrips(*loop.dynamicTrips) : loop.trips;
    if (trips == 0) buffers_.queueCopy(memoryOf(carry.initial), memoryOf(carry.result), carry.bytes);
    loops_.push_back({&loop});
    for (int64_t trip = 0; trip < trips; ++trip) {
      loops_.back().trip = trip;
      if (++stepsSinceWait_ >= kStepsBetweenWaits) synchronize();
      if (!tripMatters()) break;
      buffers_.pointAlias(carry.current, trip == 0 ? carry.initial : carry.next);
      buffers_.pointAlias(carry.next, (trips - 1 - trip) % 2 == 0 ? carry.result : carry.spare);
      queueSteps(body);
    }
    loops_.pop_back();
  }

  int64_t readTrips(const TripCount& count) {
    const Array counts(Type{count.scalar, {count.count}});
    buffers_.read(count.buffer, counts.bytes());
    // A count that comes of a failed check may be absurd, so the loop needs to know of the failure.
    synchronize();
    const Array wide = convertItems(counts, Scalar::I64, "a count of trips");
    int64_t trips = 0;
    for (const int64_t item : wide.items<int64_t>()) trips = std::max(trips, item);
    return trips;
  }

  /// False once a failure is known that nothing in the innermost loop's coming trip, or its later ones, can
  /// precede.
  bool tripMatters() {
    if (!statusBuffer_) return true;
    keyPrefix_.clear();
    for (const auto& [loop, trip] : loops_) {
      if (!loop->site) {
        keyPrefix_.assign(1, loop->rootSite);
        break;
      }
      keyPrefix_.push_back(*loop->site);
      keyPrefix_.push_back(trip);
    }
    return status_.couldLower(keyPrefix_);
  }

  /// Waits for all that is queued. Reading the status, where there is one, is that wait.
  void synchronize() {
    if (statusBuffer_) buffers_.read(*statusBuffer_, std::as_writable_bytes(std::span(&status_.least(), 1)));
    if (!statusBuffer_ || profile_) buffers_.finish();
    if (profile_) profiler_.collect(report_);
    stepsSinceWait_ = 0;
  }

  void writeStatus() {
    if (statusBuffer_) buffers_.write(*statusBuffer_, std::as_bytes(status_.words()));
  }

  struct OpenLoop {
    const Loop* loop;
    cl_long trip = 0;
  };

  const Hardware hardware_;
  const Manifest& manifest_;
  const bool profile_;
  Report report_;
  std::shared_ptr<_cl_context> context_;
  Queue queue_;
  LoadedTarget loaded_;
  const Target& target_;
  Buffers buffers_;
  const Lifetimes lifetimes_;
  std::vector<int> inputBuffers_;
  /// The scratch buffers that hold outputs, each with the input that it may overwrite in place.
  std::map<int, std::optional<int>> results_;
  std::vector<Buffers::Share> checkpoint_;  ///< By input.
  std::vector<ReadyLaunch> launches_;
  std::vector<ReadyStep> steps_;
  Profiler profiler_;

  Status status_;
  std::optional<int> statusBuffer_;
  bool statusClear_ = false;     ///< The device's buffer is set for a first run, not for a search.
  std::vector<OpenLoop> loops_;  ///< Around the step being queued, the outermost first.
  std::vector<uint64_t> keyPrefix_;
  int64_t stepsSinceWait_ = 0;
};

}  // namespace

std::unique_ptr<Executor> makeExecutor(const Hardware& hardware, const Bundle& bundle,
                                       const LoadOptions& options, cl_command_queue queue) {
  return std::make_unique<OpenClExecutor>(hardware, bundle, options, queue);
}

}  // namespace xirrt::opencl
