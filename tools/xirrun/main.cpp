// xirrun: runs a bundle. Results go to standard output, and everything else to standard error.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <new>
#include <set>

#include "flags.h"
#include "repeats.h"
#include "reports.h"
#include "timing.h"
#include "xir/interp/device.h"
#include "xirrt/array_file.h"
#include "xirrt/image.h"
#include "xirrt/ports.h"
#include "xirrt/print.h"
#include "xirrt/session.h"
#include "xirrt/webgpu.h"

namespace xirrun {
namespace {

using namespace xirrt;
namespace fs = std::filesystem;

void print(std::string_view text) { writeFile("-", text); }
void remark(std::string_view text) { std::fputs(printable(text).c_str(), stderr); }

int64_t bytesIn(std::span<const Array> arrays) {
  int64_t bytes = 0;
  for (const Array& array : arrays) bytes += array.type().bytes();
  return bytes;
}

bool isImage(const std::string& path) { return extensionOf(path) == ".png"; }

/// The files that each output goes to. One with none is printed.
using Destinations = std::vector<std::vector<std::string>>;

Destinations destinationsOf(std::span<const Port> ports, std::span<const Assignment> outputs) {
  Destinations destinations(ports.size());
  for (const auto& [key, path] : outputs) {
    const int output = findPort(ports, key, "output");
    if (isImage(path)) checkImageType(path, ports[output].type);
    destinations[output].push_back(path);
  }
  return destinations;
}

/// An output that nothing will look at stays on the device, and is empty here.
std::vector<Array> download(Session& session, const Destinations& destinations, bool all) {
  std::vector<Array> outputs(destinations.size());
  for (int i = 0; i < std::ssize(outputs); ++i)
    if (all || !destinations[i].empty()) outputs[i] = session.output(i);
  return outputs;
}

void writeOutput(const std::string& path, const Array& output) {
  (isImage(path) ? writeImage : writeArray)(path, output);
}

/// Files come first, so that nothing is printed if one cannot be written.
void deliver(std::span<const Array> outputs, const Destinations& destinations, const Flags& flags) {
  for (size_t i = 0; i < outputs.size(); ++i)
    for (const std::string& path : destinations[i]) writeOutput(path, outputs[i]);
  const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (destinations[i].empty() && !flags.bench)
      terminal ? print(formatAbridged(outputs[i])) : writeArray("-", outputs[i]);
}

/// Where one repeat's copy of an `--output` file goes: `out/w.npy` gives `FOLDER/w-0007.npy`.
std::string numbered(const fs::path& folder, const fs::path& file, int64_t repeat) {
  return folder / fmt::format("{}-{:04}{}", file.stem().string(), repeat, file.extension().string());
}

constexpr const char* kBatchFile = "batch.out";

void makeRepeatsFolder(const std::string& folder, const Destinations& destinations) {
  std::set<fs::path> names = {kBatchFile};
  for (const std::vector<std::string>& paths : destinations)
    for (const fs::path path : paths)
      if (!names.insert(path.filename()).second)
        throw Error(fmt::format("two outputs would be saved as {}", numbered(folder, path, 0)));
  std::error_code fault;
  fs::create_directories(folder, fault);
  if (fault) throw Error(fmt::format("cannot make the folder {}: {}", folder, fault.message()));
}

void saveRepeat(Session& session, const Destinations& destinations, const std::string& folder,
                int64_t repeat) {
  streamFile(numbered(folder, kBatchFile, repeat), [&](const Sink& sink) {
    for (int i = 0; i < std::ssize(destinations); ++i) {
      const Array output = session.output(i);
      if (destinations[i].empty()) printArray(output, sink);
      for (const std::string& path : destinations[i]) writeOutput(numbered(folder, path, repeat), output);
    }
  });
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
  Repeats repeats(bundle->manifest, flags);
  const bool saves = !flags.saveRepeats.empty();
  if (saves) makeRepeatsFolder(flags.saveRepeats, destinations);
  phases.end("read");

  const Device device = findDevice(flags.device);
  Session session(bundle, device, flags.load);
  const Phase setup = phases.end("set-up");
  repeats.prepare(session);
  phases.end("upload", bytesIn(repeats.inputs()));
  const auto save = [&](int64_t repeat) { saveRepeat(session, destinations, flags.saveRepeats, repeat); };
  repeats.run(session, saves ? std::function(save) : nullptr);
  const double secondsPerRun = flags.bench ? benchmark(session) : 0;
  const Phase run = phases.end("run");
  const std::vector<Array> outputs = download(session, destinations, !flags.bench || flags.check);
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
  const xir::CheckReport verdict = xir::checkOutputs(*bundle, repeats.inputs(), outputs, flags.tolerance);
  remark(verdict.text);
  return verdict.passed ? kSuccess : kFailure;
}

void tuneBundle(const Flags& flags) {
  const std::shared_ptr<const Bundle> bundle = loadBundle(flags.bundle);
  const Repeats repeats(bundle->manifest, flags);
  const auto progress = [](int done, int all) { showProgress("candidate", done, all); };
  const Tuned tuned =
      tune(bundle, findDevice(flags.device), repeats.inputs(), {flags.load, flags.tolerance, progress});
  remark(tuningTable(tuned));
  writeFile(flags.tune, tuned.schedule);
}

void printDevices() {
  std::vector<Device> devices = listDevices();
  const std::vector<Device> more = webGpuDevices();
  devices.insert(devices.end() - 1, more.begin(), more.end());  // The interpreter stays last.
  if (!devices.front().id.starts_with("opencl")) remark(fmt::format("xirrun: {}\n", noDeviceAdvice()));
  print(printable(deviceList(devices)));
}

int perform(const Flags& flags) {
  addDevice(xir::interpreterDevice());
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
