// An OpenCL library that passes every call on to the real one, but can fail calls, change what the driver
// reports, and count handles. The runtime finds it first if it is linked or preloaded. It serves one thread.
//
// It is as strict as OpenCL allows: a context needs its platform named, and an argument that could not be set
// is unset.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <map>
#include <set>
#include <string>

namespace shim {

struct Plan {
  /// Counted from 1, over the calls of `function`, or of all functions. 0 fails none.
  long failedCall = 0;
  std::string function;
  cl_int code = CL_OUT_OF_RESOURCES;
  /// Whether every later call fails too, as when the device is lost.
  bool forGood = false;
  /// The function whose commands end abnormally, which only a wait for their own events reveals.
  std::string terminated;
  /// What the `clGet…Info` functions answer, by question.
  std::map<cl_uint, std::string> answers;

  template <class T>
  void answer(cl_uint question, const T& value) {
    answers[question].assign(reinterpret_cast<const char*>(&value), sizeof value);
  }
};

struct Record {
  long calls = 0;  ///< Those that the plan counts.
  std::string firstFailed;
  std::map<std::string, long> byFunction;
  /// Buffers over the host's memory that were released while commands might have been using it.
  long releasedInUse = 0;
  /// Those that were made over some of another's memory.
  long overlapping = 0;
  std::set<std::string> buildFlags;
};

/// At first, the plan is that of XIR_SHIM: words such as `fail=clFinish:1:-5`, `device-work-group=64`,
/// `kernel-work-group=64`, `memory=BYTES`, `driver=VERSION` and `type=4`, for a GPU.
void follow(Plan plan);
/// Since the plan was set.
const Record& record();

/// References that have been taken and not released.
long liveHandles();
/// Whether any command but a write has been queued since the last wait.
bool busy();

}  // namespace shim
