// Finds contractions by their indices: which axes of a reduction share which of its operands.
#pragma once

#include "xir/stage/stage.h"

namespace xir {

/// The parallel axes of a reduction, by what stays the same along them. In a matrix product, the left operand
/// is the same along `columns` and the right along `rows`. Where only one set is found, it is `rows`.
struct Reuse {
  Uses rows, columns;

  bool isContraction() const { return rows.any() && columns.any(); }
};

/// `body` is a term of `stage`, perhaps with other stages substituted into it.
Reuse reuseOf(const ExprPool& exprs, const Stage& stage, Expr body);

/// The largest parts of `body` that vary along `reduced` but not along `shared`.
std::vector<Expr> operandsSharedAlong(const ExprPool& exprs, Expr body, Uses reduced, Uses shared);

/// Whether `stage` may store so many `items` to run faster. Its factors may be windows over a small array,
/// and far larger than anything else in the program.
bool canAfford(const Stage& stage, int64_t items);
/// The same, for a copy of an operand that varies along `axes`.
bool canAffordCopy(const Stage& stage, Uses axes);

/// The product of the extents of those axes of `stage` that `axes` names.
int64_t extentOf(const Stage& stage, Uses axes);

}  // namespace xir
