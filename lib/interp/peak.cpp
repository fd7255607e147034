#include "peak.h"

#include <memory>

#include "xirrt/host_memory.h"

namespace xir::interp {
namespace {

/// A Semantics that errs only on the low side. It leaves out what an operation needs while it works.
class Sizes {
 public:
  /// Its bytes count as live until its last copy goes. Null stands for storage that the run need not make.
  using Datum = std::shared_ptr<void>;

  /// Unsigned, since the peak has passed any limit before the sum can wrap.
  struct Tally {
    uint64_t live = 0, peak = 0;
  };

  Sizes(const Plain& plain, Tally& tally) : plain_(plain), tally_(tally) {}

  Datum input(const Value& value, const Array& /*items*/) const {
    return plain_.widths(value.type.scalar) == value.type.scalar ? nullptr : zeros(value.type);
  }
  Datum apply(const Program& program, const Value& value, std::span<const Datum* const> operands) const {
    if (allocates(program, value)) return zeros(value.type);
    return operands.empty() ? nullptr : *operands[0];
  }
  Datum zeros(const Type& type) const {
    const uint64_t bytes = type.count() * bytesOf(plain_.widths(type.scalar));
    tally_.peak = std::max(tally_.peak, tally_.live += bytes);
    return {&tally_, [bytes](Tally* tally) { tally->live -= bytes; }};
  }
  static Datum itemsOf(const Datum& /*vector*/, int64_t /*first*/, const Shape& /*shape*/) { return nullptr; }
  static void setItems(Datum& /*vector*/, int64_t /*first*/, const Datum& /*items*/) {}
  bool exactProducts() const { return plain_.exactProducts(); }
  /// The second step is the first with a state of the run's own making, and the rest are like it.
  static int64_t stepsOf(int64_t count) { return std::min<int64_t>(count, 2); }

  /// Either way may be taken, so only what both make is counted.
  template <class Compute>
  Datum steer(const Datum& /*control*/, const Program& program, const Value& value, Compute) const {
    return allocates(program, value) ? zeros(value.type) : nullptr;
  }

 private:
  /// Whether the value is sure to have storage of its own, as `evaluate` gives it.
  bool allocates(const Program& program, const Value& value) const {
    const auto differsFrom = [&](const Type& source) {
      return source.count() != value.type.count() ||
             plain_.widths(source.scalar) != plain_.widths(value.type.scalar);
    };
    switch (value.op) {
      case Op::Const:
        return differsFrom(value.items.type()) || plain_.widths(value.type.scalar) != value.type.scalar;
      case Op::Ravel:
      case Op::Reshape:
      case Op::Cast:
      case Op::Guard: return differsFrom(program.values[value.operands[0]].type);
      case Op::Region: return value.mode == RegionMode::Each;
      default: return value.op != Op::Kernel && value.op != Op::Result;
    }
  }

  Plain plain_;
  Tally& tally_;
};

}  // namespace

int64_t peakBytes(const Program& program, const Plain& plain) {
  Sizes::Tally tally;
  Walker(Sizes(plain, tally)).run(program, std::vector<Array>(program.inputs.size()));
  return static_cast<int64_t>(std::min<uint64_t>(tally.peak, INT64_MAX));
}

void requireRoom(const Program& program, const Plain& plain) {
  const int64_t needed = peakBytes(program, plain);
  if (needed < xirrt::kUncheckedBytes) return;
  if (const int64_t available = xirrt::freeHostBytes(); needed > available)
    throw xirrt::OutOfMemory(
        xirrt::describeShortage("the interpreter", needed, "the host's free memory is", available));
}

}  // namespace xir::interp
