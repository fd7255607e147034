// A group while it grows: finds the rows that a new stage can share, and keeps the counts that bound a
// kernel.
#pragma once

#include <unordered_set>

#include "xir/fuse/group.h"

namespace xir {

/// OpenCL promises 1024 bytes of arguments. The arenas, the status buffer and loop counters need some of
/// them.
inline constexpr size_t kMostBuffers = 80;

/// What fusion knows of each stage, by its number.
struct Usage {
  int readers = 0;  ///< Reads of it, and one more if it is an output.
  int nodes = 0;    ///< In its expressions.
  /// The host or a hand-written kernel may handle it, and it then has a buffer to itself.
  bool whole = false;
};

class Cluster {
 public:
  Cluster(ExprPool& exprs, const std::vector<Usage>& usage, const Device& device)
      : exprs_(&exprs), usage_(&usage), mostLarge_(device.buffers - 2) {}

  /// For each row axis, the axis of `stage` that can follow it, or -1.
  std::vector<int> align(const Stage& stage) const;
  /// Gives up the row axes that `stage` cannot follow.
  void add(const Stage& stage);
  /// Makes an axis an inner one of every member.
  void dropRow(size_t row);
  /// Whether `stage` would join as a few more scalar instructions, changing nothing else about the kernel.
  bool absorbs(const Stage& stage) const;
  /// Whether it is so near a limit that it should take no more.
  bool isFull() const;
  /// Why it cannot be one kernel, whatever its layout; or nothing.
  std::string_view obstacle() const;

  const Group& group() const { return group_; }
  Group& group() { return group_; }
  const Member* memberOf(const Stage* stage) const;

 private:
  void constrain(const Stage& stage, const Member& member, Index offset, std::vector<int>& axes) const;
  bool outrunsCheck() const;
  int64_t sizeOf(const Member& member) const;

  ExprPool* exprs_;
  const std::vector<Usage>* usage_;
  Group group_;
  std::unordered_map<const Stage*, size_t> positions_;
  std::vector<int> readersOutside_;
  std::unordered_set<const Stage*> inputs_;
  int outputs_ = 0;
  /// The inputs and outputs that are too large to be gathered into one buffer, and how many of them fit
  /// beside that and the status.
  int64_t large_ = 0, mostLarge_;
  int64_t size_ = 0;
  bool contracts_ = false;
};

}  // namespace xir
