// Finds what each name means, in those top-level statements that the roots reach and no others.
#pragma once

#include "imports.h"

namespace xir::xetal {

struct Reached {
  /// Libraries before their importers, and each file's in the order written.
  std::vector<const Statement*> statements;
  int slots = 0;  ///< Of the frame that all top-level bindings share.
};

/// The root is `function`, which sees all that `program` defines, or if that is null the whole of `program`.
Reached resolve(const Module& program, Expr* function);

}  // namespace xir::xetal
