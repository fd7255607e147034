// Lowers checks, regions and kernels. An `each` adds an axis to the stages of its body; a `repeat` brackets
// them.
#include <algorithm>
#include <ranges>

#include "lowering.h"
#include "xir/ir/handwritten.h"
#include "xir/ir/ops.h"

namespace xir {

using enum Operator;

void Lowering::lowerCheck(const Operation& op) {
  const Value& value = op.value;
  const View& tested = value.op == Op::Lookup ? *op.operands.front() : *op.operands.back();
  if (!tested.expr) return;
  const std::vector<Index> axes = freshAxes(extentsOf(tested.axes));
  Expr item = at(tested, axes);
  Expr zero = exprs_.number(item->type, 0);
  if (value.op == Op::Guard) {
    addCheck(op, item, axes, {});
  } else if (value.op == Op::Region) {
    addCheck(op, exprs_.apply(Lt, item, zero), axes, {exprs_.cast(Scalar::I64, item)});
  } else if (value.op == Op::Lookup) {
    const int64_t length = op.shapeOf(1)[value.axis];
    Expr last =
        exprs_.number(item->type, item->type == Scalar::I32 ? std::min<int64_t>(length, INT32_MAX) : length);
    Expr below = exprs_.apply(Le, item, zero);
    Expr outside = exprs_.apply(Or, below, exprs_.apply(Gt, item, last));
    addCheck(op, outside, axes,
             {exprs_.position(Scalar::I64, flatten(axes, extentsOf(axes))), exprs_.cast(Scalar::I64, item)});
  } else if (value.type.count() > 0) {
    addCheck(op, exprs_.apply(Eq, item, zero), axes, {});
  }
}

void Lowering::addCheck(const Operation& op, Expr fails, std::span<const Index> axes,
                        std::vector<Expr> numbers) {
  auto [message, afterValue] = failureText(op.program, op.value);
  if (!afterValue) numbers.clear();
  Stage check{.kind = Stage::Kind::Check, .origin = originOf(op.value), .key = keyOfFrames(~Uses())};
  check.body = exprs_.apply(And, reached(fails->uses), fails);
  if (check.body->isNumber(0)) return;
  check.key.push_back(exprs_.number(Scalar::I64, int64_t(sites_.size())));
  check.key.insert(check.key.end(), numbers.begin(), numbers.end());
  sites_.push_back(
      {xirrt::Site::Kind::Check, int(numbers.size()), std::move(message), std::move(afterValue)});
  builder_.add(std::move(check), {withItems(axes)});
}

Expr Lowering::reached(Uses uses, bool mayRunAnyway) {
  Expr condition = predicate_;
  for (const auto& frame : std::views::reverse(frames_)) {
    if (!frame.count) continue;
    // What is the same in every trip happens in the first, and a loop that all items share makes no spare
    // trips.
    const bool inside = innermostLoop(uses | condition->uses) >= frame.depth;
    const bool byTrip = inside && axesOf(frame.count->uses).any();
    if (inside && !byTrip && mayRunAnyway) continue;
    Expr runs = exprs_.apply(Lt, exprs_.position(Scalar::I64, byTrip ? frame.item : 0), frame.count);
    condition = exprs_.apply(And, condition, runs);
  }
  return condition;
}

std::vector<Expr> Lowering::keyOfFrames(Uses items) {
  std::vector<Expr> key;
  for (const Frame& frame : frames_) {
    key.push_back(exprs_.number(Scalar::I64, frame.site));
    key.push_back(
        exprs_.position(Scalar::I64, frame.depth >= 0 || meets(frame.item.uses(), items) ? frame.item : 0));
  }
  return key;
}

Expr Lowering::lowerRegion(const Operation& op) {
  std::vector<View> arguments;
  arguments.reserve(op.operands.size());
  for (const View* operand : op.operands) arguments.push_back(*operand);
  if (op.value.mode == RegionMode::Once) return at(lowerProgram(*op.value.body, arguments)[0], op.axes);
  return op.value.mode == RegionMode::Each ? lowerEach(op, std::move(arguments))
                                           : lowerRepeat(op, std::move(arguments));
}

Expr Lowering::lowerKernel(const Operation& op) {
  std::vector<View> arguments;
  for (const View* operand : op.operands) arguments.push_back(*operand);
  results_ = op.value.body ? lowerProgram(*op.value.body, arguments) : addCall(op);
  return at(results_[0], op.axes);
}

/// It stands in no `each`, and under no predicate.
std::vector<View> Lowering::addCall(const Operation& op) {
  Stage draft{.kind = Stage::Kind::Call, .origin = originOf(op.value), .kernel = op.value.kernel};
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Value& operand = op.program.values[op.value.operands[i]];
    const std::vector<Index> axes = freshAxes(operand.type.shape);
    draft.arguments.push_back(addWhole(operand, at(*op.operands[i], axes), axes));
  }
  draft.outermostSite = frames_.empty() ? int(sites_.size()) : frames_[0].site;
  sites_.push_back({xirrt::Site::Kind::Region, 1});
  const Stage* call = builder_.place(std::move(draft), {});
  std::vector<View> results;
  for (const Handwritten::Parameter& result : op.value.kernel->results()) {
    const std::vector<Index> axes = freshAxes(result.type.shape);
    Stage returned{.kind = Stage::Kind::Returned,
                   .type = result.type.scalar,
                   .origin = {result.name, op.value.position.line},
                   .input = int(results.size()),
                   .arguments = {call}};
    results.push_back({builder_.add(std::move(returned), {axes}), axes});
  }
  return results;
}

/// The result's one axis has the number of the new frame's, so the body's value is the result as it stands.
Expr Lowering::lowerEach(const Operation& op, std::vector<View> arguments) {
  if (!arguments[0].expr) return nullptr;
  arguments[0] = {at(arguments[0], op.axes), {}};
  frames_.push_back({.site = int(sites_.size()), .item = op.axes[0]});
  sites_.push_back({xirrt::Site::Kind::Region, 1});
  Expr result = lowerProgram(*op.value.body, arguments)[0].expr;
  frames_.pop_back();
  return result;
}

Expr Lowering::lowerRepeat(const Operation& op, std::vector<View> arguments) {
  LoopPlan plan{.trips = kUnbounded};
  for (const View& argument : arguments) {
    Uses own;
    for (const Index axis : argument.axes) own |= axis.uses();
    if (argument.expr) plan.uses |= argument.expr->uses & ~own;
  }
  Expr count = op.value.mode == RegionMode::Repeat ? exprs_.number(Scalar::I64, op.value.numbers[0])
                                                   : exprs_.cast(Scalar::I64, arguments.back().expr);
  if (count->isLiteral()) plan.trips = std::min(count->number.whole, kUnbounded - 1);
  Expr initial = at(arguments[0], op.axes);
  if (plan.trips <= 0) return initial;
  Expr runs = reached(plan.uses, plan.trips != kUnbounded);
  plan.uses |= reached(~Uses())->uses;
  if (plan.trips == kUnbounded || !runs->isLiteral())
    plan.count = exprs_.select(runs, count, exprs_.number(Scalar::I64, 0));
  // The checks in a loop over an empty state still run, so a single value stands in for it.
  const View start = initial ? View{initial, op.axes} : View{exprs_.truth(false), {}};
  return addLoop(op.value, start, plan, [&](const View& state) {
    if (initial) arguments[0] = state;
    const View next = lowerProgram(*op.value.body, arguments)[0];
    return initial ? at(next, op.axes) : state.expr;
  });
}

Expr Lowering::addLoop(const Value& value, const View& initial, const LoopPlan& plan,
                       const std::function<Expr(const View&)>& body) {
  const int depth = int(frames_.size());
  const Space space{withItems(initial.axes, plan.uses | initial.expr->uses)};
  const int site = int(sites_.size());
  std::vector<xirrt::Level> path;
  for (const Frame& frame : frames_) {
    const bool counted = frame.depth < 0 && plan.count && meets(frame.item.uses(), plan.count->uses);
    path.push_back({frame.site, counted ? frame.item.greatest() + 1 : 1});
  }
  path.push_back({site});
  const auto draft = [&](Stage::Kind kind, const Stage* source) {
    return Stage{.kind = kind,
                 .origin = originOf(value),
                 .source = source,
                 .depth = depth,
                 .trips = plan.trips,
                 .path = path,
                 .outermostSite = path[0].site};
  };
  Expr count = plan.count;
  if (count) {
    // The host may have to read the counts, so they get a stage.
    const std::vector<Index> items = withItems({}, count->uses);
    count = builder_.viewOf(addWhole(value, count, items), items);
  }
  const Index trip = exprs_.counter(depth, plan.trips);
  Expr state = builder_.add(draft(Stage::Kind::State, addWhole(value, initial.expr, space.axes)), space);
  frames_.push_back({site, trip, depth, plan.trips == kUnbounded ? count : nullptr});
  sites_.push_back({xirrt::Site::Kind::Region, 1});

  Stage update = draft(Stage::Kind::Update, nullptr);
  update.body = body({state, initial.axes});
  if (frames_.back().count && axesOf(count->uses).any()) {
    update.body =
        exprs_.select(exprs_.apply(Lt, exprs_.position(Scalar::I64, trip), count), update.body, state);
  }
  if (plan.trips == kUnbounded) update.key = keyOfFrames(state->uses);
  frames_.pop_back();
  Stage result = draft(Stage::Kind::Result, builder_.place(std::move(update), space));
  result.count = count;
  return builder_.add(std::move(result), space);
}

}  // namespace xir
