#include "loader.h"

#include <fmt/format.h>

#include "../kernel_cache.h"
#include "target_choice.h"

namespace xirrt::opencl {
namespace {

/// Enough of a build log to show the first faults.
constexpr size_t kLogShown = 2000;

std::string binaryOf(const Program& program) {
  std::string binary(
      query<size_t>("clGetProgramInfo", clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  char* start = binary.data();
  check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof start, &start, nullptr),
        "clGetProgramInfo");
  return binary;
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
    if (report_.cachedModules < std::ssize(target.modules)) cache_.trim();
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
    if (Program program = findBuilt(key)) return program;
    Program program = build(code, text, flags);
    cache_.store(key, binaryOf(program));
    return program;
  }

  /// Null if there is no entry, or the driver no longer takes it.
  Program findBuilt(const std::string& key) {
    const std::optional<std::string> binary = cache_.find(key);
    if (!binary) return nullptr;
    try {
      Program program = build(Code::Binary, *binary, flagsFor(Code::Binary));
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
      const std::string log =
          queryText(clGetProgramBuildInfo, program.get(), hardware_.id, CL_PROGRAM_BUILD_LOG);
      throw Error("the driver could not build it:\n" + log.substr(0, kLogShown));
    }
    check(result, "clBuildProgram");
    return program;
  }

  void checkKernel(const Program& program, const Kernel& kernel) const {
    const KernelObject object = createKernel(program, kernel.name);
    // NVIDIA's driver reports 256 for every kernel, but runs the size that a kernel requires.
    if (hardware_.computeCapability != 0) return;
    const auto allowed = query<size_t>("clGetKernelWorkGroupInfo", clGetKernelWorkGroupInfo, object.get(),
                                       hardware_.id, CL_KERNEL_WORK_GROUP_SIZE);
    if (static_cast<size_t>(kernel.workGroup) <= allowed) return;
    throw Error(fmt::format(
        "kernel {} needs work-groups of {}, but the driver allows it {}; compile with a smaller --work-group",
        kernel.name, kernel.workGroup, allowed));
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
