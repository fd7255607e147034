// Layouts follow memory: neighbouring lanes take neighbouring addresses, and a lane takes as many items as
// keep enough loads in flight and let it reuse its operands, within its registers and a bound on code size.
#include <algorithm>
#include <numeric>

#include "profile.h"
#include "xir/fuse/cost.h"

namespace xir {
namespace {

/// Operations that make a CPU's work-group worth scheduling.
constexpr double kWorkPerGroup = 262144;
/// With no more operations for each byte, a CPU waits for memory.
constexpr double kStreamingWork = 1;
/// About what the caches of all its cores can hold together.
constexpr double kCachedBytes = 96 << 20;
/// Less than this is streamed too soon to repay choosing a core for it.
constexpr double kLeastClaimedBytes = 1 << 20;

/// Memory serves a CPU's loads from far apart at its full rate only in runs of so many vectors.
constexpr int64_t kStridedRun = 4;

/// A term of more operations needs many registers of its own, and few rows already cover its loads.
constexpr int64_t kHeavyTerm = 256;

/// Relays take no more local memory than this, so that several work-groups share a unit and add in turns.
constexpr int64_t kRelayBytes = 20 << 10;
/// A CPU does the items of a shorter line one by one.
constexpr int64_t kNarrowestVector = 4;
/// With no more operations on an item, a CPU's time goes on moving it.
constexpr int64_t kLightWork = 48;

class Chooser {
 public:
  Chooser(ExprPool& exprs, const Anatomy& anatomy, const Device& device, const Schedule& schedule)
      : exprs_(exprs),
        anatomy_(anatomy),
        group_(anatomy.group()),
        device_(device),
        tile_(schedule.tile),
        choice_(schedule.choiceFor(group_.principal().origin.name)),
        profile_(profileOf(exprs, anatomy)) {}

  Layout run() {
    layout_.simd = device_.simd;
    layout_.vector = device_.simd
                         ? 1
                         : std::max<int64_t>(
                               1, choice_.vector ? choice_.vector : device_.accessBytes / profile_.itemBytes);
    layout_.assign(group_, axisBits(0, group_.rows.size()));
    if (anatomy_.strategy() == Strategy::Matrix) {
      layOutMatrix(layout_, anatomy_, device_, choice_);
    } else if (anatomy_.strategy() == Strategy::Staged) {
      // More lanes than this would leave each too few registers for its tile.
      const int64_t lanes =
          std::min<int64_t>({tile_ ? tile_ * tile_ : workGroup(), device_.maxWorkGroup, 256});
      layOutStaged(layout_, exprs_, anatomy_, profile_, device_, lanes, choice_);
    } else if (device_.simd) {
      anatomy_.soleContraction() ? layOutSimdContraction(layout_, anatomy_, profile_, device_, choice_)
                                 : chooseSimd();
      chooseSerial();
    } else {
      profile_.widest > 1 ? chooseTeams() : chooseMap();
      layout_.resident = choice_.resident;
    }
    // With a unit to itself, a work-group has only its own loads to hide each other's latency.
    const bool alone = !device_.simd && layout_.tiles() <= device_.units && layout_.lanes() <= 256;
    const int64_t most = (alone ? 6 : 1) * (device_.simd ? vectorsInSweep() : kResidentItems);
    const int64_t affordable = (alone ? 48 : 1) * kUnrolledSize / (profile_.operations * layout_.slots());
    layout_.sweepItems = std::clamp<int64_t>(
        std::min(affordable, 4 * most / layout_.slots() / profile_.largestSmall), 1, most);
    if (ordered()) layout_.relayBytes = relayBytes();
    // Devices count work-groups in 31 bits, and some count work-items in 32.
    layout_.serial = std::max(layout_.serial, ceilDiv(layout_.tiles(), INT32_MAX / layout_.lanes()));
    return layout_;
  }

 private:
  int64_t workGroup() const {
    return std::min(choice_.workGroup ? choice_.workGroup : device_.workGroup, device_.maxWorkGroup);
  }
  int64_t fullDevice() const { return device_.units * device_.lanesPerUnit; }
  /// A CPU overlaps the trips of a loop by itself, whereas compilers interleave the terms that are written
  /// out until they spill. That is worth it only for a short row that is swept again and again, and to keep
  /// many loads in flight where they come from different rows or leave little else to do.
  int64_t vectorsInSweep() const {
    constexpr int64_t kMany = 8, kCostlyTerm = 12, kBareTerm = 2;
    const bool shortRow = layout_.team > 1 && profile_.sweeps > 1 && profile_.widest <= kMany * layout_.team;
    if (shortRow || anatomy_.soleContraction() || ordered()) return kMany;
    const bool gathers = layout_.team > 1 && profile_.bytesAlongTeam == 0;
    if (profile_.costliest > kCostlyTerm || gathers) return 1;
    if (layout_.narrowing > 1 && layout_.slots() == 1) return kMany / 2;
    const bool waits = layout_.team == 1 ? profile_.sharedAlong.none()
                                         : profile_.costliest <= kBareTerm || !profile_.oneAxis;
    return waits && layout_.slots() == 1 ? kMany : 2;
  }
  bool ordered() const { return !profile_.orderedTypes.empty(); }
  /// Every sweep is a sum in a fixed order whose operands all rows share, so a team would gain nothing.
  bool sumsInOrderFromCache() const {
    return ordered() && profile_.oneAxis && !profile_.streamsRows &&
           profile_.sweeps == profile_.orderedSweeps;
  }
  int64_t relayBytes() const {
    const int64_t free = localBudget(device_) - anatomy_.localBytesPerRow() * layout_.fast.tile();
    // A row that stays in registers passes all at once.
    const int64_t row = profile_.sweeps > 1 ? layout_.lanes() * (kResidentItems + 2) * profile_.itemBytes : 0;
    return std::min(free / std::ssize(profile_.orderedTypes), std::max(kRelayBytes, row));
  }
  static size_t heaviest(const std::vector<double>& bytes) {
    return bytes.rend() - std::max_element(bytes.rbegin(), bytes.rend()) - 1;
  }
  bool contiguousAcrossRows() const {
    return !group_.rows.empty() &&
           profile_.loadsAlongRow.back() + profile_.storesAlongRow.back() > profile_.bytesAlongTeam;
  }
  int64_t rowsThatFit() const {
    return powerOfTwoBelow(localBudget(device_) / std::max<int64_t>(1, anatomy_.localBytesPerRow()));
  }

  /// Rows for each lane, up to `wanted`, while the device stays full and the code small.
  int64_t rowsPerLane(int64_t wanted, int64_t lanesPerRow) const {
    if (choice_.rowsPerLane) return choice_.rowsPerLane;
    const int64_t parallel = saturatingMul(group_.rowCount(), lanesPerRow) / fullDevice();
    return powerOfTwoBelow(std::min({wanted, parallel, kUnrolledSize / profile_.operations,
                                     device_.accumulators / profile_.largestSmall / profile_.chains}));
  }

  /// If a map loads along one row axis and stores along another, makes those the slow and the fast one.
  bool assignTransposed(int64_t leastLoaded) {
    if (group_.rows.empty() || profile_.widest > 1 || profile_.loops) return false;
    const size_t stores = heaviest(profile_.storesAlongRow), loads = heaviest(profile_.loadsAlongRow);
    if (stores == loads || profile_.loadsAlongRow[loads] * 4 < profile_.storesAlongRow[stores] ||
        group_.rows[stores] < 16 || group_.rows[loads] < leastLoaded ||
        profile_.operations * 16 > kUnrolledSize)
      return false;
    layout_.assign(group_, axisBit(int(stores)), axisBit(int(loads)));
    return true;
  }

  void chooseMap() {
    if (group_.rows.empty()) return;
    if (workGroup() >= 8 && assignTransposed(2)) {
      // Each lane turns a square in its registers, so that loads and stores both fill whole sectors.
      layout_.fast.vector = layout_.slow.vector = layout_.vector;
      // Rows that are not aligned allow no wide stores, so there the lanes themselves must be neighbours.
      const bool aligned = layout_.fast.extent % layout_.vector == 0;
      if (!aligned) layout_.fast.vector = 1;
      layout_.fast.lanes =
          std::min(workGroup(),
                   std::max<int64_t>(aligned ? 8 : 32, workGroup() / powerOfTwoAbove(layout_.slow.blocks())));
      layout_.slow.lanes = workGroup() / layout_.fast.lanes;
      return;
    }
    // Rows that share a lane make their trips together, which pays only if they share loads too.
    const int64_t items = rowsPerLane(!profile_.loops ? 4 : profile_.sharedAlong.any() ? 8 : 1, 1);
    layout_.fast.vector = vectorFor(layout_.fast.extent, std::gcd(items, layout_.vector));
    layout_.fast.unroll = items / layout_.fast.vector;
    layout_.fast.lanes = std::min(workGroup(), powerOfTwoAbove(layout_.fast.blocks()));
    while (!choice_.workGroup && layout_.fast.lanes > device_.lanes && layout_.tiles() < device_.units)
      layout_.fast.lanes /= 2;
  }

  /// The work-group, where neighbouring lanes share a row.
  int64_t lanesForTeams() const {
    int64_t lanes = workGroup();
    if (choice_.workGroup) return lanes;
    // A row that is swept several times is worth a larger team, if that keeps it in registers.
    const int64_t resident = powerOfTwoAbove(ceilDiv(profile_.widest, kResidentItems));
    if (profile_.sweeps > 1 && profile_.oneAxis && profile_.streamsRows && resident <= device_.maxWorkGroup)
      lanes = std::max(lanes, resident);
    // A few long rows need every lane that their units can hold, to keep enough loads in flight.
    if (!ordered() && group_.rowCount() <= 2 * device_.units && profile_.widest >= 64 * device_.maxWorkGroup)
      lanes = std::max(lanes, device_.maxWorkGroup);
    // Where rows abound, lanes with many registers fill a unit better in small work-groups.
    if (profile_.operations > kHeavyTerm && group_.rowCount() >= 32 * device_.units)
      lanes = std::max(device_.lanes, lanes / 2);
    return lanes;
  }

  int64_t leastTeam(int64_t lanes) const {
    if (sumsInOrderFromCache()) return 1;
    // Terms that are all in cache need no wide team, and each lane of one has to be added up.
    int64_t team = std::min(lanes, profile_.streamsRows ? profile_.naturalTeam
                                                        : std::min(profile_.naturalTeam, 2 * device_.lanes));
    // Only one lane adds up a row in a fixed order, so rows take no more than fill a cache line.
    if (ordered() && profile_.oneAxis && profile_.sweeps == 1)
      team = std::min(team, 32 / vectorFor(profile_.widest, 4));
    return team;
  }

  void chooseTeams() {
    Spread& rows = layout_.fast;
    layout_.rowsFirst = contiguousAcrossRows() && !profile_.countsByRow;
    int64_t lanes = workGroup();
    int64_t& team = layout_.team;
    if (layout_.rowsFirst) {
      lanes = std::min<int64_t>(lanes, 256);
      rows.vector = std::min(vectorFor(rows.extent, layout_.vector),
                             powerOfTwoBelow(kUnrolledSize / profile_.operations));
      while (rows.vector > 1 && rows.blocks() < 8 * device_.units) rows.vector /= 2;
    } else {
      lanes = lanesForTeams();
      team = leastTeam(lanes);
    }
    const int64_t fewestRows =
        layout_.rowsFirst ? std::min({int64_t(8), lanes, powerOfTwoAbove(rows.extent)}) : 1;
    const int64_t mostTeam = std::min(lanes / fewestRows, powerOfTwoBelow(profile_.widest / 2));
    // A relay pays only if lanes that add up their own terms would leave most of the device idle.
    const bool alone = ordered() && team == 1 && group_.rowCount() >= fullDevice() / 4;
    while (!alone && team < mostTeam && saturatingMul(rows.blocks(), team) < 2 * fullDevice()) team *= 2;
    if (choice_.team) team = std::min(lanes, choice_.team);
    if (!layout_.rowsFirst) {
      const int64_t items = ceilDiv(profile_.widest, team);
      const bool resident = profile_.sweeps > 1 && items <= kResidentItems;
      const int64_t sharers = profile_.operations > kHeavyTerm ? 2 : 4;
      rows.unroll = rowsPerLane(
          profile_.sharedAlong.any() && !resident ? sharers : std::max<int64_t>(1, 8 / items), team);
    }
    while (rows.items() > rowsThatFit()) (rows.unroll > 1 ? rows.unroll : rows.vector) /= 2;
    rows.lanes = std::min(
        {lanes / team, powerOfTwoAbove(rows.blocks()), powerOfTwoBelow(rowsThatFit() / rows.items())});
    if (profile_.countsByRow && team > 1) rows.lanes = 1;
    if (!choice_.team && layout_.lanes() < device_.lanes) {
      if (profile_.countsByRow) rows.lanes = 1;
      team = std::min(lanes, device_.lanes) / rows.lanes;
    }
  }

  bool isRowwiseProduct(const Member& member) const {
    return member.innerBits().any() && rowwiseColumns(exprs_, *member.stage, device_) == member.innerBits();
  }

  /// Drivers do each operation on all the registers of a wide vector before the next, which doubles what is
  /// live, and they pack its masks into bytes and back. So where a row is more than a few operations, a
  /// vector is one register, and a lane takes its rows one after another.
  void narrowToRegisters(int64_t wanted) {
    Spread& rows = layout_.fast;
    const int64_t lanes = std::max<int64_t>(1, device_.registerLanes * 4 / profile_.itemBytes);
    if (rows.lanes <= lanes) return;
    layout_.narrowing = rows.lanes / lanes;
    rows.lanes = lanes;
    if (!choice_.rowsPerLane) rows.unroll = std::min({wanted, rows.extent / lanes, rowsThatFit() / lanes});
  }

  /// Lanes that are rows have to gather their loads, which pays where a row is short, or its items much used.
  bool suitsRowsInLanes() const {
    constexpr int64_t kShortRow = 64, kManySweeps = 6;
    if (std::ranges::any_of(group_.members, [&](const Member& member) { return isRowwiseProduct(member); }))
      return true;
    return profile_.widest > 1 && !contiguousAcrossRows() && profile_.oneAxis && !ordered() &&
           (profile_.widest <= (profile_.sweeps < kManySweeps ? 1 : 4) * kShortRow ||
            (profile_.sweeps == 1 && profile_.operations > kHeavyTerm));
  }

  /// Of a map that copies runs of one vector from far apart, as into panels: the axis that leads to the next
  /// run.
  std::optional<int> axisThatContinuesLoads(int64_t lanes) const {
    const Member& member = group_.members[0];
    const Stage& stage = *member.stage;
    if (group_.members.size() > 1 || !stage.isMap() || member.innerSize() > 1 || stage.reads.size() != 1 ||
        group_.rows.size() < 3 || group_.rows.back() != lanes)
      return std::nullopt;
    for (int row = 0; row + 2 < std::ssize(group_.rows); ++row) {
      if (strideAlong(stage, stage.reads[0]->index, axisBit(member.rowAxes[row])) == lanes) return row;
    }
    return std::nullopt;
  }

  /// Whether vectors should stay within a line of the last row axis. One that spans two lines has to gather,
  /// unless every access is flat; but heavy work is worth gathering for, if it then fills wider vectors.
  bool suitsLines(int64_t lanes) const {
    if (group_.rows.size() < 2 || group_.rows.back() % lanes == 0 || profile_.loops) return false;
    const int64_t line = group_.rows.back();
    if (line >= 8 * lanes) return true;
    return !profile_.flatRows && lanes % line != 0 && profile_.operations <= kLightWork;
  }

  void putRowsInLanes(int64_t lanes) {
    layout_.rowsFirst = true;
    // A vector that spanned two batches of a product would have to gather its right factor.
    Uses sharing = layout_.fastAxes;
    for (const Member& member : group_.members) {
      if (isRowwiseProduct(member)) sharing &= member.asRows(anatomy_.factsOf(member).reuse.rows);
    }
    layout_.assign(group_, sharing);
    if (layout_.fast.extent < lanes) layout_.assign(group_, axisBits(0, group_.rows.size()));
    layout_.fast.lanes = lanes;
    const auto fillsTiles = [&](const Member& member) {
      return member.innerBits().any() && anatomy_.factsOf(member).reuse.columns == member.innerBits() &&
             axesWrittenOut(member).none();
    };
    if (std::ranges::none_of(group_.members, fillsTiles)) narrowToRegisters(1);
    layout_.columnSums = device_.accumulators * layout_.narrowing;
    if (waitsForStrides() && layout_.narrowing == 1 && profile_.operations <= kHeavyTerm &&
        std::min(layout_.fast.extent, rowsThatFit()) >= kStridedRun * lanes)
      layout_.fast.unroll = kStridedRun;
  }

  /// Whether the group's one reduction is a product of few columns, whose left factor has its terms far
  /// apart.
  bool waitsForStrides() const {
    constexpr int64_t kFewColumns = 128, kFarBytes = 1024;
    const Member& member = group_.members[0];
    const Stage& stage = *member.stage;
    const auto strides = [&](Expr read) {
      return strideAlong(stage, read->index, member.rowBits()) == 1 &&
             strideAlong(stage, read->index, stage.reducedBits()) * bytesOf(read->type) >= kFarBytes;
    };
    return std::ranges::count_if(group_.members, [](const Member& m) { return m.stage->isReduction(); }) ==
               1 &&
           !profile_.loops && isRowwiseProduct(member) && member.innerSize() <= kFewColumns &&
           std::ranges::any_of(stage.reads, strides);
  }

  /// The groups that have a layout of their own: rows in lanes, copies into panels, and transposes.
  bool chooseSimdByShape(int64_t widest) {
    if (!choice_.team && group_.rowCount() >= widest && rowsThatFit() >= widest && suitsRowsInLanes()) {
      putRowsInLanes(widest);
      return true;
    }
    if (const auto axis = axisThatContinuesLoads(widest)) {
      // A few lines of the source are read side by side, each from start to end.
      layout_.assign(group_, axisBits(0, group_.rows.size()) & ~axisBit(*axis), axisBit(*axis));
      layout_.rowsFirst = true;
      layout_.fast.lanes = widest;
      layout_.fast.unroll = std::min<int64_t>(8, layout_.fast.blocks());
      layout_.band = layout_.slow.blocks();
      return true;
    }
    if (profile_.operations <= kLightWork && anatomy_.localBytesPerRow() == 0 &&
        assignTransposed(kNarrowestVector)) {
      // Each lane loads a cache line, in runs that are turned together.
      layout_.rowsFirst = true;
      layout_.fast.lanes = std::min<int64_t>(widest, 16);
      layout_.slow.vector = std::min(layout_.slow.extent, layout_.fast.lanes);
      layout_.chooseBand(8);
      return true;
    }
    return false;
  }

  void chooseSimd() {
    const int64_t widest = std::max<int64_t>(1, device_.lanes * 4 / profile_.itemBytes);
    const int64_t lanes = std::min(widest, choice_.team ? choice_.team : widest);
    if (chooseSimdByShape(widest)) return;
    const bool acrossRows = contiguousAcrossRows() || sumsInOrderFromCache();
    const bool byTeam =
        choice_.team ? choice_.team > 1 : profile_.widest > 1 && (!acrossRows || group_.rowCount() < lanes);
    if (byTeam) {
      layout_.team = lanes;
    } else {
      layout_.rowsFirst = true;
      const bool byLine = suitsLines(widest);
      if (byLine) layout_.assign(group_, axisBit(int(group_.rows.size()) - 1));
      layout_.fast.lanes = std::min({widest, powerOfTwoBelow(layout_.fast.extent), rowsThatFit()});
      if (byLine && layout_.fast.extent < kNarrowestVector) {
        layout_.fast.lanes = 1;
        layout_.fast.unroll = std::min(layout_.fast.extent, rowsThatFit());
        return;
      }
    }
    // Streams need several sums in flight, and a sweep across rows should use whole cache lines of a page.
    const bool oneChain = ordered() && profile_.chains == 1;
    const bool streams = profile_.widest > 1 &&
                         (!byTeam || ((profile_.sharedAlong.any() || oneChain) && profile_.sweeps == 1));
    const int64_t wanted = choice_.rowsPerLane ? choice_.rowsPerLane
                           : streams           ? std::min(4 / profile_.largestSmall, 64 / profile_.operations)
                                               : 1;
    layout_.fast.unroll = std::clamp<int64_t>(std::min(wanted, layout_.fast.extent / layout_.fast.lanes), 1,
                                              rowsThatFit() / layout_.fast.lanes);
    if (profile_.loops && !byTeam) narrowToRegisters(profile_.operations > kHeavyTerm ? 1 : 2);
    if (!profile_.loops && profile_.widest == 1 && profile_.smallItems > device_.accumulators)
      narrowToRegisters(1);
  }

  void chooseSerial() {
    const double work = profile_.work * double(layout_.fast.tile() * layout_.slow.tile());
    const auto wanted = int64_t(kWorkPerGroup / std::max(1.0, work));
    layout_.serial =
        std::clamp<int64_t>(std::min(wanted, layout_.tiles() / device_.units), 1, layout_.tiles());
    if (profile_.work * double(group_.rowCount()) > kStreamingWork * profile_.bytes ||
        profile_.bytes > kCachedBytes)
      return;
    // Few work-groups balance worse on unequal cores, but keep a stream in their caches.
    layout_.serial = std::max(layout_.serial, ceilDiv(layout_.tiles(), 2 * device_.units));
    layout_.staysCached = profile_.bytes >= kLeastClaimedBytes && !profile_.loops;
  }

  ExprPool& exprs_;
  const Anatomy& anatomy_;
  const Group& group_;
  const Device& device_;
  int64_t tile_;
  KernelChoice choice_;
  Profile profile_;
  Layout layout_;
};

}  // namespace

void Layout::assign(const Group& group, Uses fastRows, Uses slowRows) {
  fastAxes = fastRows;
  slowAxes = slowRows;
  batches = fast.extent = slow.extent = 1;
  for (size_t row = 0; row < group.rows.size(); ++row)
    (fastAxes[row] ? fast.extent : slowAxes[row] ? slow.extent : batches) *= group.rows[row];
}

void Layout::chooseBand(int64_t wanted) {
  const int64_t blocks = slow.blocks();
  band = std::min(wanted, blocks);
  for (int64_t other = band; other * 2 > wanted; --other) {
    if (roundUp(blocks, other) < roundUp(blocks, band)) band = other;
  }
}

Layout chooseLayout(ExprPool& exprs, const Anatomy& anatomy, const Device& device, const Schedule& schedule) {
  return Chooser(exprs, anatomy, device, schedule).run();
}

}  // namespace xir
