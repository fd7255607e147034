// xirrun: runs a bundle. Results go to standard output, and everything else to standard error.
#include <fmt/format.h>

#include "flags.h"
#include "outputs.h"
#include "repeats.h"
#include "reports.h"
#include "timing.h"
#include "tool.h"
#include "xir/interp/device.h"
#include "xirrt/file.h"
#include "xirrt/session.h"

namespace xirrun {
namespace {

using namespace xirrt;
using namespace tool;

void print(std::string_view text) { writeFile("-", text); }

int64_t bytesIn(std::span<const Array> arrays) {
  int64_t bytes = 0;
  for (const Array& array : arrays) bytes += array.type().bytes();
  return bytes;
}

std::shared_ptr<const Bundle> loadBundle(const std::string& path) {
  return std::make_shared<const Bundle>(decodeBundle(mapFile(path).view(), path));
}

int runBundle(const Flags& flags) {
  Phases phases;
  const std::shared_ptr<const Bundle> bundle = loadBundle(flags.bundle);
  const Phase load = phases.end("load");
  // Slips in the command line are found before the driver starts, which may take a second.
  const Outputs destinations(bundle->manifest, flags);
  Repeats repeats(bundle->manifest, flags);
  const int64_t inputBytes = bytesIn(repeats.inputs());
  phases.end("read");

  std::jthread readingAhead = repeats.readAhead();
  const Device device = findDevice(flags.device);
  LoadOptions options = flags.load;
  options.downloads = destinations.wanted();
  Session session(bundle, device, options);
  readingAhead = {};
  tool::reportTruncatedFiles();
  const Phase setup = phases.end("set-up");
  repeats.prepare(session);
  phases.end("upload", inputBytes);
  const auto save = [&](int64_t repeat) { destinations.saveRepeat(session, repeat); };
  repeats.run(session, flags.saveRepeats.empty() ? nullptr : std::function(save));
  const double secondsPerRun = flags.bench ? benchmark(session) : 0;
  const Phase run = phases.end("run");
  const std::vector<Array> outputs = destinations.download(session);
  phases.end("download", bytesIn(outputs));
  checkMappedFiles();
  destinations.deliver(outputs);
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
  checkMappedFiles();
  remark(verdict.text);
  return verdict.passed ? kSuccess : kFailure;
}

void tuneBundle(const Flags& flags) {
  const std::shared_ptr<const Bundle> bundle = loadBundle(flags.bundle);
  tool::checkOutputs({&flags.tune, 1}, sourcesOf(flags));
  const Repeats repeats(bundle->manifest, flags);
  const auto progress = [](int done, int all) { showProgress("candidate", done, all); };
  const Tuned tuned =
      tune(bundle, findDevice(flags.device), repeats.inputs(), {flags.load, flags.tolerance, progress});
  remark(tuningTable(tuned));
  writeFile(flags.tune, tuned.schedule);
}

void printDevices() {
  const std::vector<Device> devices = listDevices();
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
  return tool::run("xirrun", [&] {
    const auto parsed = xirrun::parseFlags(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    return xirrun::perform(std::get<xirrun::Flags>(parsed));
  });
}
