// Loading LLVM takes longer than most compiling, so xirc keeps the back end in a module that it opens on
// first use.
#pragma once

#include "xir/llvm/backend.h"
#include "xir/llvm/inspect.h"

namespace xirc {

struct BackendTable {
  decltype(&xir::backend::toSpirv) toSpirv, disassembleSpirv, toLlvm;
  decltype(&xir::backend::toPtx) toPtx;
  decltype(&xir::backend::inspect) inspect;
};

}  // namespace xirc

extern "C" const xirc::BackendTable xircBackend;
