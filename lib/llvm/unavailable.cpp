// The back end of a build without LLVM.
#include "xir/llvm/backend.h"
#include "xir/llvm/inspect.h"
#include "xirrt/error.h"

namespace xir::backend {
namespace {

[[noreturn]] void refuse(const std::string& what) {
  throw xirrt::Error(what +
                     " needs LLVM, and this xirc was built without it; configure with -DXIR_WITH_LLVM=ON");
}

}  // namespace

bool available() { return false; }

std::string toSpirv(std::string_view /*source*/) { refuse("SPIR-V"); }
std::string disassembleSpirv(std::string_view /*module*/) { refuse("SPIR-V"); }
std::string toLlvm(std::string_view /*source*/) { refuse("LLVM IR"); }
Inspection inspect(std::string_view /*source*/, bool /*ptx*/) { refuse("checking OpenCL"); }
std::string toPtx(std::string_view /*source*/, Architecture /*architecture*/) { refuse("PTX"); }

}  // namespace xir::backend
