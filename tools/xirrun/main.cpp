// xirrun: runs a bundle. Results go to standard output, and everything else to standard error.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <new>

#include "flags.h"
#include "reports.h"
#include "timing.h"
#include "xir/interp/device.h"
#include "xirrt/array_file.h"
#include "xirrt/image.h"
#include "xirrt/print.h"
#include "xirrt/session.h"
#include "xirrt/suggest.h"

namespace xirrun {
namespace {

using namespace xirrt;

void print(std::string_view text) { writeFile("-", text); }
void remark(std::string_view text) { std::fputs(printable(text).c_str(), stderr); }

std::vector<std::string> namesOf(std::span<const Port> ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

int64_t bytesIn(std::span<const Array> arrays) {
  int64_t bytes = 0;
  for (const Array& array : arrays) bytes += array.type().bytes();
  return bytes;
}

std::vector<Array> readInputs(std::span<const Port> ports, std::span<const Assignment> bindings) {
  const std::vector<std::string> names = namesOf(ports);
  std::vector<const std::string*> values(ports.size());
  for (const auto& [key, value] : bindings) {
    const int input = findKey(key, names, "input");
    if (values[input]) throw Error(fmt::format("input %{} is bound twice", names[input]));
    values[input] = &value;
  }
  std::vector<Array> inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!values[i]) {
      throw Error(
          fmt::format("input {0}, %{1}, is {2} and is not bound; add --bind {1}=FILE or --bind {1}=1,2,...",
                      i + 1, names[i], ports[i].type.str()));
    }
    inputs.push_back(readBinding(*values[i], ports[i].type, names[i]));
  }
  return inputs;
}

bool isImage(const std::string& path) { return extensionOf(path) == ".png"; }

/// The files that each output goes to. One with none is printed.
using Destinations = std::vector<std::vector<std::string>>;

Destinations destinationsOf(std::span<const Port> ports, std::span<const Assignment> outputs) {
  const std::vector<std::string> names = namesOf(ports);
  Destinations destinations(ports.size());
  for (const auto& [key, path] : outputs) {
    const int output = findKey(key, names, "output");
    if (isImage(path)) checkImageType(path, ports[output].type);
    destinations[output].push_back(path);
  }
  return destinations;
}

/// An output that nothing will look at stays on the device, and is empty here.
std::vector<Array> download(Session& session, const Destinations& destinations, const Flags& flags) {
  std::vector<Array> outputs(destinations.size());
  for (int i = 0; i < std::ssize(outputs); ++i)
    if (!flags.bench || flags.check || !destinations[i].empty()) outputs[i] = session.output(i);
  return outputs;
}

/// Files come first, so that nothing is printed if one cannot be written.
void deliver(std::span<const Array> outputs, const Destinations& destinations, const Flags& flags) {
  for (size_t i = 0; i < outputs.size(); ++i)
    for (const std::string& path : destinations[i])
      (isImage(path) ? writeImage : writeArray)(path, outputs[i]);
  const auto format = ::isatty(STDOUT_FILENO) != 0 ? formatAbridged : formatArray;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (destinations[i].empty() && !flags.bench) print(format(outputs[i]));
}

std::shared_ptr<const Bundle> loadBundle(const std::string& path) {
  return std::make_shared<const Bundle>(decodeBundle(mapFile(path).view(), path));
}

int runBundle(const Flags& flags) {
  Phases phases;
  const std::shared_ptr<const Bundle> bundle = loadBundle(flags.bundle);
  const Phase load = phases.end("load");
  // Slips in the command line are found before the driver starts, which may take a second.
  const Destinations destinations = destinationsOf(bundle->manifest.outputs, flags.outputs);
  const std::vector<Array> inputs = readInputs(bundle->manifest.inputs, flags.bindings);
  phases.end("read");

  const Device device = flags.device == "interp" ? xir::interpreterDevice() : findDevice(flags.device);
  Session session(bundle, device, flags.load);
  const Phase setup = phases.end("set-up");
  for (int i = 0; i < std::ssize(inputs); ++i) session.bind(i, inputs[i]);
  phases.end("upload", bytesIn(inputs));
  repeatRuns(session, flags.repeat);
  const double secondsPerRun = flags.bench ? benchmark(session) : 0;
  const Phase run = phases.end("run");
  const std::vector<Array> outputs = download(session, destinations, flags);
  phases.end("download", bytesIn(outputs));
  deliver(outputs, destinations, flags);
  phases.end("write");

  const Report& report = session.report();
  if (flags.bench) print(benchJson(device, report, load.seconds + setup.seconds, secondsPerRun));
  if (flags.time) {
    const Roofline roofline = report.times.empty() ? Roofline() : measureRoofline(device);
    remark(timeTable(device, report, phases.all(), roofline));
  }
  if (!flags.trace.empty()) writeFile(flags.trace, traceJson(device, report, phases.all(), run.start));
  if (!flags.check) return kSuccess;
  const xir::CheckReport verdict = xir::checkOutputs(*bundle, inputs, outputs, flags.tolerance);
  remark(verdict.text);
  return verdict.passed ? kSuccess : kFailure;
}

void tuneBundle(const Flags& flags) {
  const std::shared_ptr<const Bundle> bundle = loadBundle(flags.bundle);
  const std::vector<Array> inputs = readInputs(bundle->manifest.inputs, flags.bindings);
  const auto progress = [](int done, int all) { showProgress("candidate", done, all); };
  const Tuned tuned = tune(bundle, findDevice(flags.device), inputs, {flags.load, flags.tolerance, progress});
  remark(tuningTable(tuned));
  writeFile(flags.tune, tuned.schedule);
}

void printDevices() {
  std::vector<Device> devices = listDevices();
  if (devices.empty()) remark(fmt::format("xirrun: {}\n", noDeviceAdvice()));
  devices.push_back(xir::interpreterDevice());
  print(printable(deviceList(devices)));
}

int perform(const Flags& flags) {
  if (flags.listDevices) {
    printDevices();
  } else if (flags.explain) {
    print(printable(explanation(*loadBundle(flags.bundle), flags.load.target)));
  } else if (!flags.tune.empty()) {
    tuneBundle(flags);
  } else {
    return runBundle(flags);
  }
  return kSuccess;
}

}  // namespace
}  // namespace xirrun

int main(int argc, char** argv) {
  try {
    const auto parsed = xirrun::parseFlags(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    return xirrun::perform(std::get<xirrun::Flags>(parsed));
  } catch (const xirrt::Error& fault) {
    xirrun::remark(fmt::format("xirrun: error: {}\n", fault.what()));
  } catch (const std::bad_alloc&) {
    std::fputs("xirrun: error: the host is out of memory\n", stderr);
  } catch (const std::exception& fault) {
    xirrun::remark(fmt::format("xirrun: internal error: {}\n", fault.what()));
  }
  return xirrun::kFailure;
}
