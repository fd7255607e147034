// The primitives that measure arrays and move their items.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "meanings.h"
#include "xir/ir/typing.h"

namespace xir::xetal {
namespace {

Shape withLength(Shape shape, int axis, int64_t length) {
  shape[axis] = length;
  return shape;
}

Shape withoutAxis(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// Bounded, so that it can be negated. Nothing that large is a length.
int64_t countOf(const Call& call) {
  return std::clamp(needInteger(call.graph, call.array(0), "the count"), -kMaxItems - 1, kMaxItems + 1);
}

ValueId countFrom(const Call& call, int64_t first) {
  const int64_t count = countOf(call);
  if (count < 0) call.graph.fail(fmt::format("the count cannot be {}", count));
  return iota(call.graph, count, first);
}

/// Makes one side of a `c_at` as high in rank as `other`, if it is a single value or one cell.
ValueId asCells(Graph& graph, ValueId a, const Shape& other, int axis) {
  Shape shape = graph.shape(a);
  if (shape.empty()) return reshape(graph, a, withLength(other, axis, 1));
  if (shape.size() + 1 == other.size()) shape.insert(shape.begin() + axis, 1);
  return reshape(graph, a, shape);
}

ValueId rotateByUnknown(Graph& graph, ValueId amount, ValueId a, int axis) {
  const int64_t length = graph.shape(a)[axis];
  if (length == 0) return a;
  const auto wrapped = [&](ValueId offsets) { return map(graph, Fn::Mod, offsets, integer(graph, length)); };
  const ValueId shift = wrapped(amount);
  const ValueId offsets = wrapped(map(graph, Fn::Add, iota(graph, length, 0), shift));
  return lookup(graph, map(graph, Fn::Add, offsets, integer(graph, 1)), a, axis);
}

}  // namespace

Object shapeOf(const Call& call) { return integers(call.graph, call.graph.shape(call.array(0))); }

Object tally(const Call& call) {
  const Object& a = call.arguments[0];
  if (a.kind == Object::Kind::Positions) return reduce(call.graph, Fn::Add, a.id, 0);
  return integer(call.graph, call.graph.shape(call.list(0))[0]);
}

Object range(const Call& call) { return countFrom(call, 1); }

Object offsets(const Call& call) { return countFrom(call, 0); }

Object reshapeTo(const Call& call) {
  const Shape shape = needIntegers(call.graph, call.array(0), "the shape");
  return reshape(call.graph, call.array(1), shape);
}

Object flatten(const Call& call) { return ravel(call.graph, call.array(0)); }

Object first(const Call& call) {
  constexpr std::string_view kEmpty = "the array is empty";
  Graph& graph = call.graph;
  if (const Object& mask = call.arguments[0]; mask.kind == Object::Kind::Positions && call.axis(1) == 0) {
    const ValueId position = firstTrue(graph, mask.id);
    check(graph, map(graph, Fn::Gt, position, integer(graph, graph.count(mask.id))), kEmpty);
    return position;
  }
  const ValueId a = call.list(0);
  const int axis = call.axis(graph.rank(a));
  if (graph.shape(a)[axis] == 0) call.evaluator.panic(fmt::format("f_irst: {}", kEmpty));
  const Shape cell = withoutAxis(graph.shape(a), axis);
  return reshape(graph, slice(graph, Op::Take, a, 1, axis), cell);
}

Object take(const Call& call) {
  Graph& graph = call.graph;
  const int64_t count = countOf(call);
  const ValueId a = call.list(1);
  const int axis = call.axis(graph.rank(a));
  const int64_t missing = std::abs(count) - graph.shape(a)[axis];
  if (missing <= 0) return slice(graph, Op::Take, a, count, axis);
  const ValueId zeros = filled(graph, {graph.scalar(a), withLength(graph.shape(a), axis, missing)}, 0);
  return concat(graph, count < 0 ? std::array{zeros, a} : std::array{a, zeros}, axis);
}

Object drop(const Call& call) {
  const int64_t count = countOf(call);
  const ValueId a = call.list(1);
  const int axis = call.axis(call.graph.rank(a));
  const int64_t length = call.graph.shape(a)[axis];
  return slice(call.graph, Op::Drop, a, std::clamp(count, -length, length), axis);
}

Object catenate(const Call& call) {
  constexpr size_t kLongestText = 1 << 16;
  Graph& graph = call.graph;
  if (const Object &a = call.arguments[0], &b = call.arguments[1]; a.kind == Object::Kind::Text) {
    if (a.text->size() + b.text->size() > kLongestText)
      graph.fail(fmt::format("joined text is limited to {} bytes", kLongestText));
    graph.spend(a.text->size() + b.text->size());
    return call.evaluator.keep(*a.text + *b.text);
  }
  const ValueId a = call.array(0), b = call.array(1);
  Shape higher = graph.shape(graph.rank(a) > graph.rank(b) ? a : b);
  if (higher.empty()) higher = {1};
  const int axis = call.axis(int(higher.size()));
  const std::array parts = {asCells(graph, a, higher, axis), asCells(graph, b, higher, axis)};
  if (graph.rank(parts[0]) != graph.rank(parts[1]) ||
      withoutAxis(graph.shape(parts[0]), axis) != withoutAxis(graph.shape(parts[1]), axis))
    graph.fail(fmt::format("{} and {} cannot be joined along axis {}", describe(graph.shape(a)),
                           describe(graph.shape(b)), axis + 1));
  return concat(graph, parts, axis);
}

Object selectCells(const Call& call) {
  const ValueId positions = call.array(0), a = call.list(1);
  return lookup(call.graph, positions, a, call.axis(call.graph.rank(a)));
}

/// A list of amounts gives a new leading axis for each axis of the subscript.
Object rotate(const Call& call) {
  Graph& graph = call.graph;
  const ValueId amount = call.array(0);
  ValueId a = call.array(1);
  const std::vector<int> axes = call.axes(graph.rank(a));
  if (graph.rank(a) == 0) return spread(graph, graph.shape(amount), a, {});
  if (graph.rank(amount) == 0 && !graph.known(amount)) {
    for (const int axis : axes) a = rotateByUnknown(graph, amount, a, axis);
    return a;
  }
  const std::vector<int64_t> amounts = needIntegers(graph, amount, "a list of amounts");
  for (size_t done = 0; done < axes.size(); ++done) {
    const Shape shape = joined(graph.shape(amount), graph.shape(a));
    const int axis = axes.rbegin()[ptrdiff_t(done)] + int(done) * graph.rank(amount);
    if (!amounts.empty())
      a = graph.add({.op = Op::Rotate, .operands = {a}, .axis = axis, .numbers = amounts});
    a = reshape(graph, a, shape);
  }
  return a;
}

Object reverse(const Call& call) {
  Graph& graph = call.graph;
  const ValueId a = call.array(0);
  const int axis = call.axis(graph.rank(a));
  if (graph.rank(a) == 0) return a;
  const int64_t length = graph.shape(a)[axis];
  return lookup(graph, iota(graph, length, length, -1), a, axis);
}

Object flipAxes(const Call& call) {
  const ValueId a = call.array(0);
  std::vector<int64_t> targets(call.graph.rank(a));
  if (call.self.axes.empty()) {
    std::iota(targets.rbegin(), targets.rend(), 0);
  } else {
    const std::vector<int> axes = call.axes(call.graph.rank(a));
    if (axes.size() != 2) call.graph.fail("the subscript must be two axes, to be swapped");
    std::iota(targets.begin(), targets.end(), 0);
    std::swap(targets[axes[0]], targets[axes[1]]);
  }
  return transpose(call.graph, a, targets);
}

Object permuteAxes(const Call& call) {
  std::vector<int64_t> targets = needIntegers(call.graph, call.array(0), "the list of axes");
  const ValueId a = call.array(1);
  std::vector<int64_t> axes(call.graph.rank(a));
  std::iota(axes.begin(), axes.end(), 1);
  if (!std::is_permutation(targets.begin(), targets.end(), axes.begin(), axes.end()))
    call.graph.fail(fmt::format("the list must hold each axis of {} once", describe(call.graph.shape(a))));
  for (int64_t& target : targets) --target;
  return transpose(call.graph, a, targets);
}

}  // namespace xir::xetal
