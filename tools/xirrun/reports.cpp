#include "reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "xirrt/print.h"

namespace xirrun {
namespace {

using Json = nlohmann::json;
using xirrt::formatBytes;

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string portList(std::string_view title, std::span<const xirrt::Port> ports) {
  std::string text = fmt::format("{}:{}\n", title, ports.empty() ? " none" : "");
  for (size_t i = 0; i < ports.size(); ++i) {
    const xirrt::Port& port = ports[i];
    const bool narrowed = port.deviceScalar != port.type.scalar;
    text += fmt::format("  {}  %{}  {}{}\n", i + 1, port.name, port.type.str(),
                        narrowed ? fmt::format(", as {} on devices", nameOf(port.deviceScalar)) : "");
  }
  return text;
}

std::string targetLine(const xirrt::Target& target) {
  std::set<std::string_view> codes;
  for (const xirrt::Module& module : target.modules)
    for (const xirrt::Code code : xirrt::kCodes)
      if (!fileOf(module, code).empty()) codes.insert(nameOf(code));
  return fmt::format("  {}  {}{}{}{}\n", target.name,
                     counted(std::ssize(target.kernels), "kernel", "kernels"), codes.empty() ? "" : " as ",
                     fmt::join(codes, ", "), target.needsFp64 ? "; needs f64" : "");
}

std::string formatSeconds(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s ", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} us", seconds * 1e6);
}

/// Blank when there is nothing to say.
std::string formatRate(double amount, double seconds, std::string_view unit) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f} {}", amount / seconds * 1e-9, unit) : "";
}

std::string choiceLines(const xirrt::Device& device, const xirrt::Report& report) {
  std::string text = fmt::format("device  {}  {}\ntarget  {}", device.id, device.name, report.target);
  for (const xirrt::Code code : xirrt::kCodes)
    if (const auto modules = std::ranges::count(report.codes, code))
      text += fmt::format(", {} from {}", counted(modules, "module", "modules"), nameOf(code));
  if (report.cachedModules > 0) text += fmt::format(" ({} cached)", report.cachedModules);
  text += fmt::format(", {} on the device, {} a run\n", formatBytes(report.deviceBytes),
                      counted(report.launches, "launch", "launches"));
  for (const std::string& refusal : report.refusals) text += fmt::format("passed over {}\n", refusal);
  return text;
}

/// The share of whichever limit the launch comes nearer to.
std::string shareOfRoofline(const xirrt::Launch& launch, double seconds, const xirrt::Roofline& roofline) {
  const auto share = [&](double amount, double rate) {
    return rate * seconds > 0 ? amount / (rate * seconds) : 0;
  };
  const double memory = share(launch.bytes, roofline.bytes);
  const double arithmetic = share(launch.flops, launch.fp64 ? roofline.flopsF64 : roofline.flopsF32);
  if (memory == 0 && arithmetic == 0) return "";
  if (memory >= arithmetic) return fmt::format("{:.0f}% copy", 100 * memory);
  return fmt::format("{:.0f}% {}{}", 100 * arithmetic, launch.fp64 ? "f64" : "f32",
                     launch.matrixUnit ? "*" : " ");
}

std::string rooflineLine(const xirrt::Roofline& roofline) {
  std::vector<std::string> rates = {formatRate(roofline.bytes, 1, "GB/s copy"),
                                    formatRate(roofline.flopsF32, 1, "GFLOP/s f32"),
                                    formatRate(roofline.flopsF64, 1, "GFLOP/s f64")};
  std::erase(rates, "");
  return rates.empty() ? "" : fmt::format("roofline  {}\n", fmt::join(rates, ", "));
}

std::string kernelTable(std::span<const xirrt::LaunchTime> times, const xirrt::Roofline& roofline) {
  constexpr std::string_view kRow = "{:>10} {:>8} {:>10} {:>12} {:>16} {:>10}  {}\n";
  std::string text = rooflineLine(roofline) + fmt::format(kRow, "total", "launches", "each", "traffic",
                                                          "arithmetic", "roofline", "kernel");
  bool starred = false;
  for (const xirrt::LaunchTime& time : times) {
    if (time.count == 0) continue;
    const double each = time.seconds / static_cast<double>(time.count);
    const std::string share = shareOfRoofline(*time.launch, each, roofline);
    starred |= share.ends_with('*');
    text += fmt::format(kRow, formatSeconds(time.seconds), time.count, formatSeconds(each),
                        formatRate(time.launch->bytes, each, "GB/s"),
                        formatRate(time.launch->flops, each, "GFLOP/s"), share,
                        fmt::format("{}  {}", time.kernel, time.launch->label));
  }
  return starred ? text + "* on the matrix unit, which may pass the rate of plain multiply-adds\n" : text;
}

/// Drivers' names are not always UTF-8.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

double thousandths(double value) { return std::round(value * 1e3) / 1e3; }

}  // namespace

std::string deviceList(std::span<const xirrt::Device> devices) {
  std::string text;
  for (const xirrt::Device& device : devices)
    text += fmt::format("{:<9} {} ({})\n", device.id, device.name, device.details);
  return text;
}

std::string explanation(const xirrt::Bundle& bundle, const std::string& target) {
  const xirrt::Manifest& manifest = bundle.manifest;
  std::string text = fmt::format("source: {}\n{}{}targets:\n", manifest.source,
                                 portList("inputs", manifest.inputs), portList("outputs", manifest.outputs));
  for (const xirrt::Target& held : manifest.targets) text += targetLine(held);
  if (manifest.tuning) text += fmt::format("candidates: {}\n", manifest.tuning->candidates.size());
  if (!target.empty() && std::ranges::count(manifest.targets, target, &xirrt::Target::name) == 0)
    throw xirrt::Error(fmt::format("the bundle has no target '{}'", target));
  for (const xirrt::Target& held : manifest.targets)
    if (!held.plan.empty() && (target.empty() || target == held.name))
      text += fmt::format("\nplan for {}:\n{}", held.name, bundle.files.at(held.plan));
  return text;
}

std::string timeTable(const xirrt::Device& device, const xirrt::Report& report, std::span<const Phase> phases,
                      const xirrt::Roofline& roofline) {
  std::string text = choiceLines(device, report);
  for (const Phase& phase : phases) {
    text += fmt::format("{:<9} {:>10}", phase.name, formatSeconds(phase.seconds));
    if (phase.bytes > 0)
      text += fmt::format(" {:>10} {:>12}", formatBytes(phase.bytes),
                          formatRate(static_cast<double>(phase.bytes), phase.seconds, "GB/s"));
    text += '\n';
  }
  return report.times.empty() ? text : text + kernelTable(report.times, roofline);
}

std::string tuningTable(const xirrt::Tuned& tuned) {
  std::string text = fmt::format("target {}: {}, {} dropped\n", tuned.target,
                                 counted(tuned.candidates, "candidate", "candidates"), tuned.dropped.size());
  for (const std::string& fault : tuned.dropped) text += fmt::format("dropped {}\n", fault);
  if (tuned.gains.empty()) return text + "no candidate is quicker beyond noise\n";
  constexpr std::string_view kRow = "{:>10} {:>10} {:>7}  {:<9}  {}\n";
  text += fmt::format(kRow, "before", "after", "gain", "of", "choice");
  double saved = 0;
  for (const xirrt::Gain& gain : tuned.gains) {
    text +=
        fmt::format(kRow, formatSeconds(gain.before), formatSeconds(gain.after),
                    fmt::format("{:.2f}x", gain.before / gain.after), gain.wholeRun ? "whole run" : "kernels",
                    fmt::format("%{}: {}", gain.choice.value, fmt::join(gain.choice.settings, ", ")));
    saved += gain.before - gain.after;
  }
  return text + fmt::format("saved in each run: {}\n", formatSeconds(saved));
}

std::string traceJson(const xirrt::Device& device, const xirrt::Report& report, std::span<const Phase> phases,
                      double runStart) {
  constexpr int kHost = 1, kDevice = 2;
  Json events = Json::array();
  const auto nameTrack = [&](int track, std::string_view name) {
    events.push_back(
        {{"ph", "M"}, {"pid", 1}, {"tid", track}, {"name", "thread_name"}, {"args", {{"name", name}}}});
  };
  const auto addSlice = [&](int track, std::string_view name, double start, double seconds) {
    events.push_back({{"ph", "X"},
                      {"pid", 1},
                      {"tid", track},
                      {"name", name},
                      {"ts", thousandths(start * 1e6)},
                      {"dur", thousandths(seconds * 1e6)}});
  };
  nameTrack(kHost, "host");
  nameTrack(kDevice, device.name);
  for (const Phase& phase : phases) addSlice(kHost, phase.name, phase.start, phase.seconds);
  for (const xirrt::Interval& interval : report.timeline) {
    const xirrt::LaunchTime& time = report.times[interval.launch];
    addSlice(kDevice, time.kernel, runStart + interval.start, interval.seconds);
    events.back()["args"] = {
        {"label", time.launch->label}, {"bytes", time.launch->bytes}, {"flops", time.launch->flops}};
  }
  return dump({{"traceEvents", std::move(events)}});
}

std::string benchJson(const xirrt::Device& device, const xirrt::Report& report, double setupSeconds,
                      double runSeconds) {
  return dump({{"run_us", thousandths(runSeconds * 1e6)},
               {"launches", report.launches},
               {"device_bytes", report.deviceBytes},
               {"setup_ms", thousandths(setupSeconds * 1e3)},
               {"device", device.name},
               {"target", report.target}});
}

}  // namespace xirrun
