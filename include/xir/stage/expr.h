// Scalar expressions over indexed reads: what a stage computes at one point of its domain.
//
// Expressions are hash-consed, so equal ones are one pointer and a shared operand is never copied. The pool
// folds as it builds, but only where no bit of any result can change.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "xir/index/index.h"
#include "xir/scalar/operator.h"

namespace xir {

struct Stage;
struct ExprNode;
using Expr = const ExprNode*;

// The bits of `Uses`: an axis; a loop's counter; a stage that lives inside a loop. Loops go by depth, from 0.
inline constexpr int kAxisBits = 80;
inline constexpr int kLoopBits = 24;
inline Uses axisBit(int axis) { return Uses(1) << axis; }
inline Uses counterBit(int depth) { return Uses(1) << (kAxisBits + depth); }
inline Uses insideBit(int depth) { return Uses(1) << (kAxisBits + kLoopBits + depth); }
/// Axes first .. first + count - 1.
inline Uses axisBits(size_t first, size_t count) { return ~Uses() >> (Uses().size() - count) << first; }
inline Uses insideBits() { return axisBits(kAxisBits + kLoopBits, kLoopBits); }
inline Uses axesOf(Uses uses) { return uses & axisBits(0, kAxisBits); }
inline bool meets(Uses a, Uses b) { return (a & b).any(); }
/// The depth of the innermost loop whose trips change a value, or -1.
int innermostLoop(Uses uses);

struct ExprNode {
  enum class Kind : uint8_t {
    Literal,
    Position,  ///< The value of `index`, which `type` holds exactly.
    Negative,  ///< Whether `index` is below zero.
    Read,      ///< The item of `stage` at the row-major offset `index`, which is always in bounds.
    Apply,
  };
  Kind kind = Kind::Literal;
  Operator op = Operator::Add;
  Scalar type = Scalar::Bool;
  int id = 0;
  std::array<Expr, 3> operands{};
  /// Where this is false, nothing depends on the node's value, so it need not be computed.
  Expr guard = nullptr;
  const Stage* stage = nullptr;
  Index index;
  Number number;
  Uses uses;
  int weight = 0;  ///< Of its heaviest index, but for those that lead to an indirect one.

  std::span<const Expr> args() const {
    return {operands.data(), size_t(operands[2] ? 3 : operands[1] ? 2 : operands[0] ? 1 : 0)};
  }
  bool is(Operator applied) const { return kind == Kind::Apply && op == applied; }
  bool isRead() const { return kind == Kind::Read; }
  bool isLiteral() const { return kind == Kind::Literal; }
  bool isNumber(int64_t value) const { return isLiteral() && number == Number::of(type, value); }
};

class ExprPool {
 public:
  Index axis(int id, int64_t extent) {
    return indices_.variable({Variable::Kind::Axis, id, extent}, axisBit(id));
  }
  /// Axes `first` onward, one for each extent.
  std::vector<Index> axes(std::span<const int64_t> extents, size_t first = 0);
  Index counter(int depth, int64_t trips);
  /// The offset of `position`, counted from 1, along an axis; some offset in range if there is no such
  /// position.
  Index offsetOf(Expr position, int64_t length);
  Expr dataOf(const Variable& variable) const { return byId_[variable.id]; }
  IndexPool& indices() { return indices_; }

  Expr literal(Number number);
  Expr number(Scalar type, int64_t value) { return literal(Number::of(type, value)); }
  Expr truth(bool value) { return number(Scalar::Bool, value ? 1 : 0); }
  /// `index` as a number, rounded or wrapped if `type` cannot hold it.
  Expr position(Scalar type, Index index);
  Expr negative(Index index);
  Expr read(const Stage* stage, Index offset);
  Expr apply(Operator op, Expr a, Expr b = nullptr, Expr c = nullptr);
  Expr select(Expr condition, Expr a, Expr b) { return apply(Operator::Select, condition, a, b); }
  Expr cast(Scalar type, Expr a);
  /// a + b or a - b, as one `Fma` if either is a `Product`.
  Expr contract(Operator op, Expr a, Expr b);
  /// A quicker form of `e` itself, if it is loose. Its bits may differ, so this is never for just one of the
  /// copies of a value.
  Expr loosened(Expr e);
  /// Marks `e` itself, and not its operands, as wanted only where `guard` holds.
  Expr guarded(Expr e, Expr guard);

  /// Replaces axis i by `coordinates[i]`.
  Expr at(Expr e, std::span<const Index> coordinates);

  /// Visits every node under `roots` once, operands first, through guards and indirect indices too.
  void forEachNode(std::span<const Expr> roots, const std::function<void(Expr)>& visit) const;
  /// The operands, guard and indirect indices of one node.
  void forEachChild(Expr e, const std::function<void(Expr)>& visit) const;
  /// The instructions in one evaluation of `e`, with `readCost` for each read.
  int cost(Expr e, int readCost) const;

 private:
  struct Identity {
    size_t operator()(const ExprNode& node) const;
    bool operator()(const ExprNode& a, const ExprNode& b) const;
  };
  Expr intern(ExprNode node);
  Expr applied(Operator op, Scalar type, std::array<Expr, 3> operands);

  IndexPool indices_;
  std::unordered_set<ExprNode, Identity, Identity> nodes_;
  std::vector<Expr> byId_;
};

/// Rebuilds expressions bottom-up, folding as it goes, and remembers what it has rebuilt.
class Rewriter {
 public:
  struct Rules {
    /// Replaces an axis or counter, or gives nothing to keep it.
    std::function<std::optional<Index>(const Variable&)> variable;
    /// Replaces a read, given its rewritten offset.
    std::function<Expr(const Stage*, Index)> read;
    /// Replaces a whole node, or gives null to look inside it.
    std::function<Expr(Expr)> node;
    /// Whether what is rebuilt goes through `ExprPool::loosened`.
    bool loosens = false;
  };
  Rewriter(ExprPool& pool, Rules rules) : pool_(pool), rules_(std::move(rules)) {}

  /// Null stays null.
  Expr operator()(Expr e);
  Index operator()(Index index);

 private:
  Expr rebuild(Expr e);

  ExprPool& pool_;
  Rules rules_;
  std::unordered_map<Expr, Expr> done_;
};

/// The index that `e` equals exactly, if it is a position or a whole number.
std::optional<Index> asIndex(Expr e);

}  // namespace xir
