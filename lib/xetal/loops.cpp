// `e_ach` and `p_ower`. The operand is first traced once, as a region's body. It is written out for each trip
// instead if that is tiny, or if the body needs to know its argument at compile time.
#include "meanings.h"
#include "packing.h"

namespace xir::xetal {
namespace {

/// A `p_ower` is written out if that makes no more than this many values, in no more than this many trips.
constexpr int64_t kTinyValues = 128, kTinyTrips = 8;
/// No loop is written out beyond this many trips, for any reason.
constexpr int64_t kMostWrittenOut = 1 << 16;

/// Gives the last state, or nothing if the loop is tiny. `loop` lacks its state and body. Each hope that the
/// body dashes is given up, and the body traced again.
std::optional<Object> repeat(const Call& call, Object state, Value loop) {
  Graph& graph = call.graph;
  const int64_t trips = loop.mode == RegionMode::Repeat ? loop.numbers[0] : 0;
  for (Packing::Hopes hopes{.countersForTrips = trips};;) {
    Packing packing(call.evaluator, state, hopes);
    const ValueId initial = packing.pack(state);
    if (initial < 0) continue;
    const Graph::Scope body = graph.trace(Type(graph[initial].type), [&](ValueId packed) {
      try {
        return packing.pack(call.evaluator.call(call.function(0), {packing.unpack(packed)}));
      } catch (const Diverged&) {
        return packed;  // Any trip fails, so any state will do.
      }
    });
    if (body.output < 0) continue;
    if (trips > 0 && trips <= kTinyTrips && trips * std::ssize(body.values) <= kTinyValues)
      return std::nullopt;
    loop.operands.insert(loop.operands.begin(), initial);
    return packing.unpack(graph.region(std::move(loop), body));
  }
}

/// Calls `function` with the item at `position` of each vector, and with each single value as it is.
ValueId applyAt(const Call& call, const Function& function, std::span<const ValueId> arrays,
                ValueId position) {
  Graph& graph = call.graph;
  std::vector<Object> items(arrays.begin(), arrays.end());
  for (Object& item : items)
    if (graph.rank(item.id) > 0) item = lookup(graph, position, item.id);
  const ValueId result = call.evaluator.arrayOf(call.evaluator.call(function, items));
  if (graph.rank(result) > 0)
    graph.fail("the function must give a single value, not " + describe(graph.shape(result)));
  return result;
}

/// A region walks one vector, so for two it walks their positions.
ValueId eachAsRegion(const Call& call, const Function& function, std::span<const ValueId> arrays,
                     int64_t count) {
  Graph& graph = call.graph;
  const ValueId vector = arrays.size() == 1 ? arrays[0] : iota(graph, count);
  const Graph::Scope body = graph.trace({graph.scalar(vector)}, [&](ValueId item) {
    return applyAt(call, function, arrays.size() == 1 ? std::span<const ValueId>(&item, 1) : arrays, item);
  });
  return graph.region({.operands = {vector}, .mode = RegionMode::Each}, body);
}

Object eachPair(const Call& call) {
  return applyToItems(call, call.function(0), {call.array(1), call.array(2)});
}

constexpr Primitive kEachPair = {"e_ach", "", eachPair};

}  // namespace

ValueId applyToItems(const Call& call, const Function& function, std::vector<ValueId> arrays) {
  Graph& graph = call.graph;
  const Shape shape = commonShape(graph, arrays.front(), arrays.back());
  const int64_t count = xirrt::countOf(shape);
  if (function.primitive && function.primitive->trait == Trait::Itemwise && function.arguments.empty())
    return call.evaluator.call(function, std::vector<Object>(arrays.begin(), arrays.end())).id;
  for (ValueId& array : arrays) array = graph.rank(array) == 0 ? array : ravel(graph, array);
  const bool canWriteOut = count > 0 && count <= kMostWrittenOut;
  try {
    if (count != 1 && !(canWriteOut && call.evaluator.untraceable.contains(function.lambda)))
      return reshape(graph, eachAsRegion(call, function, arrays, count), shape);
  } catch (const NotStatic&) {
    if (!canWriteOut) throw;
    if (function.lambda) call.evaluator.untraceable.insert(function.lambda);
  } catch (const Diverged&) {
    // The first item will fail in the same way.
    if (count == 0) graph.fail("the function always fails, so its results have no type");
  }
  std::vector<ValueId> results;
  for (int64_t position = 1; position <= count; ++position)
    results.push_back(applyAt(call, function, arrays, integer(graph, position)));
  return reshape(graph, concat(graph, results), shape);
}

/// With a function of two arguments, it waits for the second array.
Object each(const Call& call) {
  if (call.function(0).awaited == 1) return applyToItems(call, call.function(0), {call.array(1)});
  return call.evaluator.keep(Function{.place = call.self.place,
                                      .primitive = &kEachPair,
                                      .arguments = {call.arguments[0], call.arguments[1]}});
}

Object power(const Call& call) {
  constexpr std::string_view kNegative = "needs a nonnegative count, not ";
  Graph& graph = call.graph;
  const ValueId count = asNumber(graph, call.array(1));
  if (graph.rank(count) > 0)
    graph.fail("the count must be a single value, not " + describe(graph.shape(count)));
  Object state = call.arguments[2];
  const Array* known = graph.known(count);
  if (!known || known->items<int64_t>()[0] < 0)
    return *repeat(
        call, state,
        {.operands = {count}, .message = graph.failure(kNegative), .mode = RegionMode::RepeatDynamic});
  // The first trips may settle the shapes, as when a single value meets an array. So a few are tried.
  int64_t tries = 3;
  for (int64_t trips = known->items<int64_t>()[0]; trips > 0; --trips) {
    try {
      if (trips > 1 && tries-- > 0) {
        if (const auto last = repeat(call, state, {.numbers = {trips}, .mode = RegionMode::Repeat}))
          return *last;
        tries = 0;
      }
    } catch (const NotStatic&) {
      if (tries == 0 && trips > kMostWrittenOut) throw;
    }
    state = call.evaluator.call(call.function(0), {state});
  }
  return state;
}

}  // namespace xir::xetal
