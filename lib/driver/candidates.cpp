// A variation that leaves the launches as they are is made for all values at once, since each kernel can then
// be timed apart. One that regroups the work is made for one value at a time, and only for the costliest.
#include "candidates.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace xir {
namespace {

constexpr size_t kMostRegroupedValues = 3;
/// A candidate may take twice the target's memory and this much more. Beyond that it cannot be quicker.
constexpr double kSpareBytes = 64 << 20;
const std::string kEveryValue = "*";

struct Variation {
  int64_t KernelChoice::*key;
  int64_t number;
};

std::vector<Variation> variationsFor(const Device& device) {
  std::vector<Variation> variations;
  const auto vary = [&](int64_t KernelChoice::*key, std::initializer_list<int64_t> numbers) {
    for (const int64_t number : numbers) variations.push_back({key, number});
  };
  vary(&KernelChoice::team, {1, 4, 8, 16, 32, 128, 256});
  vary(&KernelChoice::rowsPerLane, {1, 2, 4, 8});
  if (!device.simd) {
    vary(&KernelChoice::workGroup, {64, 128, 256, 512, 1024});
    vary(&KernelChoice::vector, {1, 2});
    vary(&KernelChoice::chunk, {8, 16, 32, 64, 128});
    vary(&KernelChoice::columns, {32, 64, 128});
    vary(&KernelChoice::resident, {1, 2, 3, 4});
  }
  vary(&KernelChoice::split, {1, 2, 4, 8, 32, device.units, 4 * device.units, 16 * device.units});
  vary(&KernelChoice::steps, {2, 3, 4, 6, 8, 12, 16});
  return variations;
}

Schedule varied(Schedule schedule, const std::string& value, Variation variation) {
  schedule.kernels.try_emplace(value, schedule.choiceFor(value));
  for (auto& [name, choice] : schedule.kernels) {
    if (value == kEveryValue || value == name) choice.*variation.key = variation.number;
  }
  return schedule;
}

/// What tells one compilation of a target from another.
struct Outline {
  Outline(const CompiledTarget& compiled, const Device& device) {
    add(compiled.target.steps, 1, compiled, device);
    for (const xirrt::Buffer& buffer : compiled.target.buffers) bytes += double(buffer.bytes);
  }

  std::string launches;                     ///< What is computed where, whatever the code.
  std::map<std::string, std::string> code;  ///< By value.
  std::map<std::string, double> cost;       ///< By value, at the device's full speed.
  double bytes = 0;

 private:
  void add(const std::vector<xirrt::Step>& steps, double trips, const CompiledTarget& compiled,
           const Device& device) {
    for (const auto& [launch, loop, copy] : steps) {
      if (copy) continue;
      if (loop) {
        launches += fmt::format("{} {{", loop->trips);
        add(loop->body, trips * double(std::max<int64_t>(1, loop->trips)), compiled, device);
        launches += '}';
        continue;
      }
      launches += fmt::format("{}: {};", launch->value, launch->label);
      if (launch->value.empty()) continue;
      code[launch->value] += fmt::format("{} {};", compiled.fingerprints[launch->kernel], launch->groups);
      cost[launch->value] += trips * std::max(launch->bytes / device.gigabytesPerSecond,
                                              launch->flops / (2 * device.gigaopsPerSecond));
    }
  }
};

class Explorer {
 public:
  Explorer(xirrt::Bundle& bundle, const Device& device, const Schedule& schedule,
           const std::function<CompiledTarget(const Schedule&)>& compile)
      : bundle_(bundle),
        device_(device),
        schedule_(schedule),
        compile_(compile),
        plain_(compile(schedule), device),
        seenCode_(plain_.code.begin(), plain_.code.end()),
        seenPrograms_{programOf(plain_)} {}

  void run() {
    const std::vector<std::string> costliest = costliestValues();
    for (const Variation variation : variationsFor(device_)) {
      // A split of every reduction would cut up the short ones inside other kernels too.
      if (variation.key != &KernelChoice::split && tryForAll(variation)) continue;
      for (const std::string& value : costliest) tryFor(value, variation);
    }
  }

 private:
  static std::string programOf(const Outline& outline) {
    std::string text = outline.launches;
    for (const auto& [value, code] : outline.code) text += code;
    return text;
  }

  std::vector<std::string> costliestValues() const {
    std::vector<std::string> values;
    for (const auto& entry : plain_.cost) values.push_back(entry.first);
    std::ranges::stable_sort(values, std::greater(),
                             [&](const auto& value) { return plain_.cost.at(value); });
    values.resize(std::min(values.size(), kMostRegroupedValues));
    return values;
  }

  /// False if the variation regroups the work.
  bool tryForAll(Variation variation) {
    const Schedule schedule = varied(schedule_, kEveryValue, variation);
    CompiledTarget compiled = compile_(schedule);
    const Outline outline(compiled, device_);
    if (outline.launches != plain_.launches) return false;
    xirrt::Candidate candidate;
    for (const auto& [value, code] : outline.code) {
      if (seenCode_.emplace(value, code).second)
        candidate.choices.push_back({value, linesOf(schedule.choiceFor(value))});
    }
    if (!candidate.choices.empty()) keep(std::move(candidate), std::move(compiled));
    return true;
  }

  void tryFor(const std::string& value, Variation variation) {
    const Schedule schedule = varied(schedule_, value, variation);
    CompiledTarget compiled = compile_(schedule);
    const Outline outline(compiled, device_);
    if (outline.bytes > 2 * plain_.bytes + kSpareBytes || !seenPrograms_.insert(programOf(outline)).second)
      return;
    keep({.choices = {{value, linesOf(schedule.choiceFor(value))}}, .regroups = true}, std::move(compiled));
  }

  void keep(xirrt::Candidate candidate, CompiledTarget compiled) {
    std::vector<xirrt::Candidate>& kept = bundle_.manifest.tuning->candidates;
    candidate.target = std::move(compiled).storeIn(bundle_, fmt::format("candidates/{}", kept.size()));
    kept.push_back(std::move(candidate));
  }

  xirrt::Bundle& bundle_;
  const Device& device_;
  const Schedule& schedule_;
  const std::function<CompiledTarget(const Schedule&)>& compile_;
  const Outline plain_;
  std::set<std::pair<std::string, std::string>> seenCode_;
  std::set<std::string> seenPrograms_;
};

}  // namespace

void addCandidates(xirrt::Bundle& bundle, const Device& device, const Schedule& schedule,
                   const std::function<CompiledTarget(const Schedule&)>& compile) {
  if (!bundle.manifest.tuning) {
    xirrt::Tuning& tuning = bundle.manifest.tuning.emplace(xirrt::Tuning{preambleOf(schedule)});
    for (const auto& [value, choice] : schedule.kernels) tuning.given.push_back({value, linesOf(choice)});
  }
  Explorer(bundle, device, schedule, compile).run();
}

}  // namespace xir
