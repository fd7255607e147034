#include "cluster.h"

#include <algorithm>

#include "xir/fuse/fuse.h"

namespace xir {
namespace {

/// Drivers take seconds over a kernel of this many operations, and more than twice as long over twice as
/// many.
constexpr int64_t kLargestKernel = 8000;
constexpr int kUnconstrained = -2;

int countIfLarge(const Stage& stage) { return stage.bytes() > kLargestInArena ? 1 : 0; }

}  // namespace

const Member* Cluster::memberOf(const Stage* stage) const {
  const auto known = positions_.find(stage);
  return known == positions_.end() ? nullptr : &group_.members[known->second];
}

void Cluster::constrain(const Stage& stage, const Member& member, Index offset,
                        std::vector<int>& axes) const {
  const std::vector<Index> coordinates = unflatten(offset, member.stage->axes);
  for (size_t row = 0; row < axes.size(); ++row) {
    const Variable* v = coordinates[member.rowAxes[row]].asVariable();
    const bool follows = v && v->kind == Variable::Kind::Axis && size_t(v->id) < stage.axes.size() &&
                         v->extent == group_.rows[row];
    axes[row] = follows && (axes[row] == kUnconstrained || axes[row] == v->id) ? v->id : -1;
  }
}

std::vector<int> Cluster::align(const Stage& stage) const {
  std::vector<int> axes(group_.rows.size(), kUnconstrained);
  for (Expr read : stage.reads) {
    if (const Member* member = memberOf(read->stage)) constrain(stage, *member, read->index, axes);
  }
  if (const Member* member = memberOf(stage.kind == Stage::Kind::Update ? stage.loop : stage.source)) {
    constrain(stage, *member, flatten(exprs_->axes(stage.axes), stage.axes), axes);
  }
  // A stage that reads no member may follow the rows with any axes of the same extents.
  Uses taken;
  for (size_t row = 0; row < axes.size(); ++row) {
    for (size_t axis = 0; axis < stage.axes.size() && axes[row] == kUnconstrained; ++axis) {
      if (!taken[axis] && stage.axes[axis] == group_.rows[row]) axes[row] = int(axis);
    }
    if (axes[row] < 0 || taken[axes[row]]) {
      axes[row] = -1;
    } else {
      taken.set(axes[row]);
    }
  }
  return axes;
}

int64_t Cluster::sizeOf(const Member& member) const {
  return (*usage_)[member.stage->id].nodes * std::min(member.innerSize(), member.isSmall() ? kSmallArray : 4);
}

void Cluster::dropRow(size_t row) {
  group_.rows.erase(group_.rows.begin() + ptrdiff_t(row));
  size_ = 0;
  for (Member& member : group_.members) {
    member.rowAxes.erase(member.rowAxes.begin() + ptrdiff_t(row));
    size_ += sizeOf(member);
  }
}

void Cluster::add(const Stage& stage) {
  if (group_.members.empty()) group_.rows = stage.axes;
  std::vector<int> axes = align(stage);
  for (size_t row = axes.size(); row-- > 0;) {
    if (axes[row] < 0) dropRow(row);
  }
  std::erase(axes, -1);
  const auto hasBuffer = [&](const Stage& of) { return !fitsArena(of) || (*usage_)[of.id].whole; };
  stage.forEachProducer([&](const Stage* producer) {
    const auto position = positions_.find(producer);
    if (position == positions_.end()) {
      if (hasBuffer(*producer) && inputs_.insert(producer).second) large_ += countIfLarge(*producer);
    } else if (--readersOutside_[position->second] == 0) {
      group_.members[position->second].stored = false;
      outputs_ -= hasBuffer(*producer) ? 1 : 0;
      large_ -= countIfLarge(*producer);
    }
  });
  const int readers = (*usage_)[stage.id].readers;
  positions_[&stage] = group_.members.size();
  readersOutside_.push_back(readers);
  size_ += sizeOf(group_.members.emplace_back(Member{&stage, std::move(axes), readers > 0}));
  outputs_ += readers > 0 && hasBuffer(stage) ? 1 : 0;
  large_ += readers > 0 ? countIfLarge(stage) : 0;
  contracts_ |= stage.isReduction() && reuseOf(*exprs_, stage, stage.body).isContraction();
}

bool Cluster::absorbs(const Stage& stage) const {
  const Member joined{&stage, align(stage)};
  if (contracts_ || stage.isReduction() || std::ranges::count(joined.rowAxes, -1) > 0 || !joined.isSmall())
    return false;
  const auto readsSmall = [&](Expr read) {
    return !memberOf(read->stage) || memberOf(read->stage)->isSmall();
  };
  int64_t large = large_ + countIfLarge(stage);
  for (Expr read : stage.reads) large += memberOf(read->stage) ? 0 : countIfLarge(*read->stage);
  return std::ranges::all_of(stage.reads, readsSmall) && large <= mostLarge_ &&
         size_ + sizeOf(joined) <= kLargestKernel &&
         inputs_.size() + outputs_ + stage.reads.size() < kMostBuffers;
}

bool Cluster::isFull() const {
  return size_ > kLargestKernel * 7 / 8 || inputs_.size() + outputs_ > kMostBuffers * 7 / 8;
}

/// A loop that may be endless stops only for a check that has run. Rows may run in turn, and that is the
/// program's own order only if they are items of an `each` that holds both the check and the loop.
bool Cluster::outrunsCheck() const {
  for (const Member& member : group_.members) {
    const Stage& update = *member.stage;
    if (update.kind != Stage::Kind::Update || update.key.empty() || !memberOf(update.loop)) continue;
    for (const Member& before : std::span(group_.members).first(positions_.at(update.loop))) {
      if (before.stage->kind != Stage::Kind::Check) continue;
      const std::vector<Expr>& key = before.stage->key;
      Uses shared;
      for (size_t i = 0; i < update.key.size() && key[i] == update.key[i]; i += 2) shared |= key[i + 1]->uses;
      if (meets(before.rowBits(), ~shared)) return true;
    }
  }
  return false;
}

std::string_view Cluster::obstacle() const {
  if (size_ > kLargestKernel) return "the kernel would be too large for a driver to build quickly";
  if (inputs_.size() + outputs_ > kMostBuffers || large_ > mostLarge_)
    return "the kernel would have too many arguments";
  if (outrunsCheck()) return "a loop that may be endless must wait for the checks before it";
  return {};
}

}  // namespace xir
