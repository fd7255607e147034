#include "schedule_text.h"

#include <fmt/format.h>

#include <array>

namespace xir {
namespace {

using Lines = std::vector<std::string>;

/// Collects a line for each member of `given` that differs from `usual`'s.
template <class T>
struct Differences {
  const T &given, &usual;
  Lines lines;

  void add(std::string_view key, auto T::*member) { add(key, member, given.*member); }
  void add(std::string_view key, auto T::*member, const auto& spelling) {
    if (given.*member != usual.*member) lines.push_back(fmt::format("{} = {}", key, spelling));
  }
};

Lines linesOf(const Device& device, const Device& usual) {
  static constexpr std::array kUnits = {R"("none")", R"("emulated")", R"("warp")", R"("warp-group")"};
  Differences<Device> keys{device, usual};
  keys.add("matrix", &Device::matrix, kUnits[size_t(device.matrix)]);
  keys.add("units", &Device::units);
  keys.add("lanes", &Device::lanes);
  keys.add("lanes_per_unit", &Device::lanesPerUnit);
  keys.add("work_group", &Device::workGroup);
  keys.add("max_work_group", &Device::maxWorkGroup);
  keys.add("local_bytes", &Device::localBytes);
  keys.add("access_bytes", &Device::accessBytes);
  keys.add("accumulators", &Device::accumulators);
  keys.add("gigabytes_per_second", &Device::gigabytesPerSecond);
  keys.add("gigaops_per_second", &Device::gigaopsPerSecond);
  keys.add("launch_microseconds", &Device::launchMicroseconds);
  keys.add("latency_microseconds", &Device::latencyMicroseconds);
  return keys.lines;
}

}  // namespace

std::string preambleOf(const Schedule& schedule) {
  const Schedule usual;
  Differences<Schedule> keys{schedule, usual};
  keys.add("float", &Schedule::floatsToF32, R"("f32")");
  keys.add("int", &Schedule::integersToI32, R"("i32")");
  keys.add("work_group", &Schedule::workGroup);
  keys.add("tile", &Schedule::tile);
  std::string text;
  for (const std::string& line : keys.lines) text += line + '\n';
  for (const Device& device : schedule.devices) {
    if (const Lines lines = linesOf(device, *usual.deviceNamed(device.name)); !lines.empty())
      text += fmt::format("\n[target.{}]\n{}\n", device.name, fmt::join(lines, "\n"));
  }
  return text;
}

xirrt::Choice tableOf(const std::string& value, const KernelChoice& choice) {
  const KernelChoice usual;
  Differences<KernelChoice> keys{choice, usual};
  keys.add("work_group", &KernelChoice::workGroup);
  keys.add("team", &KernelChoice::team);
  keys.add("rows_per_lane", &KernelChoice::rowsPerLane);
  keys.add("vector", &KernelChoice::vector);
  keys.add("split", &KernelChoice::split);
  keys.add("chunk", &KernelChoice::chunk);
  keys.add("columns", &KernelChoice::columns);
  keys.add("resident", &KernelChoice::resident);
  keys.add("steps", &KernelChoice::steps);
  return {value, std::move(keys.lines)};
}

}  // namespace xir
