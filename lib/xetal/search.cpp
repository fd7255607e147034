// The primitives that compare whole arrays or find items. Those whose shape depends on items need static
// ones.
#include <fmt/core.h>

#include <algorithm>

#include "meanings.h"

namespace xir::xetal {
namespace {

ValueId matches(const Call& call, Object a, Object b) {
  Graph& graph = call.graph;
  const auto truth = [&](bool holds) { return filled(graph, {Scalar::Bool}, holds); };
  if (a.kind == Object::Kind::Unit) return truth(true);
  if (a.kind == Object::Kind::Text) return truth(*a.text == *b.text);
  if (a.kind == Object::Kind::Tuple) {
    ValueId all = truth(true);
    for (size_t i = 0; i < a.parts->size(); ++i)
      all = map(graph, Fn::And, all, matches(call, (*a.parts)[i], (*b.parts)[i]));
    return all;
  }
  const ValueId x = call.evaluator.arrayOf(a), y = call.evaluator.arrayOf(b);
  if (graph.shape(x) != graph.shape(y)) return truth(false);
  return reduceTruths(graph, Fn::And, map(graph, Fn::Eq, x, y), kAllAxes);
}

/// Where each cell of `sought` first stands among the major cells of `cells`.
ValueId findCells(Graph& graph, ValueId cells, ValueId sought) {
  const Shape among = graph.shape(cells), cell(among.begin() + 1, among.end());
  Shape frame = graph.shape(sought);
  if (frame.size() < cell.size() || !std::equal(cell.rbegin(), cell.rend(), frame.rbegin()))
    graph.fail(fmt::format("the left argument's cells have {}, but the right argument is {}", describe(cell),
                           describe(frame)));
  frame.resize(frame.size() - cell.size());
  if (cell.empty()) return firstTrue(graph, map(graph, Fn::Eq, sought, cells, Op::Table));
  const Shape size = {xirrt::countOf(cell)};
  const int last = int(frame.size()) + 1;
  const ValueId rows = spread(graph, frame, reshape(graph, cells, {among[0], size[0]}), {});
  const ValueId copies = spread(graph, {}, reshape(graph, sought, joined(frame, size)), {among[0]});
  const ValueId equal = map(graph, Fn::Eq, rows, moveAxis(graph, copies, last, last - 1));
  return firstTrue(graph, reduceTruths(graph, Fn::And, equal, last));
}

/// Each position, as often as its count says.
ValueId repeatPositions(Graph& graph, const std::vector<int64_t>& counts) {
  constexpr size_t kMostPositions = 1 << 22;
  std::vector<int64_t> positions;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < 0) graph.fail(fmt::format("a count cannot be {}", counts[i]));
    if (size_t(counts[i]) > kMostPositions - positions.size())
      graph.fail(fmt::format("a list of counts can add up to {} at most", kMostPositions));
    positions.insert(positions.end(), counts[i], int64_t(i) + 1);
  }
  return integers(graph, positions);
}

}  // namespace

ValueId listPositions(Graph& graph, ValueId mask) {
  return repeatPositions(graph,
                         needIntegers(graph, mask, "except under t_ally or f_irst, the mask of w_here"));
}

ValueId firstTrue(Graph& graph, ValueId truths) {
  Shape frame = graph.shape(truths);
  const int64_t length = frame.back();
  frame.pop_back();
  if (length == 0) return filled(graph, {Scalar::I64, frame}, 1);
  const ValueId positions = spread(graph, frame, iota(graph, length), {});
  return reduce(graph, Fn::Min, select(graph, truths, positions, integer(graph, length + 1)),
                int(frame.size()));
}

Object match(const Call& call) { return matches(call, call.arguments[0], call.arguments[1]); }

Object member(const Call& call) {
  Graph& graph = call.graph;
  const ValueId a = call.array(0), b = ravel(graph, call.array(1));
  return reduceTruths(graph, Fn::Or, map(graph, Fn::Eq, a, b, Op::Table), graph.rank(a));
}

Object indexOf(const Call& call) {
  const ValueId cells = call.list(0);
  return findCells(call.graph, cells, call.array(1));
}

Object where(const Call& call) {
  const ValueId mask = call.list(0);
  if (call.graph.rank(mask) > 1) call.graph.fail("needs a vector, not " + describe(call.graph.shape(mask)));
  return {asTruth(call.graph, mask), Object::Kind::Positions};
}

Object unique(const Call& call) {
  Graph& graph = call.graph;
  const ValueId a = call.list(0), firsts = findCells(graph, a, a);
  // A NaN is not found at all, and stays.
  const ValueId kept = map(graph, Fn::Ge, firsts, iota(graph, graph.shape(a)[0]));
  return lookup(graph, repeatPositions(graph, needIntegers(graph, kept, "the argument")), a);
}

Object replicate(const Call& call) {
  Graph& graph = call.graph;
  const ValueId a = call.list(1), given = call.array(0);
  const std::vector<int64_t> counts = needIntegers(graph, given, "the counts");
  Shape shape = graph.shape(a);
  if (graph.rank(given) == 0) {
    const ValueId copies = moveAxis(graph, spread(graph, counts, a, {}), 0, 1);
    shape[0] *= counts[0];
    return reshape(graph, copies, shape);
  }
  if (std::ssize(counts) != shape[0])
    graph.fail(fmt::format("there are {} counts for {} cells", counts.size(), shape[0]));
  return lookup(graph, repeatPositions(graph, counts), a);
}

}  // namespace xir::xetal
