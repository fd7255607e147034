// Stages: a program as scalar expressions over domains of axes.
//
// Structural operations have become index expressions, `each` has become an axis, and a check is a stage too.
// Storage is row-major, and a read gives a flat offset, so how a stage's axes are cut is its own affair.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "xir/stage/expr.h"
#include "xir/stage/order.h"
#include "xirrt/manifest.h"

namespace xir {

struct Handwritten;

/// The trips of a loop whose count has no bound.
inline constexpr int64_t kUnbounded = int64_t(1) << 62;

/// The heaviest index that a read may be given by composing others; see `Index::weight`.
inline constexpr int kHeaviestIndex = 64;

/// The source value that a stage stands for.
struct Origin {
  std::string name;
  int line = 0;
  int firstLine = line;  ///< Of the values that were inlined into it.
};

struct Stage {
  enum class Kind : uint8_t {
    Input,
    Constant,
    Compute,   ///< `body` at each point, combined by `reducer` over the reduced axes if there are any.
    Check,     ///< Fails the run with `key` wherever `body` is true.
    State,     ///< Opens a loop: `source` in the first trip, and the last trip's update after it.
    Update,    ///< `body` is the state of the next trip.
    Result,    ///< Closes a loop: the state after its last trip. `source` is the update.
    Call,      ///< Launches `kernel` on `arguments`. It has no items of its own.
    Returned,  ///< Result number `input` of its one argument, a call, which all of its results follow at
               ///< once.
  };
  Kind kind = Kind::Compute;
  Scalar type = Scalar::Bool;
  int id = 0;
  Origin origin;
  /// The extents of axes 0 onward, and of the reduced axes, which are numbered after them. None is 1.
  std::vector<int64_t> axes, reduced;
  Expr body = nullptr;
  Operator reducer = Operator::Add;
  /// Of the terms, taken in row order. Only float sums and products have a fixed one, and only those of
  /// several blocks are `Blocked`.
  Order order = Order::Any;
  /// Some consumer needs every item in place, so the stage keeps its axes and is not inlined.
  bool whole = false;
  /// Of a check, or of a trip, on the update of an unbounded loop; see `xirrt::Site`.
  std::vector<Expr> key;

  int input = 0;
  xirrt::Array items;

  std::shared_ptr<const Handwritten> kernel;
  std::vector<const Stage*> arguments;  ///< Each is needed whole, and in a buffer of its own.

  const Stage* source = nullptr;
  // A loop's state, update and result all hold these.
  int depth = -1;     ///< How many regions enclose the loop in the source, which numbers its counter.
  int64_t trips = 0;  ///< The most trips that it makes.
  std::vector<xirrt::Level> path;
  int outermostSite = 0;  ///< A call has this too.
  /// Result: the trips that each item needs, if that is known only on the device, as a read. The loop makes
  /// the most of them.
  Expr count = nullptr;

  // The builder fills in the rest.
  const Stage* loop = nullptr;  ///< The state of the innermost loop that the stage must run in.
  Uses loops;                   ///< The loop bits of everything that it depends on.
  int cost = 0;                 ///< The instructions in its body, less those of the reads.
  std::vector<Expr> reads;      ///< Every read in its expressions.

  int64_t size() const { return xirrt::countOf(axes); }
  int64_t bytes() const { return size() * bytesOf(type); }
  /// The points of its whole domain, which can be too many for an integer.
  double points() const { return double(size()) * double(xirrt::countOf(reduced)); }
  bool isMap() const { return kind == Kind::Compute && reduced.empty(); }
  bool isReduction() const { return !reduced.empty(); }
  /// Whether it exists before any kernel runs.
  bool isGiven() const { return kind == Kind::Input || kind == Kind::Constant; }
  Uses parallelBits() const { return axisBits(0, axes.size()); }
  Uses reducedBits() const { return axisBits(axes.size(), reduced.size()); }
  int64_t extent(size_t axis) const { return axis < axes.size() ? axes[axis] : reduced[axis - axes.size()]; }
  /// What a read of it depends on, besides the offset.
  Uses readUses() const { return loop ? loops | insideBit(loop->depth) : loops; }
  /// What the body depends on, and the loops whose stages the key reads: no one trip can stand for those.
  Uses bodyUses() const;
  /// The body, count and key; some may be null.
  std::vector<Expr> expressions() const;
  /// Calls `visit` with each stage that must come first, perhaps more than once.
  template <class Visit>
  void forEachProducer(Visit&& visit) const {
    if (source) visit(source);
    for (const Stage* argument : arguments) visit(argument);
    for (Expr read : reads) visit(read->stage);
  }
  /// Passes the body, count and key through `rewrite`.
  void rewriteWith(Rewriter& rewrite);
};

/// Owns the stages and expressions of every version of one program.
struct StagePool {
  ExprPool exprs;
  std::deque<Stage> stages;
};

struct Graph {
  /// Producers first. A loop's stages lie between its state and its result.
  std::vector<const Stage*> stages;
  /// Null for an empty output.
  std::vector<const Stage*> outputs;
};

std::string print(const Graph& graph, const ExprPool& exprs);
/// Throws `std::logic_error` if a read comes before its stage or can leave its bounds.
void verify(const Graph& graph);

}  // namespace xir
