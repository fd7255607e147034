#include "backend_table.h"

const xirc::BackendTable xircBackend = {xir::backend::toSpirv, xir::backend::disassembleSpirv,
                                        xir::backend::toLlvm, xir::backend::toPtx, xir::backend::inspect};
