// A Semantics for the Walker that carries a Doubt beside every item of the reference run. It assumes that the
// device's run succeeded, so a check that fails only by a near tie is let pass.
#pragma once

#include <optional>

#include "doubt.h"
#include "walker.h"

namespace xir::interp {

struct Tracked {
  Array items;
  std::optional<Array> doubts;  ///< Packed, in the items' shape. Absent when every item is exact.

  Doubt doubtAt(int64_t index) const {
    return doubts ? Doubt::unpack(doubts->items<int64_t>()[index]) : Doubt{};
  }
};

class Tracker {
 public:
  using Datum = Tracked;
  using Inputs = std::span<const Tracked* const>;

  Tracker(Plain reference, bool floatsNarrowed) : reference_(reference), floatsNarrowed_(floatsNarrowed) {}

  Tracked input(const Value& value, const Array& items) const;
  Tracked apply(const Program& program, const Value& value, Inputs operands);
  Tracked zeros(const Type& type) const { return {reference_.zeros(type)}; }
  static Tracked itemsOf(const Tracked& vector, int64_t first, const Shape& shape);
  static void setItems(Tracked& vector, int64_t first, const Tracked& items);
  bool exactProducts() const { return reference_.exactProducts(); }
  static int64_t stepsOf(int64_t count) { return count; }

  template <class Compute>
  Tracked steer(const Tracked& control, const Program& /*program*/, const Value& value, Compute compute) {
    if (control.doubtAt(0).radius == 0) return compute(singleInteger(control.items));
    courseInDoubt_ = true;
    try {
      return wholeUnknown(compute(singleInteger(control.items)).items);
    } catch (const Error&) {
      return wholeUnknown(reference_.zeros(value.type));
    }
  }

  /// Whether a check, a predicate or a count has so far looked at an item in doubt.
  bool courseInDoubt() const { return courseInDoubt_; }

 private:
  static Tracked wholeUnknown(const Array& items);
  Scalar deviceScalar(const Value& value) const;

  Plain reference_;
  bool floatsNarrowed_;
  bool courseInDoubt_ = false;
  DoubtRules rules_;
};

}  // namespace xir::interp
