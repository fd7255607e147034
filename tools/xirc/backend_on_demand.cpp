// Takes the place of lib/llvm in xirc, and passes each call on to the module.
#include <dlfcn.h>

#include "backend_table.h"
#include "xirrt/error.h"

namespace xir::backend {
namespace {

const xirc::BackendTable& table() {
  static const void* const kTable = [] {
    void* module = ::dlopen(XIR_BACKEND_FILE, RTLD_LAZY);
    if (!module) throw xirrt::Error(::dlerror());
    return ::dlsym(module, "xircBackend");
  }();
  return *static_cast<const xirc::BackendTable*>(kTable);
}

}  // namespace

bool available() { return true; }

std::string toSpirv(std::string_view source) { return table().toSpirv(source); }
std::string disassembleSpirv(std::string_view module) { return table().disassembleSpirv(module); }
std::string toLlvm(std::string_view source) { return table().toLlvm(source); }
std::string toPtx(std::string_view source, Architecture architecture) {
  return table().toPtx(source, architecture);
}
Inspection inspect(std::string_view source, bool ptx) { return table().inspect(source, ptx); }

}  // namespace xir::backend
