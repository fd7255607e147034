// Runs a target through a Driver: inputs and outputs, the walk over steps and loops, and the search for a
// failure.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "buffers.h"
#include "failure.h"
#include "lifetimes.h"
#include "xirrt/convert.h"

namespace xirrt {
namespace {

/// The host waits after this many launches and trips, which bounds the queue and how long a loop runs on
/// after a failure. A wait costs about as much as a few launches.
constexpr int64_t kStepsBetweenWaits = 4096;

/// About as many as a trace viewer opens in a moment. The totals go on counting.
constexpr size_t kMostIntervals = 200'000;

double secondsBetween(uint64_t start, uint64_t end) {
  return end > start ? static_cast<double>(end - start) * 1e-9 : 0;
}

struct ReadyStep {
  const Step* step = nullptr;
  std::vector<ReadyStep> body;  ///< Of a loop.
  int launch = 0;               ///< The driver's number for it.
};

class QueueExecutor final : public Executor {
 public:
  QueueExecutor(std::unique_ptr<Driver> driver, Report report, const Bundle& bundle,
                const LoadOptions& options)
      : driver_(std::move(driver)),
        manifest_(bundle.manifest),
        profile_(options.profile),
        report_(std::move(report)),
        target_(driver_->target()),
        buffers_(*driver_, bundle),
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
    const Port& port = manifest_.inputs[input];
    if (port.deviceScalar == port.type.scalar)
      return buffers_.fillInput(inputBuffers_[input], array, binding);
    const std::string context = fmt::format("input %{} is narrowed on the device", port.name);
    buffers_.fillInput(inputBuffers_[input], convertItems(array, port.deviceScalar, context), Binding::Share);
  }

  void adopt(int input, NativeBuffer buffer) override {
    buffers_.adoptInput(inputBuffers_[input], buffer, manifest_.inputs[input].deviceScalar);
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
    const std::vector<Buffers::Share> checkpoint = std::exchange(checkpoint_, {});
    const bool wasClear = std::exchange(statusClear_, false);
    synchronize();
    if (!status_.failed()) {
      statusClear_ = wasClear;
      return true;
    }
    for (size_t i = 0; i < checkpoint.size(); ++i) buffers_.hold(inputBuffers_[i], checkpoint[i]);
    return false;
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

  NativeBuffer outputBuffer(int output) override {
    return driver_->expose(buffers_[target_.outputs[output]]);
  }

  void copyOutput(int output, NativeBuffer to) override {
    const Port& port = manifest_.outputs[output];
    buffers_.copyOut(target_.outputs[output], to, port.type.count() * bytesOf(port.deviceScalar));
  }

  const Report& report() override {
    report_.deviceBytes = buffers_.bytesHeld();
    return report_;
  }

 private:
  /// New memory may hold an earlier session's results, which would hide a candidate that leaves items
  /// unwritten.
  void spoilOutputs() {
    for (const auto& [buffer, dead] : results_)
      buffers_.write(buffer, std::vector(target_.buffers[buffer].bytes, std::byte{0xff}));
  }

  std::vector<ReadyStep> prepare(const std::vector<Step>& steps) {
    std::vector<ReadyStep> ready;
    for (const Step& step : steps) {
      if (step.launch && step.launch->groups == 0) continue;
      ready.push_back({&step, step.loop ? prepare(step.loop->body) : std::vector<ReadyStep>(), launches_});
      if (!step.launch) continue;
      driver_->prepare(*step.launch);
      ++launches_;
      if (profile_) report_.times.push_back({target_.kernels[step.launch->kernel].name, &*step.launch});
    }
    return ready;
  }

  void queueRun() {
    report_.launches = 0;
    loops_.clear();
    waitedFor_.reset();
    queueSteps(steps_);
  }

  void queueSteps(const std::vector<ReadyStep>& steps) {
    for (const auto& [step, body, launch] : steps) {
      if (step->launch) queueLaunch(*step->launch, launch);
      if (step->loop) queueLoop(*step->loop, body);
      if (step->copy) buffers_.copy(*step->copy);
    }
  }

  void queueLaunch(const Launch& launch, int number) {
    if (launch.site && statusBuffer_) {
      // The checks that it waits for all come before the outermost loop.
      if (std::exchange(waitedFor_, launch.site) != launch.site) synchronize();
      if (!status_.couldLower(std::array{static_cast<uint64_t>(*launch.site)})) return;
    }
    given_.clear();
    for (const Argument& argument : launch.arguments) {
      given_.push_back(argument.kind == Argument::Kind::Counter ? Given{.trip = loops_[argument.index].trip()}
                                                                : Given{&buffers_[argument.index]});
    }
    driver_->launch(number, given_);
    ++report_.launches;
    ++stepsSinceWait_;
  }

  void queueLoop(const Loop& loop, const std::vector<ReadyStep>& body) {
    const Carry& carry = loop.carry;
    loops_.emplace_back(loop, loop.dynamicTrips ? readCounts(*loop.dynamicTrips) : std::vector{loop.trips});
    int latest = carry.initial;
    for (int64_t left = loops_.back().trips(); left > 0; --left, loops_.back().advance()) {
      if (++stepsSinceWait_ >= kStepsBetweenWaits) synchronize();
      if (statusBuffer_ && !status_.couldLower(OpenLoop::leastKey(loops_))) break;
      buffers_.pointAlias(carry.current, latest);
      latest = left % 2 == 1 ? carry.result : carry.spare;
      buffers_.pointAlias(carry.next, latest);
      queueSteps(body);
    }
    // Though a failure has stopped the loop, the items that had finished may yet fail before it.
    if (latest != carry.result) buffers_.copy({latest, carry.result, carry.bytes});
    loops_.pop_back();
  }

  std::vector<int64_t> readCounts(const TripCount& count) {
    const Array counts(Type{count.scalar, {count.count}});
    buffers_.read(count.buffer, counts.bytes());
    // A count that comes of a failed check may be absurd, so the loop needs to know of the failure.
    synchronize();
    const Array wide = convertItems(counts, Scalar::I64, "a count of trips");
    return {wide.items<int64_t>().begin(), wide.items<int64_t>().end()};
  }

  /// Waits for all that is queued. Reading the status, where there is one, is that wait.
  void synchronize() {
    if (statusBuffer_) buffers_.read(*statusBuffer_, std::as_writable_bytes(std::span(&status_.least(), 1)));
    if (!statusBuffer_ || profile_) buffers_.finish();
    for (const Timing& timing : driver_->takeTimings()) record(timing);
    stepsSinceWait_ = 0;
  }

  void record(const Timing& timing) {
    if (!origin_) origin_ = timing.queued;
    const double seconds = secondsBetween(timing.start, timing.end);
    ++report_.times[timing.launch].count;
    report_.times[timing.launch].seconds += seconds;
    if (report_.timeline.size() < kMostIntervals)
      report_.timeline.push_back({timing.launch, secondsBetween(*origin_, timing.start), seconds});
  }

  void writeStatus() {
    if (statusBuffer_) buffers_.write(*statusBuffer_, std::as_bytes(status_.words()));
  }

  std::unique_ptr<Driver> driver_;
  const Manifest& manifest_;
  const bool profile_;
  Report report_;
  const Target& target_;
  Buffers buffers_;
  const Lifetimes lifetimes_;
  std::vector<int> inputBuffers_;
  /// The scratch buffers that hold outputs, each with the input that it may overwrite in place.
  std::map<int, std::optional<int>> results_;
  std::vector<Buffers::Share> checkpoint_;  ///< By input.
  int launches_ = 0;
  std::vector<ReadyStep> steps_;
  std::vector<Given> given_;        ///< To the launch being queued.
  std::optional<uint64_t> origin_;  ///< Of the timeline.

  Status status_;
  std::optional<int> statusBuffer_;
  bool statusClear_ = false;     ///< The device's buffer is set for a first run, not for a search.
  std::vector<OpenLoop> loops_;  ///< Around the step being queued, the outermost first.
  int64_t stepsSinceWait_ = 0;
  std::optional<int> waitedFor_;  ///< The last `Launch::site` of this run.
};

}  // namespace

std::unique_ptr<Executor> makeExecutor(std::unique_ptr<Driver> driver, Report report, const Bundle& bundle,
                                       const LoadOptions& options) {
  return std::make_unique<QueueExecutor>(std::move(driver), std::move(report), bundle, options);
}

}  // namespace xirrt
