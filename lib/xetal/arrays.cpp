#include "arrays.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "xir/ir/ops.h"
#include "xir/ir/typing.h"

namespace xir::xetal {
namespace {

template <class Number>
Array arrayOf(Type type, std::span<const Number> numbers) {
  Array items(std::move(type));
  withType(items.type().scalar,
           [&]<class T>(T) { std::copy(numbers.begin(), numbers.end(), items.items<T>().begin()); });
  return items;
}

/// Whether it is plain that every position is from 1 to `length`.
bool areWithin(const Value& positions, int64_t length) {
  const int64_t count = positions.type.count();
  if (count == 0) return true;
  if (positions.op != Op::Const && positions.op != Op::Iota) return false;
  const auto [a, b] =
      positions.op == Op::Const
          ? integerBounds(positions.items)
          : std::pair(positions.numbers[0], positions.numbers[0] + (count - 1) * positions.numbers[1]);
  return std::min(a, b) >= 1 && std::max(a, b) <= length;
}

}  // namespace

std::string describe(const Shape& shape) {
  std::string text = shape.empty() ? "a single value" : "shape";
  for (const int64_t length : shape) text += ' ' + std::to_string(length);
  return text;
}

Shape joined(Shape a, std::span<const int64_t> b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

ValueId integer(Graph& graph, int64_t number) { return filled(graph, {Scalar::I64, {}}, number); }

ValueId integers(Graph& graph, std::span<const int64_t> numbers) {
  return graph.constant(arrayOf({Scalar::I64, {std::ssize(numbers)}}, numbers));
}

ValueId reals(Graph& graph, std::span<const double> numbers, bool single) {
  for (const double number : numbers)
    if (graph.floatType == Scalar::F32 && std::isfinite(number) && std::isinf(static_cast<float>(number)))
      graph.fail(fmt::format("{} does not fit f32, which Float means here", number));
  return graph.constant(arrayOf({graph.floatType, single ? Shape() : Shape{std::ssize(numbers)}}, numbers));
}

ValueId filled(Graph& graph, Type type, int64_t number) {
  const Array item = arrayOf<int64_t>({type.scalar, {}}, {&number, 1});
  return type.shape.empty() ? graph.constant(item)
                            : graph.add({.type = std::move(type), .op = Op::Const, .items = item});
}

ValueId iota(Graph& graph, int64_t count, int64_t first, int64_t step) {
  return graph.add({.type = {Scalar::I64, {count}}, .op = Op::Iota, .numbers = {first, step}});
}

std::vector<int64_t> needIntegers(Graph& graph, ValueId id, std::string_view what) {
  if (graph.rank(id) > 1)
    graph.fail(fmt::format("{} must be a number or a vector, not {}", what, describe(graph.shape(id))));
  const Array items = graph.need(cast(graph, Scalar::I64, id), what);
  return {items.items<int64_t>().begin(), items.items<int64_t>().end()};
}

int64_t needInteger(Graph& graph, ValueId id, std::string_view what) {
  if (graph.count(id) != 1)
    graph.fail(fmt::format("{} must be one number, not {}", what, describe(graph.shape(id))));
  return needIntegers(graph, id, what)[0];
}

// A guard would need `bad` reduced to one item, which costs a launch. A division is checked item by item,
// in the kernel that has the items, and its quotient is never computed.
void check(Graph& graph, ValueId bad, std::string_view problem) {
  constexpr int64_t kMostSettledNow = 1024;
  const ValueId divisor = cast(graph, Scalar::I64, map(graph, Fn::Not, bad));
  const ValueId test = graph.add({.op = Op::Map,
                                  .operands = {integer(graph, 1), divisor},
                                  .fn = Fn::Idiv,
                                  .message = graph.failure(problem)});
  if (graph.count(test) <= kMostSettledNow) graph.known(test);
  graph.named(test, "check", Claim::Library);
}

Scalar wider(Scalar a, Scalar b) { return std::max(a, b); }

ValueId cast(Graph& graph, Scalar scalar, ValueId a) {
  if (graph.scalar(a) == scalar) return a;
  return graph.add({.type = {scalar}, .op = Op::Cast, .operands = {a}});
}

ValueId asNumber(Graph& graph, ValueId a) { return cast(graph, wider(graph.scalar(a), Scalar::I64), a); }

ValueId asTruth(Graph& graph, ValueId a) {
  if (graph.scalar(a) == Scalar::Bool) return a;
  const ValueId truth = cast(graph, Scalar::Bool, a);
  check(graph, map(graph, Fn::Ne, truth, a), "a truth must be 0 or 1");
  return truth;
}

Shape commonShape(const Graph& graph, ValueId a, ValueId b) {
  if (graph.rank(a) > 0 && graph.rank(b) > 0 && graph[a].type.shape != graph[b].type.shape)
    graph.fail(fmt::format("the arguments have {} and {}, and only a single value extends",
                           describe(graph.shape(a)), describe(graph.shape(b))));
  return graph.shape(graph.rank(a) > 0 ? a : b);
}

ValueId map(Graph& graph, Fn fn, ValueId a) { return graph.add({.op = Op::Map, .operands = {a}, .fn = fn}); }

ValueId map(Graph& graph, Fn fn, ValueId a, ValueId b, Op op) {
  if (op == Op::Map) commonShape(graph, a, b);
  Scalar scalar = wider(graph.scalar(a), graph.scalar(b));
  if (!contains(infoOf(fn).domain, scalar))
    scalar = infoOf(fn).domain == Domain::Floats ? graph.floatType : Scalar::I64;
  const ValueId left = cast(graph, scalar, a), right = b == a ? left : cast(graph, scalar, b);
  Value value{.op = op, .operands = {left, right}, .fn = fn};
  if (hasCheck(value) && !graph.isPositive(right)) value.message = graph.failure("division by zero");
  return graph.add(std::move(value));
}

ValueId select(Graph& graph, ValueId condition, ValueId a, ValueId b) {
  const Scalar scalar = wider(graph.scalar(a), graph.scalar(b));
  return graph.add(
      {.op = Op::Select, .operands = {condition, cast(graph, scalar, a), cast(graph, scalar, b)}});
}

ValueId reduce(Graph& graph, Fn fn, ValueId a, int axis) {
  a = asNumber(graph, a);
  Shape shape = graph.shape(a);
  if (shape.empty()) return a;
  if (shape.size() == 1) axis = kAllAxes;
  if ((axis == kAllAxes ? graph.count(a) : shape[axis]) > 0)
    return graph.add({.op = Op::Reduce, .operands = {a}, .fn = fn, .axis = axis});
  if (fn == Fn::Min || fn == Fn::Max) graph.fail("there are no items, and the operand has no identity");
  if (axis != kAllAxes) shape.erase(shape.begin() + axis);
  return filled(graph, {graph.scalar(a), axis == kAllAxes ? Shape() : shape}, fn == Fn::Mul);
}

ValueId reduceTruths(Graph& graph, Fn fn, ValueId truths, int axis) {
  const Fn forItems = fn == Fn::And ? Fn::Min : Fn::Max, forNone = fn == Fn::And ? Fn::Mul : Fn::Add;
  const ValueId numbers = asNumber(graph, truths);
  return cast(graph, Scalar::Bool,
              reduce(graph, graph.count(truths) > 0 ? forItems : forNone, numbers, axis));
}

ValueId reshape(Graph& graph, ValueId a, Shape shape) {
  if (graph[a].type.shape == shape) return a;
  return graph.add({.type = {graph.scalar(a), std::move(shape)}, .op = Op::Reshape, .operands = {a}});
}

ValueId ravel(Graph& graph, ValueId a) { return reshape(graph, a, {graph.count(a)}); }

ValueId spread(Graph& graph, const Shape& before, ValueId a, const Shape& after) {
  const auto blank = [&](const Shape& shape) { return filled(graph, {Scalar::I64, shape}, 0); };
  if (!after.empty()) a = graph.add({.op = Op::Table, .operands = {a, blank(after)}, .fn = Fn::Left});
  if (!before.empty()) a = graph.add({.op = Op::Table, .operands = {blank(before), a}, .fn = Fn::Right});
  return a;
}

ValueId slice(Graph& graph, Op takeOrDrop, ValueId a, int64_t count, int axis) {
  if (std::abs(count) == (takeOrDrop == Op::Take ? graph[a].type.shape[axis] : 0)) return a;
  return graph.add({.op = takeOrDrop, .operands = {a}, .axis = axis, .numbers = {count}});
}

ValueId lookup(Graph& graph, ValueId positions, ValueId a, int axis) {
  positions = asNumber(graph, positions);
  Value value{.op = Op::Lookup, .operands = {positions, a}, .axis = axis};
  if (areWithin(graph[positions], graph[a].type.shape[axis])) return graph.add(std::move(value));
  // XIR refuses a constant that is out of range, but this one may stand in a branch that is never taken.
  if (graph[positions].op == Op::Const)
    value.operands[0] = graph.addUnfolded({.type = {Scalar::I64}, .op = Op::Cast, .operands = {positions}});
  value.message = graph.failure("index ");
  return graph.add(std::move(value));
}

// By halves, so that no item is copied more than a few times.
ValueId concat(Graph& graph, std::span<const ValueId> parts, int axis) {
  if (parts.size() == 1) return parts[0];
  const ValueId a = concat(graph, parts.first(parts.size() / 2), axis);
  const ValueId b = concat(graph, parts.subspan(parts.size() / 2), axis);
  const Scalar scalar = wider(graph.scalar(a), graph.scalar(b));
  return graph.add(
      {.op = Op::Concat, .operands = {cast(graph, scalar, a), cast(graph, scalar, b)}, .axis = axis});
}

ValueId transpose(Graph& graph, ValueId a, std::vector<int64_t> targets) {
  if (std::is_sorted(targets.begin(), targets.end())) return a;
  return graph.add({.op = Op::Transpose, .operands = {a}, .numbers = std::move(targets)});
}

ValueId moveAxis(Graph& graph, ValueId a, int from, int to) {
  if (from == to) return a;
  std::vector<int64_t> targets;
  for (int axis = 0; axis < graph.rank(a); ++axis)
    if (axis != to) targets.push_back(axis);
  targets.insert(targets.begin() + from, to);
  return transpose(graph, a, std::move(targets));
}

}  // namespace xir::xetal
