// How WGSL spells types, numbers and operators. A name that begins with `xir_` is defined in helpers.wgsl, or
// is that of a Routine.
#pragma once

#include <span>
#include <string>

#include "xir/kernel/routine.h"

namespace xir::wgsl {

/// A type of `width` items.
std::string typeName(Scalar type, int width = 1);
std::string spell(const Number& number);
std::string converted(const std::string& x, Scalar from, Scalar to);

/// The code that an operator stands in.
struct Setting {
  RoutinePart callee = RoutinePart::Usual;
  /// It is a routine that recovers the rounding errors of products, for which WGSL's `fma` will not do.
  bool needsFusion = false;
};

std::string routineName(Operator op, RoutinePart part);

/// `instr` is an `Apply`, and `x` its operands.
std::string apply(const Instr& instr, std::vector<std::string> x, Setting setting);

/// The functions (key...) that serve `Report` and `Settled`.
std::string reportFunction(const std::string& name, size_t numbers);
std::string settledFunction(const std::string& name, size_t numbers);

/// The definitions from helpers.wgsl that `text` needs.
std::string helpersFor(std::string_view text);

}  // namespace xir::wgsl
