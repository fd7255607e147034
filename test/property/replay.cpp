// Runs the cases that `xir-differential --write` left in a folder. It needs only the runtime.
#include <fmt/core.h>

#include <set>

#include "device_flags.h"
#include "trial.h"

namespace xir::property {
namespace {

/// The runtime refuses a fixed order on a device that does not claim exact arithmetic.
Trial trusting(Trial trial) {
  auto bundle = std::make_shared<xirrt::Bundle>(*trial.bundle);
  bundle->manifest.order = xirrt::Order::Any;
  trial.bundle = std::move(bundle);
  return trial;
}

int replay(const std::filesystem::path& folder, const DeviceFlags& flags, bool trust) {
  TrialRunner runner(xirrt::findDevice(flags.device), flags.load);
  std::set<std::filesystem::path> cases;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    if (entry.path().filename() == "case.bundle") cases.insert(entry.path().parent_path());
  int wrong = 0;
  for (const std::filesystem::path& path : cases) {
    const auto mismatch =
        faultOf([&] { return runner.run(trust ? trusting(readTrial(path)) : readTrial(path)); });
    if (!mismatch) continue;
    fmt::print(stderr, "{}: {}\n", path.string(), *mismatch);
    ++wrong;
  }
  fmt::print("{} cases on {}, {} wrong\n", cases.size(), runner.deviceName(), wrong);
  return cases.empty() || wrong > 0;
}

}  // namespace
}  // namespace xir::property

int main(int argc, char** argv) try {
  CLI::App app("Runs written cases on a device and compares them with their expected results.");
  std::string folder;
  xir::property::DeviceFlags flags;
  app.add_option("folder", folder, "A case, or a folder of cases")->required()->check(CLI::ExistingDirectory);
  flags.addTo(app);
  bool trust = false;
  app.add_flag("--trust", trust, "Expect exact bits even of a device that does not claim exact arithmetic");
  CLI11_PARSE(app, argc, argv);
  return xir::property::replay(folder, flags, trust);
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
