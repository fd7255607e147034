// libxirc only opens the compiler. Were Clang linked to the user's program, its symbols would replace those
// of any other Clang in an OpenCL driver, and the driver would crash.
#include "xirc.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core.h"

namespace {

thread_local const char* message = "";

}  // namespace

xirrt_status xirc_compile(const char* text, const xirc_options* options, void** bundle, size_t* size) {
  if (bundle) *bundle = nullptr;
  if (size) *size = 0;
  // Opening it again only counts a reference. It stays, since LLVM cannot be unloaded.
  void* const core = ::dlopen("$ORIGIN/" XIR_CORE_FILE, RTLD_NOW | RTLD_LOCAL);
  void* const compile = core ? ::dlsym(core, "xircCompile") : nullptr;
  if (compile)
    return reinterpret_cast<decltype(&xircCompile)>(compile)(text, options, bundle, size, &message);
  message = ::dlerror();
  return XIRRT_INTERNAL_ERROR;
}

void xirc_free(void* bundle) { std::free(bundle); }

const char* xirc_message() { return message; }
