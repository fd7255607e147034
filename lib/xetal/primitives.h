// The built-in functions. One table gives each its type, for inference, and its meaning, for evaluation.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "xir/ir/program.h"

namespace xir::xetal {

struct Call;
struct Object;

enum class Trait : uint8_t {
  None,
  Itemwise,   ///< Applying it to whole arrays is applying it to each item.
  TakesAxes,  ///< It reads its own subscript. Any other function has the axis moved to the front for it.
};

struct Primitive {
  std::string_view name;
  /// The parameters and then the result, a letter each: Int, Float, Char, Unit, any one type for `a`, `b` or
  /// `c`, and any one number type for `n`. A function is in parentheses.
  std::string_view signature;
  Object (*run)(const Call&);
  Trait trait = Trait::None;
  Fn fn = Fn::Left;  ///< For a `run` that several share.
};

const Primitive* findPrimitive(std::string_view name);
std::vector<std::string_view> primitiveNames();
int arityOf(const Primitive& primitive);

/// Whether `name` is built into the language, but cannot be compiled.
bool isOutsideSubset(std::string_view name);

}  // namespace xir::xetal
