// Reductions, inner products and tables.
#include <fmt/core.h>

#include <algorithm>

#include "meanings.h"

namespace xir::xetal {
namespace {

/// The primitive's name, if `function` is one that has no arguments yet.
std::string_view nameOf(const Function& function) {
  return function.primitive && function.arguments.empty() ? function.primitive->name : "";
}

Fn reducerOf(const Call& call, const Function& function) {
  const std::string_view name = nameOf(function);
  for (const std::string_view reducer : {"+", "*", "m_ax", "m_in", "&", "|"})
    if (name == reducer) return function.primitive->fn;
  call.graph.fail(fmt::format(
      "reducing with {} is outside the subset that compiles; the operand must be + * m_ax m_in & or |",
      name.empty() ? "a function of the program's own" : name));
}

ValueId reduceWith(Graph& graph, Fn fn, ValueId a, int axis) {
  if (graph.rank(a) == 0) return a;
  if (fn == Fn::And || fn == Fn::Or) return reduceTruths(graph, fn, asTruth(graph, a), axis);
  return reduce(graph, fn, a, axis);
}

/// Applies `function` to the pairs of `a` and `b`, which overlap in `shared` axes.
ValueId pairUp(const Call& call, const Function& function, ValueId a, ValueId b, int shared) {
  Graph& graph = call.graph;
  const Shape left = graph.shape(a), right = graph.shape(b);
  const auto spreadLeft = [&] { return spread(graph, {}, a, {right.begin() + shared, right.end()}); };
  const auto spreadRight = [&] { return spread(graph, {left.begin(), left.end() - shared}, b, {}); };
  if (nameOf(function) == "l_eft") return spreadLeft();
  if (nameOf(function) == "r_ight") return spreadRight();
  if (shared == 0 && !nameOf(function).empty() && function.primitive->run == dyadic)
    return map(graph, function.primitive->fn, a, b, Op::Table);
  return applyToItems(call, function, {spreadLeft(), spreadRight()});
}

}  // namespace

Object fold(const Call& call) {
  const Fn fn = reducerOf(call, call.function(0));
  ValueId a = call.array(1);
  std::vector<int> axes = call.axes(call.graph.rank(a));
  if (std::ssize(axes) == call.graph.rank(a) && std::is_sorted(axes.begin(), axes.end()))
    return reduceWith(call.graph, fn, a, kAllAxes);
  for (const int axis : axes) {
    a = reduceWith(call.graph, fn, a, axis);
    for (int& other : axes) other -= other > axis;
  }
  return a;
}

Object inner(const Call& call) {
  Graph& graph = call.graph;
  const Fn fn = reducerOf(call, call.function(1));
  const ValueId a = call.array(2), b = call.array(3);
  const Shape left = graph.shape(a), right = graph.shape(b);
  if (left.empty() || right.empty() || left.back() != right.front())
    graph.fail(
        fmt::format("the left argument's last axis must equal the right one's first, but they are {} and {}",
                    describe(left), describe(right)));
  if (fn == Fn::Add && nameOf(call.function(0)) == "*" && left.back() > 0)
    return graph.add({.op = Op::Matmul, .operands = {asNumber(graph, a), asNumber(graph, b)}});
  return reduceWith(graph, fn, pairUp(call, call.function(0), a, b, 1), int(left.size()) - 1);
}

Object table(const Call& call) {
  const ValueId a = call.array(1), b = call.array(2);
  return pairUp(call, call.function(0), a, b, 0);
}

}  // namespace xir::xetal
