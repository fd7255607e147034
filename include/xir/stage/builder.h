// The one way to make stages, and the rebuilding loop that every pass over them shares.
#pragma once

#include "xir/stage/stage.h"

namespace xir {

/// A reduction of no more terms than this is written out, and an array of no more items lives in registers.
inline constexpr int64_t kSmallArray = 16;

/// The variables of a new stage's expressions. They may have any numbers, and the constant 0 may stand in for
/// one.
struct Space {
  std::vector<Index> axes, reduced;
};

/// Appends stages to a graph. A stage loses the axes that it does not use, and leaves the loops that it does
/// not depend on, so work that is the same for every item or trip is done once.
class GraphBuilder {
 public:
  explicit GraphBuilder(StagePool& pool) : pool_(pool) {}

  ExprPool& exprs() { return pool_.exprs; }
  /// The numbered axes of a stage that has been built.
  Space spaceOf(const Stage& stage);
  /// The read of `stage` at its own point of `axes`.
  Expr viewOf(const Stage* stage, std::span<const Index> axes);
  /// Whether `value`, over the axes of `stage`, is all the items of some stage in their order.
  bool isView(Expr value, const Stage& stage);

  /// Adds whatever `draft` needs, and gives its value over `space.axes`; null for a check.
  Expr add(Stage draft, Space space);
  /// Adds exactly `draft`, with all of the domain's axes.
  const Stage* place(Stage draft, const Space& space);
  /// Adds a stage from outside any loop that has not changed.
  void keep(const Stage* stage) { stages_.push_back(stage); }
  /// The state of the loop being built at `depth`.
  const Stage* openLoop(int depth) const { return open_[depth].state; }

  /// Drops the stages that neither an output nor a check needs.
  Graph finish(std::vector<const Stage*> outputs);

 private:
  struct OpenLoop {
    const Stage* state = nullptr;
    Uses loops;  ///< Of the stages inside.
  };
  Expr addReduction(Stage draft, Space space);
  Expr writtenOut(const Stage& draft, const Space& space);
  void addCheck(Stage draft, Space space);
  bool widenCheck(Stage& draft, Space& space);
  Expr addPruned(Stage draft, Space space);
  void findLoop(Stage& stage);

  StagePool& pool_;
  std::vector<const Stage*> stages_;
  std::array<OpenLoop, kLoopBits> open_;
};

/// Copies a graph stage by stage. Each stage is replaced by an expression over its axes, which its readers
/// get.
class Rebuilder {
 public:
  struct Rules {
    /// Gives the replacement of `old`, whose copy with rewritten reads is `draft`, or nothing to add that as
    /// it is.
    std::function<std::optional<Expr>(const Stage& old, Stage& draft, GraphBuilder&)> stage;
    /// Gives another value, in terms of the old graph, for a read in it; or null.
    std::function<Expr(Expr read)> read;
  };
  static Graph run(StagePool& pool, const Graph& graph, const Rules& rules);
};

/// What `value`, an expression over the axes of `stage`, is at one of its offsets.
Expr valueAt(ExprPool& exprs, const Stage& stage, Expr value, Index offset);

/// Replaces each of the variables `from` by its like in `to`. A constant among them stands for no variable.
Rewriter replacing(ExprPool& exprs, std::vector<Index> from, std::vector<Index> to);

/// The extent of each variable.
std::vector<int64_t> extentsOf(std::span<const Index> axes);

}  // namespace xir
