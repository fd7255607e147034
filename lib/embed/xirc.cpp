// libxirc only opens the compiler. Clang's symbols have no versions, and OpenCL drivers bring other Clangs.
// Linked to the user's program, ours would replace theirs; bound after a driver has started, theirs may
// replace ours. So the compiler is opened privately, and as early as can be.
#include "xirc.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "core.h"

namespace {

thread_local const char* message = "";

/// Beside this library. `$ORIGIN` would name the program's folder where a sanitizer stands in for `dlopen`.
const std::string& corePath() {
  static const std::string path = [] {
    Dl_info self{};
    ::dladdr(reinterpret_cast<void*>(&corePath), &self);
    const std::string library = self.dli_fname;
    return library.substr(0, library.rfind('/') + 1) + XIR_CORE_FILE;
  }();
  return path;
}

/// Opening it again only counts a reference. It stays, since LLVM cannot be unloaded.
decltype(&xircCompile) findCompiler() {
  // Looking to its own libraries first would also pass over a program's own `malloc`, so it is kept for need.
  const bool rival = ::dlsym(RTLD_DEFAULT, "_ZN5clang19getClangFullVersionB5cxx11Ev") != nullptr;
  void* const core = ::dlopen(corePath().c_str(), RTLD_NOW | RTLD_LOCAL | (rival ? RTLD_DEEPBIND : 0));
  return reinterpret_cast<decltype(&xircCompile)>(core ? ::dlsym(core, "xircCompile") : nullptr);
}

[[gnu::constructor]] void openEarly() { findCompiler(); }

}  // namespace

xirrt_status xirc_compile(const char* text, const xirc_options* options, void** bundle, size_t* size) {
  if (bundle) *bundle = nullptr;
  if (size) *size = 0;
  if (const auto compile = findCompiler()) return compile(text, options, bundle, size, std::malloc, &message);
  message = ::dlerror();
  return XIRRT_INTERNAL_ERROR;
}

void xirc_free(void* bundle) { std::free(bundle); }

const char* xirc_message() { return message; }
