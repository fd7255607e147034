// The state of `lower`. Operations on arrays are in lower.cpp, but for lower_topk.cpp; regions, kernels and
// checks are in lower_control.cpp.
#pragma once

#include "licence.h"
#include "xir/stage/builder.h"

namespace xir {

/// An array as an expression over its own axes and those of the `each` regions around it.
struct View {
  Expr expr = nullptr;  ///< Null if the array is empty.
  std::vector<Index> axes;
};

class Lowering {
 public:
  Lowering(StagePool& pool, Order order, std::vector<xirrt::Site>& sites)
      : builder_(pool), exprs_(pool.exprs), order_(order), sites_(sites) {}
  Graph run(const Program& program);

 private:
  /// A program whose values are being lowered.
  struct Scope {
    const Program& program;
    std::vector<Licence> licences;
    std::vector<View> views;
  };
  /// One value, with its operands and the variables of its axes.
  struct Operation {
    const Program& program;
    const Value& value;
    Licence licence;
    std::vector<const View*> operands;
    std::vector<Index> axes;

    const Shape& shapeOf(int operand) const { return program.values[value.operands[operand]].type.shape; }
  };
  /// An enclosing `each` or loop.
  struct Frame {
    int site = 0;
    Index item;            ///< Its axis or counter.
    int depth = -1;        ///< Of a loop.
    Expr count = nullptr;  ///< Of a dynamic loop.
  };
  struct LoopPlan {
    int64_t trips = 0;
    Expr count = nullptr;
    Uses uses;  ///< Of everything that the body reads from outside.
  };

  std::vector<View> lowerProgram(const Program& program, std::span<const View> arguments);
  View lowerValue(Scope& scope, ValueId id);
  Expr lowerOperation(const Operation& op);
  Expr lowerGiven(const Operation& op, Stage::Kind kind, int input = 0);
  Expr lowerFunction(const Operation& op, Expr a, Expr b);
  Expr lowerTable(const Operation& op);
  Expr lowerReduce(const Operation& op);
  Expr lowerMatmul(const Operation& op);
  Expr lowerView(const Operation& op);
  std::vector<Index> rotated(const Operation& op);
  Expr lowerLookup(const Operation& op);
  Expr lowerConcat(const Operation& op);

  Expr lowerTopk(const Operation& op);
  Expr thresholdByRounds(const Operation& op, Expr item);
  View sorted(const Operation& op, Expr item, std::span<const int64_t> masks);
  Expr thresholdOfSorted(const Operation& op, const View& items);
  /// Replaces `state` by `step` of it and the trip, in a loop unless the trips are few. `uses` is as a
  /// plan's.
  Expr iterate(const Value& value, View state, int64_t trips, Uses uses,
               const std::function<Expr(const View&, Index)>& step);

  void lowerCheck(const Operation& op);
  void addCheck(const Operation& op, Expr fails, std::span<const Index> axes, std::vector<Expr> numbers);
  Expr lowerRegion(const Operation& op);
  Expr lowerKernel(const Operation& op);
  std::vector<View> addCall(const Operation& op);
  Expr lowerEach(const Operation& op, std::vector<View> arguments);
  Expr lowerRepeat(const Operation& op, std::vector<View> arguments);
  Expr addLoop(const Value& value, const View& initial, const LoopPlan& plan,
               const std::function<Expr(const View&)>& body);
  /// Where the enclosing predicates hold and the enclosing loops run, for something that depends on `uses`.
  /// A later pass may move it out of a loop; `mayRunAnyway` says that this would waste no more than time.
  Expr reached(Uses uses, bool mayRunAnyway = false);
  /// The start of a failure's key. The first item stands for any `each` that `items` does not name.
  std::vector<Expr> keyOfFrames(Uses items);

  /// Variables for `shape`, numbered after those of the enclosing regions and of `taken`.
  std::vector<Index> freshAxes(std::span<const int64_t> shape, std::span<const Index> taken = {});
  /// The axes of the enclosing regions that `uses` names, and then `axes`.
  std::vector<Index> withItems(std::span<const Index> axes, Uses uses = ~Uses()) const;
  /// A single value extends to any coordinates.
  Expr at(const View& view, std::span<const Index> coordinates);
  /// Other reductions give the same bits in every order.
  Order orderOf(Operator reducer, Scalar type) const;
  Expr addStage(const Value& value, Expr body, std::span<const Index> axes, Operator reducer = Operator::Add,
                std::vector<Index> reduced = {});
  /// Item `at` of a new constant, as an i64.
  Expr addTable(const Value& value, std::span<const int64_t> items, Index at);
  const Stage* addWhole(const Value& value, Expr body, std::vector<Index> axes);
  static Origin originOf(const Value& value) { return {value.name, value.position.line}; }

  GraphBuilder builder_;
  ExprPool& exprs_;
  Order order_;
  std::vector<xirrt::Site>& sites_;
  std::vector<Frame> frames_;
  std::vector<View> results_;  ///< Of the last kernel.
  Expr predicate_ = exprs_.truth(true);
};

}  // namespace xir
