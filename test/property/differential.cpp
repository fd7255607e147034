// Compiles random programs and compares their runs on a device with the interpreter's predictions.
#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "device_flags.h"
#include "generator.h"
#include "random_schedule.h"
#include "shrink.h"
#include "trial.h"
#include "xir/driver/compile.h"
#include "xir/interp/check.h"
#include "xir/ir/parser.h"
#include "xir/ir/printer.h"
#include "xirrt/file.h"

namespace xir::property {
namespace {

using std::filesystem::path;

/// How long `--only` searches before it concludes that the compiler no longer does what was asked for.
constexpr uint64_t kSeedsPerWantedCase = 200;

struct Flags : DeviceFlags {
  uint64_t first = 1, count = 100;
  double scale = 1, seconds = HUGE_VAL;
  std::string schedule, order, only, writeFolder, faultFolder = "faults";
  bool randomSchedules = false, mixed = false, noShrink = false, noSpirv = false, verbose = false;
};

void checkBuffers(const std::vector<xirrt::Step>& steps, const Device& device) {
  using xirrt::Argument;
  for (const xirrt::Step& step : steps) {
    if (step.loop) checkBuffers(step.loop->body, device);
    if (step.launch &&
        std::ranges::count(step.launch->arguments, Argument::Kind::Buffer, &Argument::kind) > device.buffers)
      throw std::logic_error(
          fmt::format("{} has more buffers than the target {} allows", step.launch->label, device.name));
  }
}

/// The device at hand may allow more than the target promises, so a run would not show this.
xirrt::Bundle compileWithinLimits(const Program& program, const CompileOptions& options) {
  xirrt::Bundle bundle = compile(program, options);
  for (const xirrt::Target& target : bundle.manifest.targets) {
    const Device& device = *options.schedule.deviceNamed(target.name);
    checkBuffers(target.steps, device);
    for (const xirrt::Kernel& kernel : target.kernels) {
      if (kernel.localBytes <= device.localBytes && kernel.workGroup <= device.maxWorkGroup) continue;
      throw std::logic_error(
          fmt::format("{} needs {} lanes and {} local bytes, which is beyond the target {}", kernel.name,
                      kernel.workGroup, kernel.localBytes, target.name));
    }
  }
  return bundle;
}

class Campaign {
 public:
  explicit Campaign(Flags flags) : flags_(std::move(flags)) {
    options_.sourceName = "program.xir";
    if (!flags_.schedule.empty()) options_.schedule = loadSchedule(flags_.schedule);
    if (!flags_.load.target.empty()) options_.targets = {flags_.load.target};
    options_.spirv = writes() ? !flags_.noSpirv
                              : flags_.load.code == xirrt::Code::Spirv || flags_.load.target == "nvidia-sm90";
    if (!writes()) runner_.emplace(xirrt::findDevice(flags_.device), flags_.load);
  }

  int run() {
    int tried = 0, wrong = 0;
    const uint64_t end = flags_.first + flags_.count * (flags_.only.empty() ? 1 : kSeedsPerWantedCase);
    uint64_t left = flags_.count;
    const auto start = std::chrono::steady_clock::now();
    const auto inTime = [&] {
      return std::chrono::steady_clock::now() - start < std::chrono::duration<double>(flags_.seconds);
    };
    for (uint64_t seed = flags_.first; seed < end && left > 0 && inTime(); ++seed) {
      if (flags_.verbose) fmt::print(stderr, "seed {}\n", seed);
      chooseSchedule(seed);
      const Schedule& schedule = options_.schedule;
      const Case c =
          generate(seed, {flags_.scale, !schedule.integersToI32, !onWebGpu(), isFixed(schedule.order)});
      if (!isWanted(c)) continue;
      --left;
      const std::optional<Expectation> expected = expect(c);
      if (!expected) continue;
      ++tried;
      const std::string name = fmt::format("seed-{:06}", seed);
      const auto fault = writes() ? write(c, *expected, path(flags_.writeFolder) / name) : test(c, *expected);
      if (!fault) continue;
      ++wrong;
      fmt::print(stderr, "seed {}: {}\n", seed, *fault);
      keep(c, *fault, path(flags_.faultFolder) / name);
    }
    fmt::print("{} cases {}, {} wrong; {} skipped because a near tie decides their course\n", tried,
               writes() ? "written" : "on " + runner_->deviceName(), wrong, flags_.count - left - tried);
    const bool tooFew = left > 0 && inTime();
    if (tooFew) fmt::print(stderr, "too few plans say \"{}\"\n", flags_.only);
    return tried == 0 || wrong > 0 || tooFew;
  }

 private:
  bool writes() const { return !flags_.writeFolder.empty(); }

  /// Which has only 32-bit types, no fixed orders, and no promises for arithmetic on NaNs and infinities.
  bool onWebGpu() const { return flags_.load.target == "webgpu"; }

  void chooseSchedule(uint64_t seed) {
    if (flags_.mixed && seed % 4 == 0) {
      options_.schedule = {};
    } else if (flags_.mixed || flags_.randomSchedules) {
      options_.schedule = parseSchedule(randomSchedule(seed), "schedule.toml");
    }
    if (onWebGpu()) options_.schedule.floatsToF32 = options_.schedule.integersToI32 = true;
    const bool fixedByTurn = flags_.mixed && seed % 4 == 1 && !onWebGpu();
    if (flags_.order == "fixed" || fixedByTurn) {
      options_.schedule.order = Order(1 + seed % (xirrt::kOrderNames.size() - 1));
    } else if (!flags_.order.empty()) {
      options_.schedule.set("order", flags_.order);
    }
  }

  /// A case that does not compile is always wanted, so that it is reported.
  bool isWanted(const Case& c) const {
    if (flags_.only.empty()) return true;
    CompileOptions options = options_;
    options.spirv = false;
    return faultOf([&]() -> std::optional<std::string> {
             const xirrt::Bundle bundle = compileWithinLimits(c.program, options);
             const std::string& plan = bundle.files.at(bundle.manifest.targets.at(0).plan);
             return plan.find(flags_.only) == std::string::npos ? std::nullopt : std::optional(plan);
           })
        .has_value();
  }

  std::optional<Expectation> expect(const Case& c) const {
    const Schedule& schedule = options_.schedule;
    const auto prediction =
        predict(c.program, c.inputs, {{}, schedule.floatsToF32, schedule.integersToI32, schedule.order});
    if (!prediction) return std::nullopt;
    return Expectation{prediction->failure, prediction->outputs, prediction->radii, isFixed(schedule.order)};
  }

  /// Compiles from the text, so that xirc gives the same bundle from the file that is kept.
  Trial prepare(const Case& c, const Expectation& expected) const {
    const Program program = parse(print(c.program), options_.sourceName);
    return {std::make_shared<const xirrt::Bundle>(compileWithinLimits(program, options_)), c.inputs,
            expected};
  }

  std::optional<std::string> test(const Case& c, const Expectation& expected) {
    return faultOf([&] { return runner_->run(prepare(c, expected)); });
  }

  void writeSource(const Case& c, const path& folder) const {
    remove_all(folder);
    create_directories(folder);
    xirrt::writeFile(folder / options_.sourceName, print(c.program));
    std::string schedule = preambleOf(options_.schedule);
    for (const auto& [value, choice] : options_.schedule.kernels)
      schedule += fmt::format("[kernel.\"{}\"]\n{}\n", value, fmt::join(linesOf(choice), "\n"));
    xirrt::writeFile(folder / "schedule.toml", schedule);
    writeArrays(folder, "input", c.inputs);
  }

  std::optional<std::string> write(const Case& c, const Expectation& expected, const path& folder) const {
    return faultOf([&] {
      writeSource(c, folder);
      writeTrial(folder, prepare(c, expected));
      return std::nullopt;
    });
  }

  /// A smaller case must go wrong in the same way, which its fault's first word tells.
  void keep(const Case& c, const std::string& fault, const path& folder) {
    writeSource(c, folder);
    if (writes() || flags_.noShrink) return;
    std::string smallestFault = fault;
    const Case small = shrink(c, [&](const Case& candidate) {
      const std::optional<Expectation> expected = isValid(candidate) ? expect(candidate) : std::nullopt;
      const auto found = expected ? test(candidate, *expected) : std::nullopt;
      if (!found || !found->starts_with(fault.substr(0, fault.find(' ')))) return false;
      smallestFault = *found;
      return true;
    });
    writeSource(small, folder / "small");
    fmt::print(stderr, "shrunk, in {}: {}\n{}\n", (folder / "small").string(), smallestFault,
               print(small.program));
  }

  /// An edit may leave a lookup with constant positions out of range, which does not compile.
  static bool isValid(const Case& c) {
    return !faultOf([&] {
      parse(print(c.program), {});
      return std::nullopt;
    });
  }

  Flags flags_;
  CompileOptions options_;
  std::optional<TrialRunner> runner_;
};

}  // namespace
}  // namespace xir::property

int main(int argc, char** argv) try {
  CLI::App app("Compiles random programs, runs them on a device, and compares them with the interpreter.");
  xir::property::Flags flags;
  flags.addTo(app);
  app.add_option("--first", flags.first, "The first seed")->capture_default_str();
  app.add_option("--count", flags.count, "How many cases")->capture_default_str();
  app.add_option("--seconds", flags.seconds, "Start no case after this long");
  app.add_option("--only", flags.only, "Pass over the cases whose plan does not hold this text");
  app.add_option("--scale", flags.scale, "Multiplies the sizes of arrays")->check(CLI::PositiveNumber);
  auto* schedule = app.add_option("--schedule", flags.schedule, "A schedule's file or name");
  app.add_flag("--random-schedules", flags.randomSchedules, "Give each case a schedule of its own")
      ->excludes(schedule);
  app.add_flag("--mixed", flags.mixed,
               "Of four cases, give three random schedules, and one of those a fixed order")
      ->excludes(schedule);
  app.add_option("--order", flags.order, "The order of sums, or `fixed` for each of the fixed ones in turn");
  app.add_option("--faults", flags.faultFolder, "Where cases that go wrong are kept")->capture_default_str();
  app.add_flag("--no-shrink", flags.noShrink, "Keep such cases only as they were generated");
  app.add_option("--write", flags.writeFolder, "Run nothing, but write the cases here for xir-replay");
  app.add_flag("--no-spirv", flags.noSpirv, "Write bundles without SPIR-V");
  app.add_flag("--verbose", flags.verbose, "Name each seed first, to find one that crashes");
  CLI11_PARSE(app, argc, argv);
  return xir::property::Campaign(flags).run();
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
