#include "profile.h"

#include <algorithm>

#include "xir/fuse/cost.h"

namespace xir {
namespace {

void noteAccess(Profile& profile, const Member& member, Index offset, double bytes, bool store) {
  const Stage& stage = *member.stage;
  const Uses large = member.isSmall() ? Uses() : member.innerBits();
  profile.flatRows &= isFlatAlong(stage, offset, member.rowBits());
  const auto near = [](int64_t stride) { return stride == 1 || stride == 2; };
  if (near(strideAlong(stage, offset, large)) || near(strideAlong(stage, offset, stage.reducedBits()))) {
    profile.bytesAlongTeam += bytes;
    return;
  }
  for (size_t row = 0; row < member.rowAxes.size(); ++row) {
    const int64_t stride = std::abs(strideAlong(stage, offset, axisBit(member.rowAxes[row])));
    if (stride == 1) (store ? profile.storesAlongRow : profile.loadsAlongRow)[row] += bytes;
  }
}

void noteSweep(Profile& profile, const Member& member, int cost) {
  const Stage& stage = *member.stage;
  const int64_t inner = member.isSmall() ? 1 : member.innerSize();
  const int64_t terms = extentOf(stage, stage.reducedBits() & ~axesWrittenOut(member));
  if (inner == 1 && terms == 1) return;
  profile.costliest = std::max(profile.costliest, cost);
  profile.sweeps += stage.isReduction() || member.stored ? 1 : 0;
  profile.orderedSweeps += isFixed(stage.order) ? 1 : 0;
  profile.oneAxis &= inner == 1 || terms == 1;
  profile.widest = std::max(profile.widest, saturatingMul(inner, terms));
  const int64_t along = inner > 1 && (terms == 1 || innerIsContiguous(member)) ? inner : terms;
  // Eight lanes of four items cover a cache line. A term that is much work needs no such care.
  const int64_t fewest = cost > 64 ? 1 : std::min<int64_t>(8, along / 4);
  const int64_t natural =
      inner > 1 && terms > 1 && along == inner ? along / 4 : std::max(fewest, along / kItemsPerLane);
  profile.naturalTeam = std::max(profile.naturalTeam, powerOfTwoAbove(natural));
}

void noteReads(Profile& profile, const Anatomy& anatomy, const Member& member, bool inLoop) {
  const Stage& stage = *member.stage;
  for (Expr read : stage.reads) {
    if (anatomy.memberOf(read->stage)) continue;
    const double items = std::min(double(read->stage->size()), double(extentOf(stage, read->uses)));
    profile.bytes += isIndirect(read->index) ? 0 : items * bytesOf(read->type);
    // What a sweep loads once for each row weighs little beside what it loads for each term.
    const bool sweeps = stage.isReduction() || !member.isSmall();
    const bool swept = meets(read->uses, stage.reducedBits() | member.innerBits());
    noteAccess(profile, member, read->index,
               (sweeps && swept ? std::max(items, stage.points() / 32) : items) * bytesOf(read->type), false);
    if (items * 2 >= stage.points() &&
        (stage.kind != Stage::Kind::Check || anatomy.group().members.size() == 1))
      profile.itemBytes = std::max(profile.itemBytes, bytesOf(read->type));
    const bool streams = meets(read->uses, stage.reducedBits()) || (inLoop && innermostLoop(read->uses) >= 0);
    profile.streamsRows |= sweeps && swept && meets(read->uses, member.rowBits());
    if (streams) profile.sharedAlong |= member.asRows(~read->uses);
  }
}

}  // namespace

bool isFlatAlong(const Stage& stage, Index offset, Uses axes) {
  int64_t step = strideAlong(stage, offset, axes);
  for (size_t axis = stage.axes.size() + stage.reduced.size(); axis-- > 0;) {
    if (!axes[axis]) continue;
    if (strideAlong(stage, offset, axisBit(int(axis))) != step) return false;
    step = saturatingMul(step, stage.extent(axis));
  }
  return true;
}

bool innerIsContiguous(const Member& member) {
  const Stage& stage = *member.stage;
  double inner = 0, reduced = 0;
  for (Expr read : stage.reads) {
    const double items = std::min(double(read->stage->size()), double(extentOf(stage, read->uses)));
    inner += strideAlong(stage, read->index, member.innerBits()) == 1 ? items : 0;
    reduced +=
        strideAlong(stage, read->index, stage.reducedBits()) == 1 && meets(read->uses, member.innerBits())
            ? items
            : 0;
  }
  return inner >= reduced;
}

Profile profileOf(ExprPool& exprs, const Anatomy& anatomy) {
  const Group& group = anatomy.group();
  Profile profile{std::vector<double>(group.rows.size()), std::vector<double>(group.rows.size())};
  std::vector<double> trips = {1};
  for (const Member& member : group.members) {
    const Stage& stage = *member.stage;
    const int64_t small = member.isSmall() ? member.innerSize() : 1;
    const int cost = stage.cost + int(stage.reads.size());
    if (stage.kind == Stage::Kind::State) trips.push_back(trips.back() * expectedTrips(stage));
    if (stage.kind == Stage::Kind::Result) trips.pop_back();
    profile.operations += stage.isReduction()
                              ? (stage.cost + 1) * extentOf(stage, axesWrittenOut(member)) + small
                              : cost * small;
    profile.work += trips.back() * (cost + 1) * stage.points() / double(group.rowCount());
    if (isFloat(stage.type) || stage.isReduction())
      profile.itemBytes = std::max(profile.itemBytes, bytesOf(stage.type));
    if (stage.isReduction()) profile.largestSmall = std::max(profile.largestSmall, small);
    if (small > 1) profile.smallItems += small;
    if (isFixed(stage.order)) profile.orderedTypes.insert(stage.type);
    profile.chains = std::max(profile.chains, chainsOf(stage.order));
    profile.loops |= stage.kind == Stage::Kind::State;
    profile.countsByRow |= stage.count && axesOf(stage.count->uses).any();
    noteSweep(profile, member, cost);
    if (member.stored) {
      noteAccess(profile, member, flatten(exprs.axes(stage.axes), stage.axes), double(stage.bytes()), true);
      profile.bytes += double(stage.bytes());
    }
    noteReads(profile, anatomy, member, trips.size() > 1);
  }
  return profile;
}

}  // namespace xir
