// The Program: XIR as a checked SSA graph with source positions. Values stand in program order, every operand
// comes before its use, and every type has been inferred.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "xirrt/array.h"
#include "xirrt/error.h"

namespace xir {

using xirrt::Array;
using xirrt::Error;
using xirrt::Scalar;
using xirrt::Shape;
using xirrt::Type;

// clang-format off
enum class Op : uint8_t {
  Input, Const, Iota, Map, Select, Cast, Reduce, Matmul, Take, Drop, Ravel, Reshape, Table, Transpose, Rotate,
  Lookup, Concat, Topk, Guard, Region,
  // A kernel's value is its first result. The others follow it at once, each with the kernel as its operand.
  Kernel, Result,
};

/// The function of a `map`, `table` or `reduce`.
enum class Fn : uint8_t {
  Add, Sub, Mul, Min, Max, Neg, Abs, Div, Pow, Exp, Log, Sin, Cos, Sqrt, Idiv, Mod, Eq, Ne, Lt, Le, Gt, Ge,
  And, Or, Not, Left, Right,
};
// clang-format on

enum class RegionMode : uint8_t { Once, Each, Repeat, RepeatDynamic };

using ValueId = int32_t;

inline constexpr int kAllAxes = -1;
inline constexpr int kMaxRank = 32;
inline constexpr int kMaxNesting = 24;  ///< Of regions.

/// Where a value is defined. Within a hexadecimal body, that is the line which holds the text.
struct Position {
  int line = 0, column = 0;
};

struct Program;
struct Handwritten;

struct Value {
  std::string name;  ///< Without the `%`.
  Position position;
  Type type;
  Op op = Op::Input;
  std::vector<ValueId> operands;
  /// The conditions of any `predicated` wrappers, outermost first.
  std::vector<ValueId> predicates;

  Fn fn = Fn::Add;
  /// From 0, with defaults filled in. A `reduce` of everything has `kAllAxes`.
  int axis = 0;
  /// take, drop, topk: {N}. rotate: the amounts. transpose: where each source axis goes, from 0, in full.
  /// repeat: {N}. iota: {first, step}, whole numbers that give item i in row order, exactly, as first + i *
  /// step. result: {which, from 0}.
  std::vector<int64_t> numbers;
  /// const: every item under the value's shape, or one item, of shape [], that stands for all.
  Array items;
  std::string message;  ///< guard
  RegionMode mode = RegionMode::Once;
  std::shared_ptr<const Program> body;  ///< region; a kernel's reference, if it has one
  std::shared_ptr<const Handwritten> kernel;
};

struct Program {
  std::vector<Value> values;
  std::vector<ValueId> inputs, outputs;
};

}  // namespace xir
