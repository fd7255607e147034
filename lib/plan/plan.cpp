// Builds each step's kernel and launch, and explains them in words.
#include "xir/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "dispatch.h"
#include "fit.h"
#include "memory.h"
#include "xir/fuse/cost.h"

namespace xir {
namespace {

using BufferKind = xirrt::Buffer::Kind;

std::string bytesInWords(double bytes) {
  for (const char* unit : {"bytes", "kB", "MB", "GB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.3g} TB", bytes);
}

/// The values that a group computes, and their lines.
std::string labelOf(const Step& step) {
  constexpr size_t kMostNames = 6;
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  int first = INT32_MAX, last = 0;
  for (const Member& member : step.members()) {
    const Origin& origin = member.stage->origin;
    if (seen.insert(origin.name).second && names.size() < kMostNames) names.push_back("%" + origin.name);
    first = std::min(first, origin.firstLine);
    last = std::max(last, origin.line);
  }
  return fmt::format(
      "{}{} ({})", fmt::join(names, ", "),
      seen.size() > kMostNames ? fmt::format(" and {} more", seen.size() - kMostNames) : "",
      first == last ? fmt::format("line {}", last) : fmt::format("lines {} to {}", first, last));
}

class Planner {
 public:
  explicit Planner(const PlanRequest& request)
      : request_(request),
        memory_(request),
        context_{request.pool, request.device, request.schedule,
                 [this](const Stage* stage) { return memory_.placeOf(stage); },
                 std::ranges::count(request.graph.stages, Stage::Kind::Check, &Stage::kind) > 0} {}

  Plan run() {
    target_.name = request_.device.name;
    target_.openLoops = std::ranges::count(request_.graph.stages, kUnbounded, &Stage::trips) > 0;
    target_.alignment = std::max<int64_t>(request_.device.accessBytes, 1);
    target_.steps = planSteps(request_.steps);
    for (const Stage* output : request_.graph.outputs) {
      if (!output) memory_.buffers().emplace_back();
      target_.outputs.push_back(output ? memory_.bufferOf(output) : int(memory_.buffers().size()) - 1);
    }
    target_.buffers = std::move(memory_.buffers());
    std::string explanation = fmt::format("Target {}: {} {}.\n{}{}", target_.name, launches_,
                                          launches_ == 1 ? "launch" : "launches", words_, memoryInWords());
    return {std::move(target_), std::move(explanation)};
  }

 private:
  void say(std::string_view text, size_t indent = 0) {
    words_ += fmt::format("{:{}}{}\n", "", 2 * (1 + loops_.size() + indent), text);
  }

  std::vector<xirrt::Step> planSteps(const std::vector<Step>& steps) {
    std::vector<xirrt::Step> planned;
    for (const Step& step : steps) {
      if (step.result) {
        planned.push_back({.loop = planLoop(step)});
        continue;
      }
      if (!step.call.empty()) {
        planCall(step, planned);
        continue;
      }
      Tiled tiled;
      tileToFit(context_, step.groups, tiled);
      xirrt::Launch& launch =
          addLaunch(planned, tiled, step.groups[0].principal().origin.name, labelOf(step));
      for (const Group& group : step.groups) {
        const Estimate work = estimate(request_.pool.exprs, group, request_.device, request_.schedule);
        launch.bytes += work.bytes;
        launch.flops += work.flops;
        launch.fp64 |= std::ranges::any_of(
            group.members, [](const Member& member) { return member.stage->type == Scalar::F64; });
        launch.matrixUnit |= group.strategy == Strategy::Matrix;
        if (!group.reason.empty())
          say(fmt::format("Fusion stopped before %{}: {}.", group.members[0].stage->origin.name,
                          group.reason),
              1);
      }
      target_.usesMatrixUnit |= launch.matrixUnit;
      // Each of several groups follows its own table of the schedule.
      if (step.groups.size() > 1) launch.value.clear();
    }
    return planned;
  }

  void planCall(const Step& step, std::vector<xirrt::Step>& planned) {
    const Stage& call = *step.call[0];
    const Handwritten& kernel = *call.kernel;
    const auto [built, module] = request_.build(kernel);
    const auto lanes = int(xirrt::countOf(built.group));
    xirrt::Launch launch{.kernel = int(target_.kernels.size()),
                         .groups = xirrt::countOf(built.grid) / lanes,
                         .label = labelOf(step),
                         .grid = built.grid,
                         .group = built.group};
    target_.kernels.push_back({built.name, module, lanes, built.localBytes});
    target_.alignment = std::max(target_.alignment, built.alignment);
    ++launches_;
    say(fmt::format("{}, hand-written in {}, computes {}", built.name, nameOf(kernel.language),
                    launch.label));
    say(fmt::format("Work-items: [{}], in groups {}.", fmt::join(built.grid, " "),
                    built.group.empty() ? "that the driver chooses"
                                        : fmt::format("of [{}]", fmt::join(built.group, " "))),
        1);
    for (const Stage* operand :
         std::span(call.arguments).first(kernel.parameters.size() - kernel.results().size())) {
      launch.arguments.push_back({.index = memory_.bufferOf(operand)});
      launch.bytes += double(operand->bytes());
    }
    for (const Stage* result : std::span(step.call).subspan(1)) {
      launch.arguments.push_back({.index = memory_.bufferOf(result), .written = true});
      launch.bytes += double(result->bytes()) * (updatedBy(*result) ? 2 : 1);
      planUpdate(*result, planned);
    }
    if (firstCheckSite() < call.outermostSite) {
      launch.site = call.outermostSite;
      say("The host first waits to see that the checks before it have passed.", 1);
    }
    planned.push_back({.launch = std::move(launch)});
  }

  void planUpdate(const Stage& result, std::vector<xirrt::Step>& planned) {
    const Stage* source = updatedBy(result);
    if (!source) return;
    const xirrt::Copy copy{memory_.bufferOf(source), memory_.bufferOf(&result), result.bytes()};
    if (copy.from != copy.to) planned.push_back({.copy = copy});
    say(fmt::format(fmt::runtime(copy.from == copy.to ? "%{} takes the buffer of %{}."
                                                      : "%{} begins as a copy of %{}, which must be kept."),
                    result.origin.name, source->origin.name),
        1);
  }

  int64_t firstCheckSite() {
    if (firstCheckSite_) return *firstCheckSite_;
    int64_t first = INT64_MAX;
    for (const Stage* stage : request_.graph.stages)
      first = stage->kind == Stage::Kind::Check ? std::min(first, stage->key[0]->number.whole) : first;
    return firstCheckSite_.emplace(first);
  }

  xirrt::Loop planLoop(const Step& step) {
    const Stage& result = *step.result;
    xirrt::Loop loop{.trips = ceilDiv(result.trips, step.stencil ? step.stencil->steps : 1),
                     .carry = memory_.carryOf(&result),
                     .path = result.path};
    if (result.count) {
      loop.trips = 0;
      loop.dynamicTrips = {memory_.bufferOf(result.count->stage), result.count->type,
                           result.count->stage->size()};
    }
    say(fmt::format("The host repeats %{} (line {}) {} times, since {}:", result.origin.name,
                    result.origin.line,
                    loop.dynamicTrips ? "a computed number of" : fmt::to_string(loop.trips), step.reason));
    loops_.push_back(result.depth);
    loop.body = planSteps(step.body);
    if (step.stencil) {
      Tiled tiled;
      tileStencil(context_, result, *step.stencil, tiled);
      xirrt::Launch& launch = addLaunch(loop.body, tiled, result.origin.name,
                                        fmt::format("%{} (line {})", result.origin.name, result.origin.line));
      launch.bytes = 2 * double(result.bytes());
      launch.flops =
          double(result.size() * step.stencil->steps) * request_.pool.exprs.cost(step.stencil->next, 0);
      launch.fp64 = result.type == Scalar::F64;
    }
    loops_.pop_back();
    return loop;
  }

  /// The launch stays where it is until `steps` grows again.
  xirrt::Launch& addLaunch(std::vector<xirrt::Step>& steps, Tiled& tiled, const std::string& name,
                           std::string label) {
    removeUnused(tiled.kernel);
    requireRoom(tiled.kernel, request_.device, label);
    const Gathering gathering = gather(tiled);
    for (const xirrt::Copy& copy : gathering.before) steps.push_back({.copy = copy});
    steps.push_back({.launch = launchOf(tiled, name, std::move(label))});
    for (const xirrt::Copy& copy : gathering.after) steps.push_back({.copy = copy});
    return *steps[steps.size() - 1 - gathering.after.size()].launch;
  }

  Gathering gather(Tiled& tiled) {
    tiled.kernel.reports |= request_.device.wgsl && hasLongLoops(tiled.kernel);
    Gathering gathering = gatherBuffers(tiled.kernel, request_.device,
                                        [&] { return bufferFor(gathered_, BufferKind::Scratch); });
    if (gathering.before.empty()) return gathering;
    int64_t& bytes = memory_.buffers()[*gathered_].bytes;
    bytes = std::max(bytes, gathering.bytes);
    tiled.notes.push_back(
        fmt::format("It may bind {} buffers, so {} of its arrays, {} in all, are copied into one.",
                    request_.device.buffers, gathering.before.size(), bytesInWords(double(gathering.bytes))));
    return gathering;
  }

  /// Adds the buffer when it is first wanted.
  int bufferFor(std::optional<int>& number, BufferKind kind) {
    if (!number) {
      number = int(memory_.buffers().size());
      memory_.buffers().push_back({.kind = kind});
    }
    return *number;
  }

  xirrt::Launch launchOf(Tiled& tiled, const std::string& name, std::string label) {
    constexpr size_t kLongestName = 32;
    Kernel& kernel = tiled.kernel;
    kernel.name = fmt::format("k{}_{}", target_.kernels.size(), name.substr(0, kLongestName));
    kernel.comment = label;
    widenAccesses(kernel, int(request_.device.accessBytes));
    if (request_.device.ptx) batchReciprocals(kernel);
    shortenSearches(kernel);
    if (kernel.simd && !isFixed(request_.schedule.order)) simplifyExtremes(kernel);
    branchOnGuards(kernel);
    if (kernel.simd) relieveRegisters(kernel);
    if (!request_.device.ptx && !request_.device.wgsl && !kernel.simd) padBarriers(kernel);
    verify(kernel);
    const Dispatch dispatch = request_.device.wgsl ? dispatchOf(kernel, label) : Dispatch();
    const auto [known, fresh] = kernels_.try_emplace(fingerprint(kernel) + fingerprint(dispatch, kernel),
                                                     int(target_.kernels.size()));
    if (fresh) {
      target_.kernels.push_back({kernel.name, request_.emit(kernel, dispatch), kernel.simd ? 1 : kernel.lanes,
                                 kernel.simd ? 0 : kernel.localBytes()});
    }
    const xirrt::Kernel& built = target_.kernels[known->second];
    ++launches_;
    say(fmt::format("{} computes {}", built.name, label));
    say(fmt::format("Work-groups: {}. Work-items in each: {}. Local memory: {}.", kernel.groups,
                    built.workGroup, bytesInWords(double(built.localBytes))),
        1);
    for (const std::string& note : tiled.notes) say(note, 1);
    xirrt::Launch launch{.kernel = known->second,
                         .groups = roundUp(kernel.groups, dispatch.rows),
                         .arguments = argumentsOf(kernel, dispatch),
                         .label = std::move(label),
                         .value = name};
    if (dispatch.rows > 1) {
      launch.grid = {launch.groups / dispatch.rows * kernel.lanes, dispatch.rows};
      launch.group = {kernel.lanes, 1};
    }
    return launch;
  }

  std::vector<xirrt::Argument> argumentsOf(const Kernel& kernel, const Dispatch& dispatch) {
    std::vector<xirrt::Argument> arguments;
    for (const Dispatch::Binding& binding : dispatch.bindings)
      arguments.push_back({.index = binding.buffer, .written = binding.written});
    for (const Memory* memory : request_.device.wgsl ? std::vector<const Memory*>() : kernel.parameters())
      arguments.push_back({.index = memory->buffer, .written = memory->written});
    if (kernel.reports)
      arguments.push_back({.index = bufferFor(status_, BufferKind::Status), .written = true});
    if (kernel.claims) {
      arguments.push_back({.index = int(memory_.buffers().size()), .written = true});
      memory_.buffers().push_back({.kind = BufferKind::Memo, .bytes = kernel.claimBytes()});
    }
    for (const Instr* counter : kernel.hostCounters()) {
      arguments.push_back(
          {xirrt::Argument::Kind::Counter, int(std::ranges::find(loops_, counter->bound) - loops_.begin())});
    }
    return arguments;
  }

  std::string memoryInWords() const {
    double given = 0, outputs = 0, intermediates = 0;
    for (int i = 0; i < int(target_.buffers.size()); ++i) {
      const xirrt::Buffer& buffer = target_.buffers[i];
      const bool output = std::ranges::count(target_.outputs, i) > 0;
      (buffer.kind != BufferKind::Scratch ? given : output ? outputs : intermediates) += double(buffer.bytes);
    }
    return fmt::format("  Memory: {} of inputs and constants, {} of outputs, {} of intermediates.\n",
                       bytesInWords(given), bytesInWords(outputs), bytesInWords(intermediates));
  }

  const PlanRequest& request_;
  MemoryPlan memory_;
  TileContext context_;
  xirrt::Target target_;
  std::unordered_map<std::string, int> kernels_;
  std::vector<int> loops_;                ///< The source depths of the host loops around the next step.
  std::optional<int> status_, gathered_;  ///< Buffers.
  std::optional<int64_t> firstCheckSite_;
  std::string words_;
  int launches_ = 0;
};

}  // namespace

Plan plan(const PlanRequest& request) { return Planner(request).run(); }

}  // namespace xir
