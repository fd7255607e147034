// Devices, and the interface through which a Session drives one. A new kind of device is a Device value whose
// `load` makes an Executor; nothing else in the runtime needs to know of it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "xirrt/bundle.h"
#include "xirrt/error.h"

namespace xirrt {

/// The forms of a module's code.
enum class Code : uint8_t { Binary, Source, Spirv };
/// In the order of preference.
inline constexpr std::array kCodes = {Code::Binary, Code::Source, Code::Spirv};
std::string_view nameOf(Code code);
const std::string& fileOf(const Module& module, Code code);

/// From XIR_CACHE_DIR, XDG_CACHE_HOME or HOME, in that order.
std::string defaultCacheFolder();

struct LoadOptions {
  std::string target;                              ///< Empty for the best that loads.
  std::optional<Code> code;                        ///< Unset for the best that loads, module by module.
  bool profile = false;                            ///< Time every launch, at some cost to each.
  std::string cacheFolder = defaultCacheFolder();  ///< Where built kernels are kept; empty for nowhere.
  std::optional<int> candidate;                    ///< Of `Manifest::tuning`, to load in place of a target.
};

/// The device's time in one `Launch` of the manifest, over all trips and runs.
struct LaunchTime {
  std::string kernel;
  const Launch* launch = nullptr;  ///< In the session's bundle.
  int64_t count = 0;
  double seconds = 0;
};

/// One execution of `Report::times[launch]`, in seconds from when the first was queued.
struct Interval {
  int launch = 0;
  double start = 0, seconds = 0;
};

/// What an executor chose, and what it has done so far.
struct Report {
  std::string target;
  std::vector<Code> codes;  ///< By module.
  int cachedModules = 0;
  std::vector<std::string> refusals;  ///< Why each better choice gave way.
  int64_t deviceBytes = 0;
  int64_t launches = 0;  ///< In the last run.
  /// With `LoadOptions::profile`, up to the last wait. A very long timeline is cut short.
  std::vector<LaunchTime> times;
  std::vector<Interval> timeline;
};

/// One bundle loaded on one device. Arrays have their declared types. The Session sees to it that every input
/// is uploaded before a run, and that a run has ended well before a download.
class Executor {
 public:
  virtual ~Executor() = default;
  /// May keep a share of the array's storage.
  virtual void upload(int input, const Array& array) = 0;
  /// Begins a run, after any that are under way.
  virtual void start() = 0;
  /// Waits for every run. A failed check is an Error, after which the executor is ready to run again.
  virtual void wait() = 0;
  virtual Array download(int output) = 0;
  virtual const Report& report() const = 0;
};

struct Device {
  std::string id;  ///< What selects it: `opencl:0`.
  std::string name;
  std::string details;
  /// The bundle has been validated, and outlives the executor.
  std::function<std::unique_ptr<Executor>(const Bundle&, const LoadOptions&)> load;
};

/// Every OpenCL device: GPUs first, then in the order of the platforms.
std::vector<Device> listDevices();

/// The OpenCL device with that id. The Error lists those that exist, or says what to install.
Device findDevice(const std::string& id);

/// What to do about a machine without OpenCL devices.
std::string_view noDeviceAdvice();

}  // namespace xirrt
