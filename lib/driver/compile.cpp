#include "xir/driver/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "binaries.h"
#include "candidates.h"
#include "describe.h"
#include "modules.h"
#include "webgpu.h"
#include "xir/ir/diagnostic.h"
#include "xir/ir/printer.h"
#include "xir/ir/verify.h"
#include "xir/llvm/backend.h"
#include "xir/plan/plan.h"
#include "xir/simplify/simplify.h"
#include "xir/stage/passes.h"

namespace xir {
namespace {

/// Verifies what each pass gives, and prints it on request.
class Passes {
 public:
  explicit Passes(const CompileOptions& options) : options_(options) {}

  bool wanted(std::string_view pass) const {
    return std::ranges::count(options_.printAfter, pass) + std::ranges::count(options_.printAfter, "all") > 0;
  }
  void show(std::string_view pass, std::string_view target, const std::function<std::string()>& text) const {
    if (wanted(pass))
      options_.print(fmt::format("# after {}{}{}\n{}", pass, target.empty() ? "" : " for ", target, text()));
  }

  Program after(std::string_view pass, Program program) const {
    blame(pass, [&] { verify(program); });
    show(pass, "", [&] { return print(program); });
    return program;
  }
  Graph after(std::string_view pass, Graph graph, const StagePool& pool, std::string_view target = "") const {
    blame(pass, [&] { verify(graph); });
    show(pass, target, [&] { return print(graph, pool.exprs); });
    return graph;
  }

 private:
  static void blame(std::string_view pass, const std::function<void()>& verifier) {
    try {
      verifier();
    } catch (const std::logic_error& fault) {
      throw std::logic_error(fmt::format("after the pass {}: {}", pass, fault.what()));
    }
  }

  const CompileOptions& options_;
};

Program frozen(Program program, const CompileOptions& options) {
  // From the last, so that the numbers of the others hold.
  for (const auto& [input, value] : std::views::reverse(options.frozen)) {
    program = freeze(std::move(program), input, value);
  }
  return Passes(options).after("ranges", findRanges(std::move(program)));
}

Program simplify(Program program, const CompileOptions& options) {
  const Passes passes(options);
  const Schedule& schedule = options.schedule;
  program = passes.after(
      "narrow", narrow(std::move(program), schedule.floatsToF32, schedule.integersToI32, options.sourceName));
  program = passes.after("fold", fold(std::move(program), schedule.order));
  program = passes.after("common", eliminateCommon(std::move(program)));
  return passes.after("dead", eliminateDead(std::move(program)));
}

Graph toStages(StagePool& pool, const Program& program, const CompileOptions& options,
               std::vector<xirrt::Site>& sites) {
  const Passes passes(options);
  Graph graph = passes.after("lower", lower(pool, program, options.schedule.order, sites), pool);
  graph = passes.after("counters", findCounters(pool, graph), pool);
  graph = passes.after("tabulate", tabulate(pool, graph), pool);
  graph = passes.after("inline", inlineMaps(pool, graph), pool);
  graph = passes.after("copies", forwardCopies(pool, graph), pool);
  return graph;
}

/// Whether a kernel is a long chain of dependent f32 steps: a loop of its own, or one sweep after another.
bool isLongChain(const Group& group) {
  constexpr int kManySweeps = 16;
  constexpr double kManyTrips = 1e8;
  int sweeps = 0;
  for (const Member& member : group.members) {
    const Stage& stage = *member.stage;
    if (stage.type != Scalar::F32) continue;
    sweeps += stage.isReduction() && !member.isSmall() ? 1 : 0;
    if (stage.kind == Stage::Kind::State && stage.trips < kUnbounded &&
        stage.points() * double(stage.trips) > kManyTrips)
      return true;
  }
  return sweeps >= kManySweeps;
}

/// Only ahead-of-time PTX can use warp groups, or bound a stencil's registers. LLVM also makes tighter chains
/// than the driver's own front end.
bool gainsFromHopper(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, [](const Step& step) {
    return std::ranges::count(step.groups, Strategy::Matrix, &Group::strategy) > 0 || step.stencil ||
           std::ranges::any_of(step.groups, isLongChain) || gainsFromHopper(step.body);
  });
}

/// Lines of the plan. Such a table is no error, since one schedule may serve several programs.
std::string idleTables(const Schedule& schedule, const Graph& graph) {
  if (schedule.kernels.empty()) return {};
  std::set<std::string_view> names;
  for (const Stage* stage : graph.stages) names.insert(stage->origin.name);
  std::string text;
  for (const auto& [name, choice] : schedule.kernels) {
    if (name == "*" || names.contains(name)) continue;
    const std::string advice = suggestNearest(name, std::vector(names.begin(), names.end()));
    text += fmt::format("  The schedule's table for '{}' governs no kernel{}\n", excerpt(name),
                        advice.empty() ? "." : advice);
  }
  return text;
}

/// One program on its way into a bundle, target by target.
class Compilation {
 public:
  Compilation(xirrt::Bundle& bundle, Program program, const CompileOptions& options)
      : bundle_(bundle), program_(std::move(program)), options_(options) {}

  void run() {
    const std::vector<Device>& devices = options_.schedule.devices;
    if (std::ranges::any_of(devices, [&](const Device& device) { return device.wgsl && isNamed(device); }))
      bundle_.manifest.sites.push_back(cutLoopSite());
    // The tuner holds NVIDIA's targets to the outputs of the portable one.
    const bool needsReference =
        options_.candidates &&
        std::ranges::any_of(devices, [&](const Device& device) { return device.ptx && isNamed(device); });
    for (const Device& device : devices) {
      const bool wanted = options_.targets.empty() ? !device.wgsl : isNamed(device);
      if (wanted || (needsReference && device.name == "gpu")) addTarget(device, wanted);
    }
    if (bundle_.manifest.targets.empty() && !refusal_.empty()) throw Error(refusal_);
  }

 private:
  /// The stages for the devices that run the same hand-written kernels.
  struct Lowered {
    Graph graph;
    std::vector<std::string> notes;
    bool hasTriton = false;
  };

  bool isNamed(const Device& device) const { return std::ranges::count(options_.targets, device.name) > 0; }

  /// Null for a target that cannot run some kernel, unless it was asked for by name.
  const Lowered* lowerFor(const Device& device) {
    const std::vector<Language> languages = languagesRunBy(device, program_);
    const auto known = lowered_.find(languages);
    if (known != lowered_.end() && !device.wgsl) return &known->second;
    Lowered lowered{.hasTriton = std::ranges::count(languages, Language::Triton) > 0};
    std::optional<Program> chosen;
    try {
      if (hasKernels(program_)) chosen = chooseKernels(program_, device, options_.sourceName, lowered.notes);
    } catch (const Error& fault) {
      if (isNamed(device)) throw;
      if (refusal_.empty()) refusal_ = fault.what();
      return nullptr;
    }
    const Program& program = chosen ? *chosen : program_;
    if (device.wgsl) checkForWebGpu(program, options_);
    if (known != lowered_.end()) return &known->second;
    lowered.graph = toStages(pool_, program, options_, bundle_.manifest.sites);
    return &(lowered_[languages] = std::move(lowered));
  }

  void addTarget(const Device& device, bool wanted) {
    const Lowered* lowered = lowerFor(device);
    std::optional<CompiledTarget> compiled =
        lowered ? compileTarget(*lowered, device, options_) : std::nullopt;
    if (!compiled) return;
    bundle_.manifest.targets.push_back(std::move(*compiled).storeIn(bundle_, device.name));
    if (!options_.candidates || !wanted || device.wgsl) return;
    addCandidates(bundle_, device, options_.schedule, [&](const Schedule& schedule) {
      return compileTarget(*lowered, device,
                           {.schedule = schedule, .targets = {device.name}, .candidates = true})
          .value();
    });
  }

  std::optional<CompiledTarget> compileTarget(const Lowered& lowered, const Device& device,
                                              const CompileOptions& options) {
    const Passes passes(options);
    Graph graph = lowered.graph;
    // Where Hopper's target gains nothing, the one before it serves as well.
    const auto mayGain = [](const Stage* stage) { return stage->isReduction() || stage->loop; };
    const bool unasked = options.targets.empty() && device.matrix == MatrixUnit::WarpGroup;
    const bool optional = unasked && !lowered.hasTriton;
    if ((unasked && !backend::available()) || (optional && std::ranges::none_of(graph.stages, mayGain)))
      return {};
    graph =
        passes.after("split", splitReductions(pool_, graph, device, options.schedule), pool_, device.name);
    graph = passes.after("axes", splitAxes(pool_, graph), pool_, device.name);
    graph = passes.after("share", shareFunctions(pool_, graph, device), pool_, device.name);
    graph = passes.after("pack", packOperands(pool_, graph, device), pool_, device.name);
    const std::vector<Step> steps = fuse(pool_, graph, device, options.schedule);
    if (optional && !gainsFromHopper(steps)) return {};
    passes.show("fuse", device.name, [&] { return print(steps); });

    CompiledTarget compiled = planTarget({pool_, graph, steps, device, options.schedule}, options);
    for (const std::string& note : lowered.notes) compiled.plan += fmt::format("  {}\n", note);
    compiled.plan += idleTables(options.schedule, graph);
    passes.show("plan", device.name, [&] { return compiled.plan; });
    return compiled;
  }

  CompiledTarget planTarget(PlanRequest request, const CompileOptions& options) {
    const Device& device = request.device;
    CompiledTarget compiled;
    Modules modules(device, options, compiled);
    for (const xirrt::Port& port : bundle_.manifest.inputs)
      request.inputBytes.push_back(port.type.count() * bytesOf(port.deviceScalar));
    request.keep = [&](std::string_view bytes) { return keepBytes(bundle_, bytes); };
    request.emit = [&](const Kernel& kernel, const Dispatch& dispatch) {
      Passes(options).show("tile", device.name, [&] { return print(kernel); });
      if (options.candidates) compiled.fingerprints.push_back(std::hash<std::string>()(fingerprint(kernel)));
      return modules.add(kernel, dispatch);
    };
    request.build = [&](const Handwritten& kernel) {
      // Candidates keep the kernel as the user's own schedule made it.
      BuiltKernel& built = built_[{&kernel, device.name}];
      if (built.name.empty())
        built = build(kernel, device, options_.schedule, options_.handwritten, options_.sourceName);
      if (options.candidates) compiled.fingerprints.push_back(0);
      return std::pair(built, modules.add(kernel, built.code));
    };
    Plan planned = plan(request);
    modules.close();
    planned.target.needsFp64 = compiled.target.needsFp64;
    compiled.target = std::move(planned.target);
    compiled.plan = std::move(planned.explanation);
    return compiled;
  }

  xirrt::Bundle& bundle_;
  const Program program_;
  const CompileOptions& options_;
  StagePool pool_;
  std::map<std::vector<Language>, Lowered> lowered_;
  std::map<std::pair<const Handwritten*, std::string>, BuiltKernel> built_;
  std::string refusal_;  ///< Of the first target that was left out.
};

}  // namespace

std::span<const std::string_view> passNames() {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"ranges", "narrow", "fold", "common", "dead", "lower", "counters", "tabulate", "inline", "copies",
       "split", "axes", "share", "pack", "fuse", "tile", "plan"});
  return kNames;
}

xirrt::Bundle compile(const Program& program, const CompileOptions& options) {
  xirrt::Bundle bundle;
  bundle.manifest.source = options.sourceName;
  checkDefines(program, options.handwritten);
  Program declared = frozen(program, options);
  describeProgram(bundle, declared, options.schedule);
  Compilation(bundle, simplify(std::move(declared), options), options).run();
  if (options.spirv && backend::available()) addBinaries(bundle, options.schedule);
  xirrt::validateBundle(bundle);
  return bundle;
}

}  // namespace xir
