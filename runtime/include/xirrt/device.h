// Devices, and the interface through which a Session drives one. A new kind of device is a Device value whose
// `load` makes an Executor; nothing else in the runtime needs to know of it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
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
  std::vector<int> downloads;  ///< Outputs that will be asked for, whose memory can be made ready meanwhile.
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

/// The driver refused a call.
class DeviceError : public Error {
 public:
  using Error::Error;
};

enum class Binding : uint8_t {
  Share,  ///< The device may read the array where it lies, so its items must not change while it is bound.
  Copy,
};

/// An output that becomes an input of the next run.
struct Link {
  int output = 0, input = 0;
};

/// A `cl_mem`.
using NativeBuffer = void*;
[[noreturn]] inline void refuseBuffers() { throw Error("the device has no OpenCL buffers"); }

/// One bundle loaded on one device. Arrays have their declared types. The Session sees to it that every input
/// is uploaded before a run, and that a run has ended well before a download. Each call takes effect after
/// those before it, whether or not their work is done.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual void upload(int input, const Array& array, Binding binding) = 0;
  /// Lets go of whatever the input shares with the caller.
  virtual void release(int input) = 0;
  /// Gives the inputs the last run's outputs, all at once.
  virtual void carry(std::span<const Link> links) = 0;
  /// Keeps the present inputs until `finish`, which goes back to them if a run has failed.
  virtual void checkpoint() = 0;

  virtual void start() = 0;
  /// Waits for every run, and says whether all their checks passed. Another run may follow, even if this
  /// or `start` has thrown.
  virtual bool finish() = 0;
  /// The first failure's message, straight after runs on the present inputs have failed.
  virtual std::string diagnose() = 0;

  virtual void download(int output, const Array& into) = 0;
  /// The output where it lies, if the device can part with that memory and no link needs it.
  virtual std::optional<Array> handOver(int /*output*/, std::span<const Link> /*links*/) { return {}; }

  /// These three throw an Error on a device that has no such buffers.
  virtual void adopt(int /*input*/, NativeBuffer /*buffer*/) { refuseBuffers(); }
  virtual NativeBuffer outputBuffer(int /*output*/) { refuseBuffers(); }
  virtual void copyOutput(int /*output*/, NativeBuffer /*to*/) { refuseBuffers(); }

  virtual const Report& report() = 0;
};

struct Device {
  std::string id;  ///< What selects it: `opencl:0`.
  std::string name;
  std::string details;
  /// The bundle has been validated, and outlives the executor.
  std::function<std::unique_ptr<Executor>(const Bundle&, const LoadOptions&)> load;
  /// The targets that suit it, the best first. The interpreter needs none.
  std::vector<std::string> targets;
  bool distant = false;  ///< Its memory is not the host's.
};

/// Makes a device known to `listDevices` and `findDevice`, unless its id is taken.
void addDevice(Device device);

/// GPUs first, and then in the order of the platforms. One whose driver fails comes last, and loads nothing.
std::vector<Device> openClDevices();

/// Those, then WebGPU's, then those that were added.
std::vector<Device> listDevices();

/// The Error lists the devices that exist, or says what to install. Finding an added one starts no driver.
Device findDevice(const std::string& id);

/// The device of the caller's own `cl_command_queue`. Its sessions work in that queue and its context.
Device deviceOfQueue(void* queue);

/// What to do about a machine without OpenCL devices.
std::string_view noDeviceAdvice();

}  // namespace xirrt
