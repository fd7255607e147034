#include "executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "../failure.h"
#include "buffers.h"
#include "loader.h"
#include "profiler.h"
#include "xirrt/convert.h"

namespace xirrt::opencl {
namespace {

/// The host waits after this many launches and trips, which bounds the queue and how long a loop runs on
/// after a failure. A wait costs about as much as a few launches.
constexpr int64_t kStepsBetweenWaits = 4096;

/// A launch with a kernel object of its own, so that its arguments stay set.
struct ReadyLaunch {
  const Launch* launch;
  const Kernel* kernel;
  KernelObject object;
  std::vector<cl_uint> changing;  ///< The arguments that are aliases or counters.
};

/// A loop with its body, or else an index among the ready launches.
struct ReadyStep {
  const Loop* loop = nullptr;
  std::vector<ReadyStep> body;
  int launch = 0;
};

class OpenClExecutor final : public Executor {
 public:
  OpenClExecutor(Hardware hardware, const Bundle& bundle, const LoadOptions& options)
      : hardware_(std::move(hardware)),
        manifest_(bundle.manifest),
        profile_(options.profile),
        context_(
            create<Context>("clCreateContext", clCreateContext, nullptr, 1, &hardware_.id, nullptr, nullptr)),
        queue_(create<Queue>("clCreateCommandQueue", clCreateCommandQueue, context_.get(), hardware_.id,
                             profile_ ? CL_QUEUE_PROFILING_ENABLE : 0)),
        loaded_(loadTarget(context_, hardware_, bundle, options, report_)),
        target_(*loaded_.target),
        buffers_(context_, queue_, hardware_, bundle, target_),
        status_(manifest_.sites) {
    const auto status = std::ranges::find(target_.buffers, Buffer::Kind::Status, &Buffer::kind);
    if (status != target_.buffers.end()) statusBuffer_ = static_cast<int>(status - target_.buffers.begin());
    steps_ = prepare(target_.steps);
    if (options.candidate) spoilOutputs();
  }

  void upload(int input, const Array& array) override {
    const Port& port = manifest_.inputs[input];
    const Array items =
        convertItems(array, port.deviceScalar, fmt::format("input %{} is narrowed on the device", port.name));
    for (int index = 0; index < std::ssize(target_.buffers); ++index) {
      const Buffer& buffer = target_.buffers[index];
      if (buffer.kind == Buffer::Kind::Input && buffer.input == input && buffers_.fillInput(index, items))
        argumentsSet_ = false;
    }
  }

  void start() override {
    if (!argumentsSet_) setAllArguments();
    if (!statusClear_) {
      status_.reset();
      writeStatus();
      statusClear_ = true;
    }
    if (stepsSinceWait_ >= kStepsBetweenWaits) synchronize();
    // Further runs on the same inputs would only fail again.
    if (!status_.failed()) queueRun();
  }

  void wait() override {
    synchronize();
    if (!status_.failed()) return;
    statusClear_ = false;
    while (true) {
      if (const std::optional<std::string> message = status_.learn()) throw Error(*message);
      writeStatus();
      queueRun();
      synchronize();
    }
  }

  Array download(int output) override {
    const Port& port = manifest_.outputs[output];
    const Array items(Type{port.deviceScalar, port.type.shape});
    buffers_.read(target_.outputs[output], items.bytes());
    return convertItems(items, port.type.scalar, port.name);
  }

  const Report& report() const override { return report_; }

 private:
  /// New memory may hold an earlier session's results, which would hide a candidate that leaves items
  /// unwritten.
  void spoilOutputs() const {
    for (const int index : target_.outputs) {
      const Buffer& buffer = target_.buffers[index];
      if (buffer.kind == Buffer::Kind::Scratch)
        buffers_.write(index, std::vector(buffer.bytes, std::byte{0xff}));
    }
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
    ReadyLaunch ready{&launch, &kernel, createKernel(loaded_.programs[kernel.module], kernel.name)};
    for (cl_uint i = 0; i < launch.arguments.size(); ++i)
      if (changes(launch.arguments[i])) ready.changing.push_back(i);
    launches_.push_back(std::move(ready));
    if (profile_) report_.times.push_back({kernel.name, &launch});
    return static_cast<int>(launches_.size()) - 1;
  }

  bool changes(const Argument& argument) const {
    return argument.kind == Argument::Kind::Counter ||
           target_.buffers[argument.index].kind == Buffer::Kind::Alias;
  }

  void setArgument(const ReadyLaunch& ready, cl_uint position) const {
    const auto set = [&](const auto& value) {
      check(clSetKernelArg(ready.object.get(), position, sizeof value, &value), "clSetKernelArg",
            ready.kernel->name);
    };
    const Argument& argument = ready.launch->arguments[position];
    argument.kind == Argument::Kind::Counter ? set(loops_[argument.index].trip)
                                             : set(buffers_[argument.index]);
  }

  void setAllArguments() {
    for (const ReadyLaunch& ready : launches_)
      for (cl_uint i = 0; i < ready.launch->arguments.size(); ++i)
        if (!changes(ready.launch->arguments[i])) setArgument(ready, i);
    argumentsSet_ = true;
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
    const ReadyLaunch& ready = launches_[index];
    for (const cl_uint position : ready.changing) setArgument(ready, position);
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
    if (trips == 0) buffers_.queueCopy(carry.initial, carry.result, carry.bytes);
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
    if (!statusBuffer_ || profile_) check(clFinish(queue_.get()), "clFinish");
    if (profile_) profiler_.collect(report_);
    stepsSinceWait_ = 0;
  }

  void writeStatus() const {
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
  Context context_;
  Queue queue_;
  LoadedTarget loaded_;
  const Target& target_;
  Buffers buffers_;
  std::vector<ReadyLaunch> launches_;
  std::vector<ReadyStep> steps_;
  bool argumentsSet_ = false;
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
                                       const LoadOptions& options) {
  return std::make_unique<OpenClExecutor>(hardware, bundle, options);
}

}  // namespace xirrt::opencl
