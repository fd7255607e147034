#include "target_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "../fit.h"
#include "xirrt/error.h"

namespace xirrt::opencl {
namespace {

bool isNvidiaTarget(const Target& target) { return target.name.starts_with("nvidia-"); }

/// Whether the device has the target's instructions. Those of `sm_90a` exist at compute capability 9.0 alone.
bool speaks(const Hardware& hardware, std::string_view target) {
  if (target == "nvidia-sm90") return hardware.computeCapability == 90;
  if (target == "nvidia-sm80") return hardware.computeCapability >= 80;
  return target == "gpu" || target == "cpu";
}

/// These multiply tf32 no faster than f32, so the three products of split precision lose to one plain one.
bool hasWeakMatrixUnit(const Hardware& hardware) {
  const int capability = hardware.computeCapability;
  return capability == 86 || capability == 87 || capability == 89 || capability / 10 == 12;
}

void checkArithmetic(Order order, const Hardware& hardware) {
  std::vector<std::string_view> faults;
  if (!hardware.keepsSubnormals) faults.emplace_back("flushes subnormals to zero");
  if (!hardware.roundsDivideAndSqrt) faults.emplace_back("does not round division and roots correctly");
  if (!hardware.fusesMultiplyAdd) faults.emplace_back("has no fused multiply-add");
  if (faults.empty()) return;
  throw Error(
      fmt::format("the order '{}' fixes every bit, but in f32 the device {}; use another device, or compile "
                  "with --order any",
                  nameOf(order), fmt::join(faults, ", and ")));
}

/// OpenCL sets these counts, and has no query for them.
int64_t mostArguments(const Hardware& hardware) { return hardware.parameterBytes <= 1024 ? 128 : 255; }

void checkLaunches(const std::vector<Step>& steps, const Target& target, const Hardware& hardware) {
  for (const Step& step : steps) {
    if (step.loop) checkLaunches(step.loop->body, target, hardware);
    if (!step.launch) continue;
    const Launch& launch = *step.launch;
    const Kernel& kernel = target.kernels[launch.kernel];
    const auto refuse = [&](const std::string& need) {
      throw Error(fmt::format("kernel {} {}", kernel.name, need));
    };
    checkWorkGroup(
        kernel,
        launch.grid.empty() ? std::min(hardware.workGroup, hardware.groupSides[0]) : hardware.workGroup,
        "the device allows");
    for (size_t axis = 0; axis < launch.group.size(); ++axis)
      if (launch.group[axis] > hardware.groupSides[axis])
        refuse(fmt::format("has work-groups of [{}], but the device allows [{}] at most",
                           fmt::join(launch.group, " "), fmt::join(hardware.groupSides, " ")));
    int64_t bytes = 0;
    for (const Argument& argument : launch.arguments)
      bytes += argument.kind == Argument::Kind::Buffer ? hardware.addressBytes : int64_t{sizeof(cl_long)};
    if (bytes > hardware.parameterBytes)
      refuse(
          fmt::format("has {} bytes of arguments, but the device allows {}", bytes, hardware.parameterBytes));
    if (const int64_t most = mostArguments(hardware); std::ssize(launch.arguments) > most)
      refuse(fmt::format("has {} arguments, but the device allows {}", launch.arguments.size(), most));
    const int64_t items =
        launch.grid.empty() ? launch.groups * kernel.workGroup : std::ranges::max(launch.grid);
    if (hardware.addressBytes < int64_t{sizeof(uint64_t)} && items > UINT32_MAX)
      refuse(fmt::format("has {} work-items, but the device counts them in 32 bits", items));
  }
}

}  // namespace

std::vector<std::string> targetsFor(const Hardware& hardware) {
  const bool cpuFirst = hardware.cpu && !hardware.gpu;
  std::vector<std::string> names = {"nvidia-sm90", "nvidia-sm80", cpuFirst ? "cpu" : "gpu",
                                    cpuFirst ? "gpu" : "cpu"};
  std::erase_if(names, [&](const std::string& name) { return !speaks(hardware, name); });
  return names;
}

std::vector<const Target*> rankTargets(const Manifest& manifest, const Hardware& hardware,
                                       const std::string& forced) {
  const bool cpuFirst = hardware.cpu && !hardware.gpu;
  std::vector<const Target*> ranked;
  for (const std::string& name : forced.empty() ? targetsFor(hardware) : std::vector{forced}) {
    const auto found = std::ranges::find(manifest.targets, name, &Target::name);
    if (found != manifest.targets.end() && name != "webgpu") ranked.push_back(&*found);
  }
  if (ranked.size() > 1 && hasWeakMatrixUnit(hardware) && isNvidiaTarget(*ranked[0]) &&
      ranked[0]->usesMatrixUnit && ranked[1]->name == "gpu") {
    std::swap(ranked[0], ranked[1]);
  }
  if (!ranked.empty()) return ranked;

  std::vector<std::string_view> held;
  held.reserve(manifest.targets.size());
  for (const Target& target : manifest.targets) held.emplace_back(target.name);
  const std::string holds = held.empty() ? "none" : fmt::to_string(fmt::join(held, ", "));
  if (!forced.empty())
    throw Error(fmt::format("the bundle has no OpenCL target '{}'; it holds {}", forced, holds));
  throw Error(fmt::format("the bundle has no target for {}; it holds {}; compile with --target {}",
                          hardware.name, holds, cpuFirst ? "cpu" : "gpu"));
}

void checkWorkGroup(const Kernel& kernel, int64_t allowed, std::string_view who) {
  if (kernel.workGroup <= allowed) return;
  throw Error(fmt::format("kernel {} needs work-groups of {}, but {} {}; compile with --work-group {}",
                          kernel.name, kernel.workGroup, who, allowed,
                          std::bit_floor(static_cast<uint64_t>(allowed))));
}

void checkFit(const Manifest& manifest, const Target& target, const Hardware& hardware) {
  if (!speaks(hardware, target.name)) throw Error("the device is not an NVIDIA GPU of that generation");
  if (hardware.outdated) throw Error("the device is older than OpenCL 1.2");
  if (hardware.bigEndian) throw Error("the device is big-endian, but bundles are little-endian");
  // The embedded profile allows this, and the results would be wrong unseen.
  if (!hardware.roundsToNearest) throw Error("the device lacks IEEE rounding, infinities or NaNs");
  if (target.needsFp64 && !hardware.fp64)
    throw Error("the program computes in f64, which the device lacks; compile it with --float f32");
  if (isFixed(manifest.order)) checkArithmetic(manifest.order, hardware);
  checkRoom(manifest, target,
            {.memory = hardware.memoryBytes,
             .buffer = hardware.bufferBytes,
             // NVIDIA's driver reports 48 KB, but runs static arrays as large as the chip can hold.
             .local = isNvidiaTarget(target) ? INT64_MAX : hardware.localBytes,
             .onHost = !hardware.distant,
             .lendsInputs = hardware.cpu});
  checkLaunches(target.steps, target, hardware);
}

}  // namespace xirrt::opencl
