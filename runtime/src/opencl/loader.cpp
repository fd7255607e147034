#include "loader.h"

#include <fmt/format.h>

#include <algorithm>

#include "../kernel_cache.h"
#include "target_choice.h"
#include "xirrt/host_memory.h"

namespace xirrt::opencl {
namespace {

/// Enough of a build log to show the first faults.
constexpr size_t kLogShown = 2000;

/// A caller's context may have several devices, of which only ours has been built for. It is empty if the
/// driver gives none.
std::string binaryOf(const Program& program) {
  const auto sizes =
      queryList<size_t>("clGetProgramInfo", clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES);
  const auto ours = std::ranges::find_if(sizes, std::identity());
  if (std::ranges::count_if(sizes, std::identity()) != 1) return "";
  std::string binary(*ours, '\0');
  std::vector<char*> starts(sizes.size());
  starts[ours - sizes.begin()] = binary.data();
  check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, std::span(starts).size_bytes(), starts.data(),
                         nullptr),
        "clGetProgramInfo");
  return binary;
}

std::string logOf(const Program& program, cl_device_id device) {
  try {
    return queryText("clGetProgramBuildInfo", clGetProgramBuildInfo, program.get(), device,
                     CL_PROGRAM_BUILD_LOG)
        .substr(0, kLogShown);
  } catch (const DeviceError& fault) {
    return fault.what();
  }
}

class Loader {
 public:
  Loader(cl_context context, const Hardware& hardware, const Bundle& bundle, const LoadOptions& options,
         Report& report)
      : context_(context),
        hardware_(hardware),
        bundle_(bundle),
        options_(options),
        report_(report),
        cache_(options.cacheFolder) {}

  LoadedTarget loadBest() {
    if (options_.candidate) return load(candidate(*options_.candidate));
    for (const Target* target : rankTargets(bundle_.manifest, hardware_, options_.target)) {
      try {
        return load(*target);
      } catch (const Error& fault) {
        report_.refusals.push_back(fmt::format("target {}: {}", target->name, fault.what()));
      }
    }
    throw Error(fmt::format("the bundle cannot run on {}:\n  {}", hardware_.name,
                            fmt::join(report_.refusals, "\n  ")));
  }

 private:
  const Target& candidate(int number) const {
    const std::optional<Tuning>& tuning = bundle_.manifest.tuning;
    if (!tuning || number < 0 || number >= std::ssize(tuning->candidates))
      throw Error(fmt::format("the bundle has no candidate {}", number));
    return tuning->candidates[number].target;
  }

  LoadedTarget load(const Target& target) {
    checkFit(bundle_.manifest, target, hardware_);
    report_.target = target.name;
    report_.codes.clear();
    report_.cachedModules = 0;
    LoadedTarget loaded{&target};
    for (int module = 0; module < std::ssize(target.modules); ++module)
      loaded.programs.push_back(loadModule(target, module));
    return loaded;
  }

  Program loadModule(const Target& target, int module) {
    std::string refusal;
    for (const Code code : kCodes) {
      const std::string& file = fileOf(target.modules[module], code);
      if (file.empty() || options_.code.value_or(code) != code) continue;
      if (!refusal.empty()) report_.refusals.push_back(fmt::format("target {}: {}", target.name, refusal));
      try {
        Program program = buildOrFind(code, bundle_.files.at(file));
        for (const Kernel& kernel : target.kernels)
          if (kernel.module == module) checkKernel(program, kernel);
        report_.codes.push_back(code);
        return program;
      } catch (const Error& fault) {
        refusal = fmt::format("{}: {}", file, fault.what());
      }
    }
    throw Error(!refusal.empty() ? refusal
                : options_.code  ? fmt::format("it has no {} code", nameOf(*options_.code))
                                 : "it has no code");
  }

  Program buildOrFind(Code code, std::string_view text) {
    if (code == Code::Spirv && !hardware_.spirv) throw Error("the device does not take SPIR-V");
    const std::string flags = flagsFor(code);
    if (code == Code::Binary || !cache_.enabled()) return build(code, text, flags);

    const std::string key = KernelCache::keyOf(
        {text, flags, hardware_.name, hardware_.platform, hardware_.driver, hardware_.versions});
    if (Program program = findBuilt(key, flags)) return program;
    Program program = build(code, text, flags);
    try {
      if (const std::string binary = binaryOf(program); !binary.empty()) cache_.store(key, binary);
    } catch (const DeviceError&) {
      // That costs only a later build.
    }
    return program;
  }

  /// Null if there is no entry, or the driver no longer takes it. OpenCL defines the build of a binary only
  /// with the flags that made it.
  Program findBuilt(const std::string& key, const std::string& flags) {
    const std::optional<std::string> binary = cache_.find(key);
    if (!binary) return nullptr;
    try {
      Program program = build(Code::Binary, *binary, flags);
      ++report_.cachedModules;
      return program;
    } catch (const Error&) {
      return nullptr;
    }
  }

  std::string flagsFor(Code code) const {
    // Some drivers print warnings on the process's own standard error.
    return fmt::format("{}{}", code == Code::Source ? "-cl-std=CL1.2 -w " : "",
                       hardware_.roundsDivideAndSqrt ? "-cl-fp32-correctly-rounded-divide-sqrt" : "");
  }

  Program createProgram(Code code, std::string_view text) const {
    const char* start = text.data();
    const size_t size = text.size();
    if (code == Code::Source)
      return create<Program>("clCreateProgramWithSource", clCreateProgramWithSource, context_, 1, &start,
                             &size);
    if (code == Code::Spirv)
      return create<Program>("clCreateProgramWithIL", clCreateProgramWithIL, context_, start, size);
    const auto* bytes = reinterpret_cast<const unsigned char*>(start);
    return create<Program>("clCreateProgramWithBinary", clCreateProgramWithBinary, context_, 1, &hardware_.id,
                           &size, &bytes, nullptr);
  }

  Program build(Code code, std::string_view text, const std::string& flags) const {
    Program program = createProgram(code, text);
    const cl_int result = clBuildProgram(program.get(), 1, &hardware_.id, flags.c_str(), nullptr, nullptr);
    if (result == CL_BUILD_PROGRAM_FAILURE) {
      const std::string log = logOf(program, hardware_.id);
      // A driver compiles through files, and says nothing of those that it cannot write.
      const std::string_view cause = !hardware_.int64 ? ", perhaps because the device has no 64-bit integers"
                                     : code == Code::Source && log.find("error:") == std::string::npos
                                         ? ", perhaps because the disk with its cache is full"
                                         : "";
      throw Error(fmt::format("the driver could not build it{}:\n{}", cause, log));
    }
    check(result, "clBuildProgram");
    return program;
  }

  void checkKernel(const Program& program, const Kernel& kernel) const {
    const KernelObject object = createKernel(program, kernel.name);
    // NVIDIA's driver reports 256 for every kernel and 48 KB of local memory, but runs what a kernel
    // requires.
    if (hardware_.computeCapability != 0) return;
    const auto ask = [&]<class T>(T answer, cl_kernel_work_group_info question) {
      check(clGetKernelWorkGroupInfo(object.get(), hardware_.id, question, sizeof answer, &answer, nullptr),
            "clGetKernelWorkGroupInfo", kernel.name);
      return static_cast<int64_t>(answer);
    };
    checkWorkGroup(kernel, ask(size_t{}, CL_KERNEL_WORK_GROUP_SIZE), "the driver allows it");
    // The manifest knows neither what the driver adds, nor what a kernel in OpenCL C declares by hand.
    if (const int64_t local = ask(cl_ulong{}, CL_KERNEL_LOCAL_MEM_SIZE); local > hardware_.localBytes)
      throw Error(describeShortage("kernel " + kernel.name, local, "the device's local memory is",
                                   hardware_.localBytes));
  }

  cl_context context_;
  const Hardware& hardware_;
  const Bundle& bundle_;
  const LoadOptions& options_;
  Report& report_;
  KernelCache cache_;
};

}  // namespace

LoadedTarget loadTarget(cl_context context, const Hardware& hardware, const Bundle& bundle,
                        const LoadOptions& options, Report& report) {
  return Loader(context, hardware, bundle, options, report).loadBest();
}

}  // namespace xirrt::opencl
