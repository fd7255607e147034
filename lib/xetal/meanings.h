// What the primitives do, by family. Inference has passed their arguments' types, but not their shapes.
#pragma once

#include "arrays.h"
#include "evaluator.h"
#include "primitives.h"

namespace xir::xetal {

struct Call {
  Evaluator& evaluator;
  Graph& graph;
  const Function& self;
  std::span<const Object> arguments;

  Fn fn() const { return self.primitive->fn; }
  ValueId array(size_t i) const { return evaluator.arrayOf(arguments[i]); }
  /// A single value becomes a vector of one item.
  ValueId list(size_t i) const;
  const Function& function(size_t i) const { return *arguments[i].function; }

  /// Those of the subscript, from 0, or else the first.
  std::vector<int> axes(int rank) const;
  int axis(int rank) const;
};

using Meaning = Object(const Call&);

// arithmetic.cpp
Meaning monadic, dyadic, logic, divide, toPower, toFloat, roundDown, roundUp;

// structure.cpp
Meaning shapeOf, tally, range, offsets, reshapeTo, flatten, first, take, drop, catenate, selectCells, rotate,
    reverse, flipAxes, permuteAxes;

// search.cpp
Meaning match, member, indexOf, where, unique, replicate;
/// The positions of the ones in a static mask.
ValueId listPositions(Graph& graph, ValueId mask);
/// The first position, from 1, that is true along the last axis, or one past its end.
ValueId firstTrue(Graph& graph, ValueId truths);

// operators.cpp
Meaning fold, inner, table;

// loops.cpp
Meaning each, power;
/// Calls `function` at each position of one array or two. A single value extends.
ValueId applyToItems(const Call& call, const Function& function, std::vector<ValueId> arrays);

// text.cpp
Meaning fileText, numbersIn;

}  // namespace xir::xetal
