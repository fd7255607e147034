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
  size_t step;
  size_t members, reads;
  int64_t localBytes;
};

}  // namespace

void placeSideBySide(ExprPool& exprs, std::vector<Step>& steps, const Device& device,
                     const Schedule& schedule) {
  std::vector<Step> placed;
  std::vector<Launch> small;
  const size_t mostReads = std::min(kMostReads, size_t(device.buffers - 1));
  std::unordered_map<const Stage*, size_t> madeBy;
  for (Step& step : steps) {
    size_t home = placed.size();
    if (!step.groups.empty()) {
      const Group& group = step.groups[0];
      Launch own{home, group.members.size(), 0, 0};
      size_t earliest = 0;
      for (const Member& member : group.members) {
        own.reads += member.stage->reads.size() + (member.stored ? 1 : 0);
        member.forEachProducer([&](const Stage* producer) {
          if (const auto maker = madeBy.find(producer); maker != madeBy.end())
            earliest = std::max(earliest, maker->second + 1);
        });
      }
      const bool fits = own.members <= kMostMembers && group.strategy != Strategy::Matrix && !device.simd;
      const Estimate alone =
          fits ? estimate(exprs, group, device, schedule) : Estimate{.microseconds = HUGE_VAL};
      if (alone.microseconds <= kSmallLaunches * device.launchMicroseconds &&
          alone.lanes <= device.workGroup && alone.widens) {
        own.localBytes = alone.localBytes;
        const auto host = std::find_if(std::ranges::lower_bound(small, earliest, {}, &Launch::step),
                                       small.end(), [&](const Launch& other) {
                                         return placed[other.step].groups.size() < kMostSides &&
                                                other.members + own.members <= kMostMembers &&
                                                other.reads + own.reads <= mostReads &&
                                                other.localBytes + own.localBytes <= localBudget(device);
                                       });
        if (host == small.end()) {
          small.push_back(own);
        } else {
          *host = {host->step, host->members + own.members, host->reads + own.reads,
                   host->localBytes + own.localBytes};
          home = host->step;
        }
      }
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
