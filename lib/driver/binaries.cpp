#include "binaries.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <thread>
#include <utility>

#include "xir/llvm/backend.h"

namespace xir {

void addBinaries(xirrt::Bundle& bundle, const Schedule& schedule) {
  struct Job {
    const std::string* source;
    std::string* result;
    bool ptx;
  };
  std::vector<Job> jobs;
  std::vector<std::string> replaced;
  const auto addJobs = [&](xirrt::Target& target, bool withSpirv) {
    const Device& device = *schedule.deviceNamed(target.name);
    const bool ahead = device.matrix == MatrixUnit::WarpGroup;
    if (!ahead && (device.ptx || device.wgsl || !withSpirv)) return;
    for (xirrt::Module& module : target.modules) {
      // NVIDIA's driver has all of OpenCL's built-ins, and libclc does not.
      if (ahead && module.handwritten) continue;
      std::string& file = ahead ? module.binary : module.spirv;
      file = std::filesystem::path(module.source).replace_extension(ahead ? ".ptx" : ".spv").generic_string();
      jobs.push_back({&bundle.files.at(module.source), &bundle.files[file], ahead});
      if (ahead) replaced.push_back(std::exchange(module.source, {}));
    }
  };
  for (xirrt::Target& target : bundle.manifest.targets) addJobs(target, true);
  if (auto& tuning = bundle.manifest.tuning) {
    for (xirrt::Candidate& candidate : tuning->candidates) addJobs(candidate.target, false);
  }
  // PTX takes longest, so it starts first.
  std::ranges::stable_partition(jobs, &Job::ptx);
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(
      std::min<size_t>(jobs.size(), std::max(1U, std::thread::hardware_concurrency())));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < jobs.size(); i = next++)
        *jobs[i].result = jobs[i].ptx ? backend::toPtx(*jobs[i].source) : backend::toSpirv(*jobs[i].source);
    });
  }
  for (auto& worker : workers) worker.get();
  for (const std::string& file : replaced) bundle.files.erase(file);
}

}  // namespace xir
