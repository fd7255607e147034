// Lowers operations on arrays. One that only moves items becomes a view: a read at another index.
#include <algorithm>
#include <numeric>

#include "lowering.h"
#include "xir/ir/ops.h"
#include "xir/stage/passes.h"

namespace xir {
namespace {

static_assert(int(Fn::Not) == int(Operator::Not) && int(Fn::Sqrt) == int(Operator::Sqrt));
static_assert(kMaxNesting <= kLoopBits && kMaxNesting + kMaxRank < kAxisBits);
Operator operatorOf(Fn fn) { return Operator(fn); }

template <class T>
std::vector<T> spliced(std::span<const T> items, size_t at, size_t removed, std::span<const T> inserted) {
  std::vector<T> result(items.begin(), items.begin() + at);
  result.insert(result.end(), inserted.begin(), inserted.end());
  result.insert(result.end(), items.begin() + at + removed, items.end());
  return result;
}

std::vector<Index> replaced(std::span<const Index> items, size_t at, size_t removed, Index inserted) {
  return spliced<Index>(items, at, removed, {&inserted, 1});
}

}  // namespace

Graph lower(StagePool& pool, const Program& program, Order order, std::vector<xirrt::Site>& sites) {
  return Lowering(pool, order, sites).run(program);
}

Graph Lowering::run(const Program& program) {
  std::vector<View> inputs;
  for (const ValueId id : program.inputs) {
    const Value& value = program.values[id];
    const Operation op{.program = program, .value = value, .axes = freshAxes(value.type.shape)};
    inputs.push_back(
        {value.type.count() ? lowerGiven(op, Stage::Kind::Input, int(inputs.size())) : nullptr, op.axes});
  }
  const std::vector<View> results = lowerProgram(program, inputs);
  std::vector<const Stage*> outputs;
  std::unordered_map<ValueId, const Stage*> made;
  for (size_t i = 0; i < results.size(); ++i) {
    const Stage*& stage = made[program.outputs[i]];
    if (!stage && results[i].expr)
      stage = addWhole(program.values[program.outputs[i]], results[i].expr, results[i].axes);
    outputs.push_back(stage);
  }
  return builder_.finish(std::move(outputs));
}

std::vector<View> Lowering::lowerProgram(const Program& program, std::span<const View> arguments) {
  Scope scope{program, licencesOf(program, order_), std::vector<View>(program.values.size())};
  for (size_t i = 0; i < arguments.size(); ++i) scope.views[program.inputs[i]] = arguments[i];
  for (ValueId id = 0; id < ValueId(program.values.size()); ++id) {
    if (program.values[id].op != Op::Input) scope.views[id] = lowerValue(scope, id);
  }
  std::vector<View> results;
  results.reserve(program.outputs.size());
  for (const ValueId id : program.outputs) results.push_back(scope.views[id]);
  return results;
}

View Lowering::lowerValue(Scope& scope, ValueId id) {
  const Value& value = scope.program.values[id];
  Operation op{scope.program, value, scope.licences[id], {}, freshAxes(value.type.shape)};
  for (const ValueId operand : value.operands) op.operands.push_back(&scope.views[operand]);
  Expr outer = predicate_;
  Expr condition = exprs_.truth(true);
  for (const ValueId predicate : value.predicates) {
    condition = exprs_.apply(Operator::And, condition, scope.views[predicate].expr);
  }
  if (!value.predicates.empty()) op.licence.contractible = false;
  predicate_ = exprs_.apply(Operator::And, outer, condition);
  const bool empty = value.type.count() == 0;
  Expr zero = exprs_.number(value.type.scalar, 0);
  Expr result = zero;
  if (!predicate_->isNumber(0)) {
    if (hasCheck(value)) lowerCheck(op);
    if (!empty || value.op == Op::Region) result = lowerOperation(op);
  }
  predicate_ = outer;
  if (empty) return {nullptr, op.axes};
  if (!value.predicates.empty()) result = addStage(value, exprs_.select(condition, result, zero), op.axes);
  return {result, op.axes};
}

Expr Lowering::lowerOperation(const Operation& op) {
  const Value& value = op.value;
  const auto item = [&](size_t i) { return i < op.operands.size() ? at(*op.operands[i], op.axes) : nullptr; };
  switch (value.op) {
    case Op::Const:
      if (value.items.type().count() == 1) return exprs_.literal(Number::itemOf(value.items, 0));
      return lowerGiven(op, Stage::Kind::Constant);
    case Op::Iota: {
      Expr offset = exprs_.position(Scalar::I64, flatten(op.axes, value.type.shape));
      Expr distance = exprs_.apply(Operator::Mul, offset, exprs_.number(Scalar::I64, value.numbers[1]));
      Expr number = exprs_.apply(Operator::Add, distance, exprs_.number(Scalar::I64, value.numbers[0]));
      return addStage(value, exprs_.cast(value.type.scalar, number), op.axes);
    }
    case Op::Map: {
      Expr first = item(0);
      return lowerFunction(op, first, item(1));
    }
    case Op::Select: {
      const std::array items = {item(0), item(1), item(2)};
      return addStage(value, exprs_.select(items[0], items[1], items[2]), op.axes);
    }
    case Op::Cast: return addStage(value, exprs_.cast(value.type.scalar, item(0)), op.axes);
    case Op::Table: return lowerTable(op);
    case Op::Reduce: return lowerReduce(op);
    case Op::Matmul: return lowerMatmul(op);
    case Op::Lookup: return lowerLookup(op);
    case Op::Concat: return lowerConcat(op);
    case Op::Topk: return lowerTopk(op);
    case Op::Guard: return exprs_.truth(false);
    case Op::Region: return lowerRegion(op);
    case Op::Kernel: return lowerKernel(op);
    case Op::Result: return at(results_[value.numbers[0]], op.axes);
    default: break;
  }
  Expr view = lowerView(op);
  return view->weight > kHeaviestIndex / 2 ? addStage(value, view, op.axes) : view;
}

Expr Lowering::lowerGiven(const Operation& op, Stage::Kind kind, int input) {
  Stage draft{.kind = kind,
              .type = op.value.type.scalar,
              .origin = originOf(op.value),
              .input = input,
              .items = op.value.items};
  return builder_.add(std::move(draft), {op.axes});
}

Expr Lowering::lowerFunction(const Operation& op, Expr a, Expr b) {
  Operator function = operatorOf(op.value.fn);
  // A product stays a view until it reaches its sum.
  if (function == Operator::Mul && op.licence.contractible) return exprs_.apply(Operator::Product, a, b);
  if (function == Operator::Div && op.licence.loose) function = Operator::LooseDiv;
  if (function == Operator::Sqrt && op.licence.loose) function = Operator::LooseSqrt;
  // Both folding and a CPU's single instruction want a bound on the right.
  if ((function == Operator::Min || function == Operator::Max) && a->isLiteral()) std::swap(a, b);
  const bool adds = function == Operator::Add || function == Operator::Sub;
  return addStage(op.value, adds ? exprs_.contract(function, a, b) : exprs_.apply(function, a, b), op.axes);
}

Expr Lowering::lowerTable(const Operation& op) {
  const std::span<const Index> axes = op.axes;
  const size_t rank = op.shapeOf(0).size();
  Expr left = at(*op.operands[0], axes.first(rank));
  Expr right = at(*op.operands[1], axes.subspan(rank));
  return op.value.fn == Fn::Left ? left : op.value.fn == Fn::Right ? right : lowerFunction(op, left, right);
}

Expr Lowering::lowerReduce(const Operation& op) {
  const std::span<const int64_t> shape = op.shapeOf(0);
  const bool all = op.value.axis == kAllAxes;
  const std::vector<Index> reduced = freshAxes(all ? shape : shape.subspan(op.value.axis, 1), op.axes);
  Expr term = at(*op.operands[0], spliced<Index>(op.axes, all ? 0 : op.value.axis, 0, reduced));
  const Operator reducer = operatorOf(op.value.fn);
  if (!all || orderOf(reducer, term->type) != Order::Reference)
    return addStage(op.value, term, op.axes, reducer, reduced);
  for (size_t axis = 0; axis < reduced.size(); ++axis)
    term = addStage(op.value, term, std::span(reduced).subspan(axis + 1), reducer, {reduced[axis]});
  return term;
}

Expr Lowering::lowerMatmul(const Operation& op) {
  const std::span<const Index> axes = op.axes;
  const size_t rank = op.shapeOf(0).size() - 1;
  const Index k = freshAxes(std::span(op.shapeOf(1)).first(1), axes)[0];
  Expr a = at(*op.operands[0], replaced(axes.first(rank), rank, 0, k));
  Expr b = at(*op.operands[1], replaced(axes.subspan(rank), 0, 0, k));
  const bool contracts = isFloat(a->type) && !k.isConstant() && !isFixed(order_);
  Expr term = exprs_.apply(contracts ? Operator::Product : Operator::Mul, a, b);
  return addStage(op.value, term, axes, Operator::Add, {k});
}

Expr Lowering::lowerView(const Operation& op) {
  const Value& value = op.value;
  const Shape& source = op.shapeOf(0);
  std::vector<Index> point = op.axes;
  if (value.op == Op::Take || value.op == Op::Drop) {
    const bool fromEnd = (value.numbers[0] < 0) == (value.op == Op::Take);
    if (fromEnd) point[value.axis] = point[value.axis] + (source[value.axis] - value.type.shape[value.axis]);
  } else if (value.op == Op::Transpose) {
    for (size_t i = 0; i < point.size(); ++i) point[i] = op.axes[value.numbers[i]];
  } else if (value.op == Op::Rotate) {
    point = rotated(op);
  } else {
    point = unflatten(flatten(op.axes, value.type.shape), source);
  }
  return at(*op.operands[0], point);
}

std::vector<Index> Lowering::rotated(const Operation& op) {
  const int64_t length = op.shapeOf(0)[op.value.axis];
  std::vector<int64_t> amounts = op.value.numbers;
  for (int64_t& amount : amounts) amount = floorMod(amount, length);
  Index shift = amounts[0];
  std::vector<Index> point = op.axes;
  if (amounts.size() > 1) {
    const Index copy = point[0];
    point.erase(point.begin());
    const int64_t step = floorMod(amounts[1] - amounts[0] + length / 2, length) - length / 2;
    const auto uneven = [&](int64_t a, int64_t b) { return floorMod(b - a - step, length) != 0; };
    if (std::ranges::adjacent_find(amounts, uneven) == amounts.end()) {
      shift = shift + copy * step;
    } else {
      for (int64_t& amount : amounts) ++amount;
      shift = exprs_.offsetOf(addTable(op.value, amounts, copy), length);
    }
  }
  point[op.value.axis] = (point[op.value.axis] + shift) % length;
  return point;
}

Expr Lowering::lowerLookup(const Operation& op) {
  const int64_t length = op.shapeOf(1)[op.value.axis];
  if (length == 0) return exprs_.number(op.value.type.scalar, 0);
  const size_t rank = op.shapeOf(0).size();
  Expr position = at(*op.operands[0], std::span(op.axes).subspan(op.value.axis, rank));
  Expr item = at(*op.operands[1], replaced(op.axes, op.value.axis, rank, exprs_.offsetOf(position, length)));
  return addStage(op.value, item, op.axes);
}

Expr Lowering::lowerConcat(const Operation& op) {
  const int axis = op.value.axis;
  const int64_t first = op.shapeOf(0).empty() ? 1 : op.shapeOf(0)[axis];
  const int64_t second = op.value.type.shape[axis] - first;
  if (first == 0 || second == 0) return at(*op.operands[first == 0 ? 1 : 0], op.axes);
  const Index past = op.axes[axis] + -first;
  Expr a = at(*op.operands[0], replaced(op.axes, axis, 1, within(op.axes[axis], first)));
  Expr b = at(*op.operands[1], replaced(op.axes, axis, 1, within(past, second)));
  return addStage(op.value, exprs_.select(exprs_.negative(past), a, b), op.axes);
}

std::vector<Index> Lowering::freshAxes(std::span<const int64_t> shape, std::span<const Index> taken) {
  int next = int(std::ranges::count_if(withItems(taken), [](Index axis) { return !axis.isConstant(); }));
  std::vector<Index> axes;
  axes.reserve(shape.size());
  for (const int64_t extent : shape) axes.push_back(extent > 1 ? exprs_.axis(next++, extent) : 0);
  return axes;
}

std::vector<Index> Lowering::withItems(std::span<const Index> axes, Uses uses) const {
  std::vector<Index> all;
  for (const Frame& frame : frames_) {
    if (frame.depth < 0 && meets(frame.item.uses(), uses)) all.push_back(frame.item);
  }
  all.insert(all.end(), axes.begin(), axes.end());
  return all;
}

Expr Lowering::at(const View& view, std::span<const Index> coordinates) {
  if (view.axes.empty() || !view.expr || std::ranges::equal(view.axes, coordinates)) return view.expr;
  return replacing(exprs_, view.axes, {coordinates.begin(), coordinates.end()})(view.expr);
}

Order Lowering::orderOf(Operator reducer, Scalar type) const {
  return isFloat(type) && (reducer == Operator::Add || reducer == Operator::Mul) ? order_ : Order::Any;
}

Expr Lowering::addStage(const Value& value, Expr body, std::span<const Index> axes, Operator reducer,
                        std::vector<Index> reduced) {
  // A product that reaches a sum of one term has no sum left to be contracted into.
  if (body->is(Operator::Product) && std::ranges::all_of(reduced, &Index::isConstant)) {
    body = exprs_.apply(Operator::Mul, body->operands[0], body->operands[1]);
  }
  if (!body->isRead() || !reduced.empty()) body = exprs_.guarded(body, predicate_);
  const Order order = reduced.empty() ? Order::Any : orderOf(reducer, body->type);
  return builder_.add({.origin = originOf(value), .body = body, .reducer = reducer, .order = order},
                      {withItems(axes), std::move(reduced)});
}

Expr Lowering::addTable(const Value& value, std::span<const int64_t> items, Index at) {
  Stage table{.kind = Stage::Kind::Constant,
              .type = Scalar::I64,
              .origin = originOf(value),
              .items = Array(Type{Scalar::I64, {std::ssize(items)}})};
  std::ranges::copy(items, table.items.items<int64_t>().begin());
  return exprs_.read(builder_.place(std::move(table), {{exprs_.axis(0, std::ssize(items))}}), at);
}

const Stage* Lowering::addWhole(const Value& value, Expr body, std::vector<Index> axes) {
  return builder_.place({.origin = originOf(value), .body = body, .whole = true}, {std::move(axes)});
}

}  // namespace xir
