// Small kernels that do not depend on each other share a launch, each on its own range of work-groups. They
// need have nothing else in common: not shapes, nor rows, nor strategies.
#include <algorithm>
#include <cmath>

#include "xir/fuse/cost.h"
#include "xir/fuse/fuse.h"

namespace xir {
namespace {

/// A kernel is small while it takes no more launches' time than this. A larger one has its own needs of
/// registers and local memory, which the others would have to share.
constexpr double kSmallLaunches = 5;
constexpr size_t kMostSides = 8, kMostMembers = 64, kMostReads = 64;

struct Launch {
  size_t step = 0;
  size_t members = 0, reads = 0;
  int64_t localBytes = 0;

  Launch joinedBy(const Launch& other) const {
    return {step, members + other.members, reads + other.reads, localBytes + other.localBytes};
  }
  bool fits(const Device& device) const {
    return members <= kMostMembers && reads <= std::min(kMostReads, size_t(device.buffers - 1)) &&
           localBytes <= localBudget(device);
  }
};

/// What `step` would take of a launch, if it is small enough to share one.
std::optional<Launch> shareOf(ExprPool& exprs, const Step& step, const Device& device,
                              const Schedule& schedule) {
  if (step.groups.empty() || device.simd) return std::nullopt;
  const Group& group = step.groups[0];
  if (group.members.size() > kMostMembers || group.strategy == Strategy::Matrix) return std::nullopt;
  // Once a kernel has a barrier, PoCL may run all its lanes through a loop in step, though some leave it
  // early.
  const auto loops = [](const Member& member) { return member.stage->kind == Stage::Kind::State; };
  if (!device.ptx && !device.wgsl && std::ranges::any_of(group.members, loops)) return std::nullopt;
  const Estimate alone = estimate(exprs, group, device, schedule);
  if (alone.microseconds > kSmallLaunches * device.launchMicroseconds || alone.lanes > device.workGroup ||
      !alone.widens)
    return std::nullopt;
  Launch launch{.members = group.members.size(), .localBytes = alone.localBytes};
  for (const Member& member : group.members)
    launch.reads += member.stage->reads.size() + (member.stored ? 1 : 0);
  return launch;
}

/// The first step that comes after all the producers of `group`.
size_t earliestFor(const Group& group, const std::unordered_map<const Stage*, size_t>& madeBy) {
  size_t earliest = 0;
  for (const Member& member : group.members) {
    member.forEachProducer([&](const Stage* producer) {
      if (const auto maker = madeBy.find(producer); maker != madeBy.end())
        earliest = std::max(earliest, maker->second + 1);
    });
  }
  return earliest;
}

}  // namespace

void placeSideBySide(ExprPool& exprs, std::vector<Step>& steps, const Device& device,
                     const Schedule& schedule) {
  std::vector<Step> placed;
  std::vector<Launch> small;
  std::unordered_map<const Stage*, size_t> madeBy;
  for (Step& step : steps) {
    size_t home = placed.size();
    if (const std::optional<Launch> own = shareOf(exprs, step, device, schedule)) {
      const auto first =
          std::ranges::lower_bound(small, earliestFor(step.groups[0], madeBy), {}, &Launch::step);
      auto host = std::find_if(first, small.end(), [&](const Launch& other) {
        return placed[other.step].groups.size() < kMostSides && other.joinedBy(*own).fits(device);
      });
      if (host == small.end()) host = small.insert(host, {.step = home});
      *host = host->joinedBy(*own);
      home = host->step;
    }
    for (const Member& member : step.members()) madeBy[member.stage] = home;
    madeBy[step.result] = home;
    if (home == placed.size()) {
      placed.push_back(std::move(step));
    } else {
      placed[home].groups.push_back(std::move(step.groups[0]));
    }
  }
  steps = std::move(placed);
}

}  // namespace xir
