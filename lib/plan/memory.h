// Packs lifetimes into buffers. Small arrays share an arena for each type; a large one takes a buffer that an
// array before it has finished with. Inputs are never written, so a failed run can be repeated.
#pragma once

#include <map>

#include "xir/plan/plan.h"

namespace xir {

/// The argument whose items a hand-written kernel's result begins with, or null.
const Stage* updatedBy(const Stage& result);

class MemoryPlan {
 public:
  explicit MemoryPlan(const PlanRequest& request);

  Place placeOf(const Stage* stage) const;
  int bufferOf(const Stage* stage) const { return homes_.at(stage).buffer; }
  const xirrt::Carry& carryOf(const Stage* result) const { return carries_.at(result); }
  std::vector<xirrt::Buffer>& buffers() { return buffers_; }

 private:
  struct Home {
    int buffer = 0;
    int64_t offset = 0;
    bool inArena = false;
  };
  struct Arena {
    int buffer = -1;
    std::string contents;                  ///< Of constants.
    std::multimap<int64_t, int64_t> free;  ///< Offsets, by their lengths.
  };

  void findLifetimes(const std::vector<Step>& steps, std::vector<const Step*>& path);
  void placeGiven(const Stage& stage);
  void allocate(const std::vector<Step>& steps);
  void allocateLoop(const Step& step);
  void allocateCall(const Step& step);
  void allocate(const Stage& stage);
  void release(const Stage& stage);
  int takeBuffer(int64_t bytes);
  int addBuffer(xirrt::Buffer buffer);
  bool goesInArena(const Stage& stage) const { return fitsArena(stage) && !whole_.contains(&stage); }

  const PlanRequest& request_;
  std::vector<xirrt::Buffer> buffers_;
  std::unordered_map<const Stage*, Home> homes_;
  std::unordered_map<const Stage*, xirrt::Carry> carries_;
  /// Stages that the host or a hand-written kernel handles, and so need a buffer to themselves.
  std::unordered_set<const Stage*> whole_;
  /// For each stage, how many host loops are around its definition, and the step there after which it is
  /// dead.
  std::unordered_map<const Stage*, std::pair<size_t, const Step*>> lifetimes_;
  std::unordered_map<const Step*, std::vector<const Stage*>> deaths_;
  std::map<Scalar, Arena> scratch_, constants_;
  std::multimap<int64_t, int> freeBuffers_;
};

}  // namespace xir
