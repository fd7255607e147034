// XIR's operations as functions that add to a graph. Operands of different types meet in the wider one, since
// a Bool stays a bool until arithmetic needs it. What would change nothing adds nothing.
#pragma once

#include "graph.h"

namespace xir::xetal {

/// As X_eTaL prints a shape, or `a single value`.
std::string describe(const Shape& shape);
Shape joined(Shape a, std::span<const int64_t> b);

ValueId integer(Graph& graph, int64_t number);
ValueId integers(Graph& graph, std::span<const int64_t> numbers);
/// Floats. The shape is a vector's, or with `single` none.
ValueId reals(Graph& graph, std::span<const double> numbers, bool single);
ValueId filled(Graph& graph, Type type, int64_t number);
ValueId iota(Graph& graph, int64_t count, int64_t first = 1, int64_t step = 1);

/// The items of an Int or Bool array that must be static.
std::vector<int64_t> needIntegers(Graph& graph, ValueId id, std::string_view what);
int64_t needInteger(Graph& graph, ValueId id, std::string_view what);

/// Fails the run if any item of `bad` is true.
void check(Graph& graph, ValueId bad, std::string_view problem);

Scalar wider(Scalar a, Scalar b);
ValueId cast(Graph& graph, Scalar scalar, ValueId a);
ValueId asNumber(Graph& graph, ValueId a);
/// Checks that an Int is 0 or 1.
ValueId asTruth(Graph& graph, ValueId a);

/// That of both, or of the one that is not a single value. Fails if there is none.
Shape commonShape(const Graph& graph, ValueId a, ValueId b);
ValueId map(Graph& graph, Fn fn, ValueId a);
ValueId map(Graph& graph, Fn fn, ValueId a, ValueId b, Op op = Op::Map);
ValueId select(Graph& graph, ValueId condition, ValueId a, ValueId b);
/// `axis` may be `kAllAxes`. No items give the identity, if `fn` has one.
ValueId reduce(Graph& graph, Fn fn, ValueId a, int axis);
/// With `Fn::And` or `Fn::Or`.
ValueId reduceTruths(Graph& graph, Fn fn, ValueId truths, int axis);

ValueId reshape(Graph& graph, ValueId a, Shape shape);
ValueId ravel(Graph& graph, ValueId a);
/// Copies of `a` along new axes on both sides of its own.
ValueId spread(Graph& graph, const Shape& before, ValueId a, const Shape& after);
ValueId slice(Graph& graph, Op takeOrDrop, ValueId a, int64_t count, int axis = 0);
ValueId lookup(Graph& graph, ValueId positions, ValueId a, int axis = 0);
ValueId concat(Graph& graph, std::span<const ValueId> parts, int axis = 0);
/// Source axis i becomes axis `targets[i]`.
ValueId transpose(Graph& graph, ValueId a, std::vector<int64_t> targets);
ValueId moveAxis(Graph& graph, ValueId a, int from, int to);

}  // namespace xir::xetal
