// The table of operations. The parser, the printer and the checker all read it, so they agree on every
// spelling; the interpreter and device code take the wording of run-time failures from here too.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "xir/ir/program.h"

namespace xir {

/// One part of an operation's text, and the member of `Value` that holds it.
enum class Field : uint8_t {
  None,
  Scalar,       ///< `f64`: type.scalar
  Shape,        ///< `[2 3]`: type.shape
  Items,        ///< `1 2 3`: items
  Range,        ///< `from=0 step=2`, both optional: numbers
  Function,     ///< `add`: fn
  Count,        ///< `-2`: numbers
  Axis,         ///< `axis=2`, optional: axis
  Amounts,      ///< `1 -1`: numbers
  Permutation,  ///< `2 1`, optional: numbers
  Mode,         ///< `repeat:8`: mode and numbers
  Operands,     ///< `%a %b`: operands
  Message,      ///< `"text"` or `xHEX`: message
  Body,         ///< `{ … }` or `body xHEX`: body
};

enum class DefaultAxis : uint8_t { None, First, Last, All };

/// The operand count of an operation whose function or body decides it.
inline constexpr int kVariadic = -1;

struct OpInfo {
  std::string_view name;
  int operands;
  std::array<Field, 3> fields;
  DefaultAxis axis = DefaultAxis::None;
};

enum class Domain : uint8_t { Any, Numbers, Floats, Integers, Bools };

struct FnInfo {
  std::string_view name;
  int operands;
  Domain domain;
  bool givesBool = false;
  bool reduces = false;
};

/// The tables, in the order of `Op`, `Fn` and `RegionMode`.
std::span<const OpInfo> allOps();
std::span<const FnInfo> allFunctions();
std::span<const std::string_view> allRegionModes();

inline const OpInfo& infoOf(Op op) { return allOps()[static_cast<size_t>(op)]; }
inline const FnInfo& infoOf(Fn fn) { return allFunctions()[static_cast<size_t>(fn)]; }
inline std::string_view nameOf(Op op) { return infoOf(op).name; }
inline std::string_view nameOf(Fn fn) { return infoOf(fn).name; }
inline std::string_view nameOf(RegionMode mode) { return allRegionModes()[static_cast<size_t>(mode)]; }

bool hasField(Op op, Field field);
bool contains(Domain domain, Scalar scalar);

/// The operation as messages name it: `lookup`, `map add`, `region each`.
std::string titleOf(const Value& value);

/// The axis that `value` works along when its text names none.
int defaultAxisOf(const Program& program, const Value& value);

/// The operand of a `table left` or `table right` that gives only its shape, or -1.
int shapeOnlyOperand(const Value& value);

/// Whether the operation only rearranges items: a view, `concat` or `lookup`.
bool movesItems(const Value& value);

/// Whether the operation itself holds a run-time check. Those in a region's body do not count.
bool hasCheck(const Value& value);

/// As `hasCheck`, but those in a body count.
bool holdsCheck(const Value& value);

struct FailureText {
  std::string message;
  /// When set, the full text is `message`, the offending integer, then this.
  std::optional<std::string> afterValue;
};

/// What a run says when the check of `value`, a member of `program`, fails. The value's own `message`, if it
/// has one, replaces the usual words.
FailureText failureText(const Program& program, const Value& value);

}  // namespace xir
