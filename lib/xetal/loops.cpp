// `e_ach` and `p_ower`. The operand is first traced once, as a region's body. It is written out for each trip
// instead if that is tiny, or if the body needs to know its argument at compile time.
#include <fmt/core.h>

#include <algorithm>

#include "meanings.h"

namespace xir::xetal {
namespace {

/// A `p_ower` is written out if that makes no more than this many values, in no more than this many trips.
constexpr int64_t kTinyValues = 128, kTinyTrips = 8;
/// No loop is written out beyond this many trips, for any reason.
constexpr int64_t kMostWrittenOut = 1 << 16;

/// The arrays within a loop's state, packed into the one array that a region carries. They are rows of it if
/// they have one shape, and else lie end to end.
class Packing {
 public:
  Packing(Evaluator& evaluator, Object state, Scalar narrowest)
      : evaluator_(evaluator), graph_(evaluator.graph), pattern_(state) {
    for (const ValueId leaf : leavesOf(state)) {
      types_.push_back({wider(graph_.scalar(leaf), narrowest), graph_.shape(leaf)});
      carrier_ = wider(carrier_, types_.back().scalar);
      inRows_ &= types_.back().shape == types_[0].shape;
    }
  }

  bool holdsBools() const { return std::ranges::count(types_, Scalar::Bool, &Type::scalar) > 0; }

  /// -1 if the arrays of `state` have other shapes or wider types.
  ValueId pack(Object state) {
    const std::vector<ValueId> leaves = leavesOf(state);
    std::vector<ValueId> pieces;
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (graph_.shape(leaves[i]) != types_[i].shape || graph_.scalar(leaves[i]) > types_[i].scalar)
        return -1;
      ValueId rest = leaves[i];
      for (int digit = 1; digit < digitsOf(types_[i]); ++digit) {
        pieces.push_back(map(graph_, Fn::Mod, rest, integer(graph_, kRadix)));
        rest = map(graph_, Fn::Idiv, rest, integer(graph_, kRadix));
      }
      pieces.push_back(rest);
    }
    if (pieces.empty()) return integer(graph_, 0);
    if (pieces.size() == 1) return cast(graph_, carrier_, pieces[0]);
    for (ValueId& piece : pieces) {
      piece = cast(graph_, carrier_, piece);
      piece = inRows_ ? reshape(graph_, piece, joined({1}, types_[0].shape)) : ravel(graph_, piece);
    }
    return concat(graph_, pieces);
  }

  Object unpack(ValueId packed) {
    std::vector<ValueId> leaves;
    int64_t offset = 0;
    for (const Type& type : types_) {
      const int64_t length = inRows_ ? 1 : type.count();
      const int digits = digitsOf(type);
      const auto piece = [&](int digit) {
        if (types_.size() == 1) return packed;
        const ValueId part =
            slice(graph_, Op::Take, slice(graph_, Op::Drop, packed, offset + digit * length), length);
        return cast(graph_, type.scalar, reshape(graph_, part, type.shape));
      };
      ValueId leaf = piece(digits - 1);
      for (int digit = digits - 1; digit-- > 0;) {
        leaf = map(graph_, Fn::Mul, leaf, integer(graph_, kRadix));
        leaf = map(graph_, Fn::Add, leaf, piece(digit));
      }
      leaves.push_back(leaf);
      offset += digits * length;
    }
    const ValueId* next = leaves.data();
    return rebuilt(pattern_, next);
  }

 private:
  /// Among Floats an Int travels as three digits, which even an f32 holds exactly.
  static constexpr int64_t kRadix = 1 << 22;
  int digitsOf(const Type& type) const { return type.scalar == Scalar::I64 && isFloat(carrier_) ? 3 : 1; }

  std::vector<ValueId> leavesOf(Object object) {
    if (object.kind == Object::Kind::Text || object.kind == Object::Kind::Function)
      graph_.failNotStatic("the state of a loop cannot hold text or a function");
    if (object.kind == Object::Kind::Unit) return {};
    if (object.kind != Object::Kind::Tuple) return {evaluator_.arrayOf(object)};
    std::vector<ValueId> leaves;
    for (const Object& part : *object.parts) std::ranges::copy(leavesOf(part), std::back_inserter(leaves));
    return leaves;
  }

  Object rebuilt(Object pattern, const ValueId*& next) {
    if (pattern.kind == Object::Kind::Unit) return pattern;
    if (pattern.kind != Object::Kind::Tuple) return *next++;
    std::vector<Object> parts = *pattern.parts;
    for (Object& part : parts) part = rebuilt(part, next);
    return evaluator_.keep(std::move(parts));
  }

  Evaluator& evaluator_;
  Graph& graph_;
  Object pattern_;
  std::vector<Type> types_;
  Scalar carrier_ = Scalar::Bool;
  bool inRows_ = true;
};

/// Gives the last state, or nothing if the loop should be written out. `loop` lacks its state and body.
std::optional<Object> repeat(const Call& call, Object state, Value loop, Scalar narrowest = Scalar::Bool) {
  Graph& graph = call.graph;
  const bool counted = loop.mode == RegionMode::Repeat;
  Packing packing(call.evaluator, state, narrowest);
  const ValueId initial = packing.pack(state);
  const Graph::Scope body = graph.trace(Type(graph[initial].type), [&](ValueId packed) {
    try {
      return packing.pack(call.evaluator.call(call.function(0), {packing.unpack(packed)}));
    } catch (const Diverged&) {
      return packed;  // Any trip fails, so any state will do.
    }
  });
  if (body.output < 0 && packing.holdsBools()) return repeat(call, state, std::move(loop), Scalar::I64);
  if (body.output < 0) graph.failNotStatic("the function changes the shape of its argument");
  if (counted && loop.numbers[0] <= kTinyTrips && loop.numbers[0] * std::ssize(body.values) <= kTinyValues)
    return std::nullopt;
  loop.operands.insert(loop.operands.begin(), initial);
  return packing.unpack(graph.region(std::move(loop), body));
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
