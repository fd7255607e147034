// Builds a Program value by value, keeping a bound on the magnitude of each float so that the generator can
// stay clear of overflow.
#pragma once

#include <string>
#include <vector>

#include "xir/ir/program.h"

namespace xir::property {

/// An array whose item i is `itemAt(i)`, converted.
template <class F>
Array makeArray(const Type& type, F itemAt) {
  Array array(type);
  withType(type.scalar, [&]<class T>(T) {
    int64_t i = 0;
    for (T& item : array.items<T>()) item = static_cast<T>(itemAt(i++));
  });
  return array;
}

class Builder {
 public:
  /// Values are named with the prefix and a number.
  explicit Builder(std::string prefix) : prefix_(std::move(prefix)) {}

  Program& program() { return program_; }
  Type typeOf(ValueId id) const { return program_.values[id].type; }
  double boundOf(ValueId id) const { return bounds_[id]; }
  ValueId withBound(ValueId id, double bound);

  /// Names the value and infers its type. Its bound is a safe one for sums, products and moves.
  ValueId add(Value value);

  ValueId input(const Type& type, double bound);
  ValueId constant(const Type& type, double item);
  ValueId iota(const Type& type, int64_t first = 1, int64_t step = 1);
  ValueId map(Fn fn, ValueId a);
  ValueId map(Fn fn, ValueId a, ValueId b);
  ValueId mapNumber(Fn fn, ValueId a, double b);
  ValueId cast(Scalar scalar, ValueId a);
  ValueId reduce(Fn fn, int axis, ValueId a);
  ValueId reshape(const Shape& shape, ValueId a);
  ValueId table(Fn fn, ValueId a, ValueId b);
  ValueId along(Op op, int axis, std::vector<ValueId> operands, std::vector<int64_t> numbers = {});

  /// A float scaled by a power of two to within `bound`; anything else as it is.
  ValueId fit(ValueId a, double bound);
  /// `a` repeated along a new last axis.
  ValueId spread(ValueId a, int64_t length);

 private:
  double boundFor(const Value& value) const;

  std::string prefix_;
  Program program_;
  std::vector<double> bounds_;
};

}  // namespace xir::property
