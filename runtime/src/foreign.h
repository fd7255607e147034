// What OpenCL and WebGPU have in common as C libraries that are opened on demand.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <memory>
#include <string>
#include <type_traits>

#include "xirrt/device.h"

namespace xirrt {

template <class Raw, auto& Release>
struct Releaser {
  void operator()(Raw handle) const { Release(handle); }
};
template <class Raw, auto& Release>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Releaser<Raw, Release>>;

// For each name in a list of functions. The first declares a pointer, which within its namespace hides the
// header's function. The second sets that from `library`, as a term of a conjunction.
#define XIRRT_DECLARE_FUNCTION(name) inline decltype(&::name) name = nullptr;
#define XIRRT_FIND_FUNCTION(name) &&findFunction(library, #name, name)

template <class Function>
bool findFunction(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  return function != nullptr;
}

/// A child that is forked once a library has started lacks the drivers' threads, and would hang.
template <const char* Library>
class ForkWatch {
 public:
  static void start() {
    ::pthread_atfork(nullptr, nullptr, [] { forked = true; });
  }
  static bool inChild() { return forked; }
  static void refuseChild() {
    if (!forked) return;
    throw DeviceError(std::string(Library) +
                      " does not survive a fork; start the process afresh, as Python's `spawn` does");
  }

 private:
  static inline bool forked = false;
};

}  // namespace xirrt
