// Combines one value from each lane of a team, and gives the total to them all, with the same bits in each.
#pragma once

#include <map>

#include "xir/kernel/builder.h"
#include "xir/schedule/schedule.h"

namespace xir {

/// The lanes whose numbers differ only in one digit, which takes `count` values and is worth `stride`.
struct Team {
  int64_t count = 1, stride = 1;
};

struct Partial {
  Instr* value = nullptr;
  Operator reducer = Operator::Add;
};

class TeamReducer {
 public:
  TeamReducer(KernelBuilder& builder, const Device& device, bool frugal)
      : builder_(builder), device_(device), frugal_(frugal) {}

  /// Every lane of the work-group must take part.
  void reduce(std::span<Partial> partials, Team team);
  Instr* reduce(Instr* value, Operator reducer, Team team);

  /// As a tree. Their number is a power of two.
  Instr* combine(std::vector<Instr*> values, Operator reducer);
  /// Combines what it can without local memory, and gives the lanes that then agree.
  int64_t reduceInWarps(std::span<Partial> partials, Team team);
  /// Local memory for a caller that finishes such a reduction itself, and ends with a barrier.
  Memory* partsFor(Scalar type, int64_t items) { return grown(parts_[type], type, items); }

  /// `value` as it is `distance` lanes further round this lane's warp.
  Instr* fromNeighbour(Instr* value, int64_t distance);

  /// Local memory that the whole kernel shares. Whoever writes to it must first pass a barrier.
  Memory* scratchFor(Scalar type, int64_t items) { return grown(scratch_[type], type, items); }
  Memory* grown(Memory*& memory, Scalar type, int64_t items);

 private:
  /// `agreed` lanes already hold the same value, and `team` is the next digit above theirs.
  void reduceThroughMemory(std::span<Partial> partials, Team agreed, int64_t count);

  KernelBuilder& builder_;
  const Device& device_;
  bool frugal_;
  std::map<Scalar, Memory*> scratch_, parts_;
};

}  // namespace xir
