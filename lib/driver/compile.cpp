#include "xir/driver/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "binaries.h"
#include "candidates.h"
#include "describe.h"
#include "xir/emit/opencl.h"
#include "xir/ir/printer.h"
#include "xir/ir/verify.h"
#include "xir/llvm/backend.h"
#include "xir/plan/plan.h"
#include "xir/simplify/simplify.h"
#include "xir/stage/passes.h"

namespace xir {
namespace {

/// Modules stay about this small, so that they can be built side by side.
constexpr size_t kModuleBytes = 1 << 20;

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

/// Whether a kernel has an f32 loop of its own that runs for long.
bool loopsLong(const Group& group) {
  return std::ranges::any_of(group.members, [](const Member& member) {
    const Stage& stage = *member.stage;
    return stage.kind == Stage::Kind::State && stage.type == Scalar::F32 && stage.trips < kUnbounded &&
           stage.points() * double(stage.trips) > 1e8;
  });
}

/// Only ahead-of-time PTX can use warp groups, or bound a stencil's registers. LLVM also makes tighter f32
/// loops than the driver's own front end.
bool gainsFromHopper(const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, [](const Step& step) {
    return std::ranges::count(step.groups, Strategy::Matrix, &Group::strategy) > 0 || step.stencil ||
           std::ranges::any_of(step.groups, loopsLong) || gainsFromHopper(step.body);
  });
}

std::optional<CompiledTarget> compileTarget(xirrt::Bundle& bundle, StagePool& pool, Graph graph,
                                            const Device& device, const CompileOptions& options) {
  const Passes passes(options);
  // Where Hopper's target gains nothing, the one before it serves as well.
  const auto mayGain = [](const Stage* stage) { return stage->isReduction() || stage->loop; };
  const bool optional = options.targets.empty() && device.matrix == MatrixUnit::WarpGroup;
  if (optional && (!backend::available() || std::ranges::none_of(graph.stages, mayGain))) return {};
  graph = passes.after("split", splitReductions(pool, graph, device, options.schedule), pool, device.name);
  graph = passes.after("axes", splitAxes(pool, graph), pool, device.name);
  graph = passes.after("share", shareFunctions(pool, graph, device), pool, device.name);
  graph = passes.after("pack", packOperands(pool, graph, device), pool, device.name);
  const std::vector<Step> steps = fuse(pool, graph, device, options.schedule);
  if (optional && !gainsFromHopper(steps)) return {};
  passes.show("fuse", device.name, [&] { return print(steps); });

  CompiledTarget compiled;
  std::vector<OpenClModule> modules;
  PlanRequest request{pool, graph, steps, device, options.schedule};
  for (const xirrt::Port& port : bundle.manifest.inputs)
    request.inputBytes.push_back(port.type.count() * bytesOf(port.deviceScalar));
  request.keep = [&](std::string_view bytes) { return keepBytes(bundle, bytes); };
  request.emit = [&](const Kernel& kernel) {
    passes.show("tile", device.name, [&] { return print(kernel); });
    if (modules.empty() || (!options.oneModule && modules.back().size() > kModuleBytes))
      modules.emplace_back(device, options.schedule.order);
    modules.back().add(kernel);
    if (options.candidates) compiled.fingerprints.push_back(std::hash<std::string>()(fingerprint(kernel)));
    return int(modules.size()) - 1;
  };
  auto [target, explanation] = plan(request);
  passes.show("plan", device.name, [&words = explanation] { return words; });

  compiled.target = std::move(target);
  compiled.plan = std::move(explanation);
  for (const OpenClModule& module : modules) {
    compiled.target.needsFp64 |= module.usesDouble();
    compiled.sources.push_back(module.text());
  }
  return compiled;
}

void addTarget(xirrt::Bundle& bundle, StagePool& pool, const Graph& graph, const Device& device,
               const CompileOptions& options) {
  const auto named = [&](const Device& other) { return std::ranges::count(options.targets, other.name) > 0; };
  const bool wanted = options.targets.empty() || named(device);
  // The tuner holds NVIDIA's targets to the outputs of the portable one.
  const bool reference = options.candidates && device.name == "gpu" &&
                         std::ranges::any_of(options.schedule.devices,
                                             [&](const Device& other) { return other.ptx && named(other); });
  if (!wanted && !reference) return;
  std::optional<CompiledTarget> compiled = compileTarget(bundle, pool, graph, device, options);
  if (!compiled) return;
  bundle.manifest.targets.push_back(std::move(*compiled).storeIn(bundle, device.name));
  if (!options.candidates || !wanted) return;
  addCandidates(bundle, device, options.schedule, [&](const Schedule& schedule) {
    const CompileOptions varied{.schedule = schedule, .targets = {device.name}, .candidates = true};
    return compileTarget(bundle, pool, graph, device, varied).value();
  });
}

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
  StagePool pool;
  Graph graph;
  {
    Program declared = frozen(program, options);
    describeProgram(bundle, declared, options.schedule);
    graph = toStages(pool, simplify(std::move(declared), options), options, bundle.manifest.sites);
  }
  for (const Device& device : options.schedule.devices) addTarget(bundle, pool, graph, device, options);
  if (options.spirv && backend::available()) addBinaries(bundle, options.schedule);
  xirrt::validateBundle(bundle);
  return bundle;
}

}  // namespace xir
