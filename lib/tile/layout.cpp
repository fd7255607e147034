// Layouts follow memory: neighbouring lanes take neighbouring addresses, and a lane takes as many items as
// keep enough loads in flight and let it reuse its operands, within its registers and a bound on code size.
#include "layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "xir/fuse/cost.h"

namespace xir {
namespace {

/// Operations that unrolling may grow a kernel to.
constexpr int64_t kUnrolledSize = 3000;
/// Items of a row that a lane aims for, and the most that it keeps in registers between sweeps.
constexpr int64_t kItemsPerLane = 16, kResidentItems = 32;
/// Operations that make a CPU's work-group worth scheduling.
constexpr double kWorkPerGroup = 65536;

/// The largest power of two, up to `most`, that divides `extent`.
int64_t vectorFor(int64_t extent, int64_t most) { return std::gcd(extent, most); }

/// What a group asks of its layout.
struct Profile {
  std::vector<double> loadsAlongRow, storesAlongRow;  ///< Bytes that are contiguous along each row axis.
  double bytesAlongTeam = 0;
  int64_t naturalTeam = 1, widest = 1, largestSmall = 1;
  int64_t operations = 1;  ///< For one item of every member.
  double work = 0;         ///< For one row.
  int itemBytes = 1, sweeps = 0;
  Uses sharedAlong;     ///< Row axes along which a streamed operand stays the same.
  bool oneAxis = true;  ///< No sweep has both inner items and terms.
  bool loops = false, countsByRow = false;
};

bool innerIsContiguous(const Member& member) {
  const Stage& stage = *member.stage;
  double inner = 0, reduced = 0;
  for (Expr read : stage.reads) {
    const double bytes = std::min(double(read->stage->size()), double(extentOf(stage, read->uses)));
    inner += strideAlong(stage, read->index, member.innerBits()) == 1 ? bytes : 0;
    reduced +=
        strideAlong(stage, read->index, stage.reducedBits()) == 1 && meets(read->uses, member.innerBits())
            ? bytes
            : 0;
  }
  return inner >= reduced;
}

void noteAccess(Profile& profile, const Member& member, Index offset, double bytes, bool store) {
  const Stage& stage = *member.stage;
  const Uses large = member.isSmall() ? Uses() : member.innerBits();
  if (strideAlong(stage, offset, large) == 1 || strideAlong(stage, offset, stage.reducedBits()) == 1) {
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
  profile.sweeps += stage.isReduction() || member.stored ? 1 : 0;
  profile.oneAxis &= inner == 1 || terms == 1;
  profile.widest = std::max(profile.widest, saturatingMul(inner, terms));
  const int64_t along = inner > 1 && (terms == 1 || innerIsContiguous(member)) ? inner : terms;
  // Eight lanes of four items cover a cache line. A term that is much work needs no such care.
  const int64_t fewest = cost > 64 ? 1 : std::min<int64_t>(8, along / 4);
  const int64_t natural =
      inner > 1 && terms > 1 && along == inner ? along / 4 : std::max(fewest, along / kItemsPerLane);
  profile.naturalTeam = std::max(profile.naturalTeam, powerOfTwoAbove(natural));
}

Profile profileOf(ExprPool& exprs, const Anatomy& anatomy) {
  const Group& group = anatomy.group();
  Profile profile{std::vector<double>(group.rows.size()), std::vector<double>(group.rows.size())};
  double trips = 1;
  for (const Member& member : group.members) {
    const Stage& stage = *member.stage;
    const int64_t small = member.isSmall() ? member.innerSize() : 1;
    const int cost = stage.body ? exprs.cost(stage.body, 1) : 0;
    if (stage.kind == Stage::Kind::State) trips *= expectedTrips(stage);
    if (stage.kind == Stage::Kind::Result) trips /= expectedTrips(stage);
    profile.operations +=
        cost * small * extentOf(stage, axesWrittenOut(member)) / (stage.isReduction() ? small : 1);
    profile.work += trips * (cost + 1) * stage.points() / double(group.rowCount());
    profile.itemBytes = std::max(profile.itemBytes, isFloat(stage.type) ? bytesOf(stage.type) : 1);
    if (stage.isReduction()) profile.largestSmall = std::max(profile.largestSmall, small);
    profile.loops |= stage.kind == Stage::Kind::State;
    profile.countsByRow |= stage.count && axesOf(stage.count->uses).any();
    noteSweep(profile, member, cost);
    if (member.stored)
      noteAccess(profile, member, flatten(exprs.axes(stage.axes), stage.axes), double(stage.bytes()), true);
    for (Expr read : stage.reads) {
      if (anatomy.memberOf(read->stage)) continue;
      const double items = std::min(double(read->stage->size()), double(extentOf(stage, read->uses)));
      noteAccess(profile, member, read->index, items * bytesOf(read->type), false);
      if (items * 2 >= stage.points()) profile.itemBytes = std::max(profile.itemBytes, bytesOf(read->type));
      const bool streams =
          meets(read->uses, stage.reducedBits()) || (trips > 1 && innermostLoop(read->uses) >= 0);
      if (streams) profile.sharedAlong |= member.asRows(~read->uses);
    }
  }
  profile.itemBytes = std::max(profile.itemBytes, 4);
  return profile;
}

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
    layout_.vector = device_.simd
                         ? 1
                         : std::max<int64_t>(
                               1, choice_.vector ? choice_.vector : device_.accessBytes / profile_.itemBytes);
    if (anatomy_.strategy() == Strategy::Matrix) {
      chooseMatrix();
    } else if (anatomy_.strategy() == Strategy::Staged) {
      chooseStaged();
    } else if (device_.simd) {
      anatomy_.soleContraction() ? chooseSimdContraction() : chooseSimd();
      chooseSerial();
    } else {
      profile_.widest > 1 ? chooseTeams() : chooseMap();
    }
    const bool latencyBound = !device_.simd && group_.rowCount() <= device_.units;
    const int64_t most = (latencyBound ? 4 : 1) * (device_.simd ? 8 : kResidentItems);
    const int64_t affordable = (latencyBound ? 8 : 1) * kUnrolledSize /
                               (profile_.operations * layout_.slots() * profile_.largestSmall);
    layout_.sweepItems = std::clamp<int64_t>(affordable, 1, most);
    if (!device_.simd && choice_.workGroup > layout_.lanes()) {
      layout_.notes.push_back(fmt::format("The work-group of {} that was asked for is lowered to {}.",
                                          choice_.workGroup, layout_.lanes()));
    }
    return layout_;
  }

 private:
  int64_t rowsAlong(Uses axes) const {
    int64_t count = 1;
    for (size_t row = 0; row < group_.rows.size(); ++row) count *= axes[row] ? group_.rows[row] : 1;
    return count;
  }
  void assign(Uses fast, Uses slow = {}) {
    layout_.fastAxes = fast;
    layout_.slowAxes = slow;
    layout_.fast.extent = rowsAlong(fast);
    layout_.slow.extent = rowsAlong(slow);
  }
  Uses allRows() const { return axisBits(0, group_.rows.size()); }
  int64_t workGroup() const {
    return std::min(choice_.workGroup ? choice_.workGroup : device_.workGroup, device_.maxWorkGroup);
  }
  int64_t fullDevice() const { return device_.units * device_.lanesPerUnit; }
  int64_t tiles() const {
    return layout_.fast.blocks() * layout_.slow.blocks() *
           rowsAlong(allRows() & ~layout_.fastAxes & ~layout_.slowAxes);
  }
  static size_t heaviest(const std::vector<double>& bytes) {
    return bytes.rend() - std::ranges::max_element(bytes.rbegin(), bytes.rend()) - 1;
  }
  bool contiguousAcrossRows() const {
    return !group_.rows.empty() &&
           profile_.loadsAlongRow.back() + profile_.storesAlongRow.back() > profile_.bytesAlongTeam;
  }
  int64_t rowsThatFit() const {
    return powerOfTwoBelow(localBudget(device_) / std::max<int64_t>(1, anatomy_.localBytesPerRow()));
  }

  /// Rows for each lane, up to `wanted`, while the device stays full and the code small.
  int64_t rowsPerLane(int64_t wanted, int64_t lanesPerRow, int64_t itemsPerRow = 1) const {
    if (choice_.rowsPerLane) return choice_.rowsPerLane;
    const int64_t parallel = saturatingMul(group_.rowCount(), lanesPerRow) / fullDevice();
    return powerOfTwoBelow(std::min({wanted, parallel, kUnrolledSize / (profile_.operations * itemsPerRow),
                                     device_.accumulators / profile_.largestSmall}));
  }

  void chooseMap() {
    assign(allRows());
    if (group_.rows.empty()) return;
    const size_t stores = heaviest(profile_.storesAlongRow), loads = heaviest(profile_.loadsAlongRow);
    const bool transposes =
        stores != loads && profile_.loadsAlongRow[loads] * 4 >= profile_.storesAlongRow[stores] &&
        std::min(group_.rows[stores], group_.rows[loads]) >= 16 && profile_.operations * 16 <= kUnrolledSize;
    if (transposes && !profile_.loops && workGroup() >= 8) {
      // Each lane turns a square in its registers, so that loads and stores both fill whole sectors.
      assign(axisBit(int(stores)), axisBit(int(loads)));
      layout_.fast.vector = layout_.slow.vector = layout_.vector;
      layout_.fast.lanes =
          std::min(workGroup(), std::max<int64_t>(8, workGroup() / powerOfTwoAbove(layout_.slow.blocks())));
      layout_.slow.lanes = workGroup() / layout_.fast.lanes;
      return;
    }
    const int64_t items = rowsPerLane(profile_.loops && profile_.sharedAlong.none() ? 1 : 4, 1);
    layout_.fast.vector = vectorFor(layout_.fast.extent, std::gcd(items, layout_.vector));
    layout_.fast.unroll = items / layout_.fast.vector;
    layout_.fast.lanes = std::min(workGroup(), powerOfTwoAbove(layout_.fast.blocks()));
    while (!choice_.workGroup && layout_.fast.lanes > device_.lanes && tiles() < device_.units)
      layout_.fast.lanes /= 2;
  }

  void chooseTeams() {
    assign(allRows());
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
      // A row that is swept several times is worth a larger team, if that keeps it in registers.
      const int64_t resident = powerOfTwoAbove(ceilDiv(profile_.widest, kResidentItems));
      if (!choice_.workGroup && profile_.sweeps > 1 && profile_.oneAxis && resident <= device_.maxWorkGroup)
        lanes = std::max(lanes, resident);
      team = std::min(lanes, profile_.naturalTeam);
    }
    const int64_t mostTeam = std::min(
        lanes / (layout_.rowsFirst ? std::min({int64_t(8), lanes, powerOfTwoAbove(rows.extent)}) : 1),
        powerOfTwoBelow(profile_.widest / 2));
    while (team < mostTeam && saturatingMul(rows.blocks(), team) < 2 * fullDevice()) team *= 2;
    if (choice_.team) team = std::min(lanes, choice_.team);
    if (!layout_.rowsFirst) {
      const int64_t items = ceilDiv(profile_.widest, team);
      const bool resident = profile_.sweeps > 1 && items <= kResidentItems;
      const int64_t wanted = profile_.sharedAlong.any() && !resident ? 4 : std::max<int64_t>(1, 8 / items);
      rows.unroll = rowsPerLane(wanted, team);
    }
    while (rows.items() > rowsThatFit()) (rows.unroll > 1 ? rows.unroll : rows.vector) /= 2;
    rows.lanes = std::min(
        {lanes / team, powerOfTwoAbove(rows.blocks()), powerOfTwoBelow(rowsThatFit() / rows.items())});
    if (profile_.countsByRow && team > 1) rows.lanes = 1;
    if (!choice_.team && layout_.lanes() < device_.lanes) team = std::min(lanes, device_.lanes) / rows.lanes;
  }

  void assignContraction(Uses rows, Uses columns) {
    const Member& member = *anatomy_.soleContraction();
    assign(member.asRows(columns), member.asRows(rows));
  }

  /// Bands of up to `wanted` slow tiles, with as few spare tiles in the last as can be.
  void chooseBand(int64_t wanted) {
    const int64_t blocks = layout_.slow.blocks();
    layout_.band = std::min(wanted, blocks);
    for (int64_t band = layout_.band; band * 2 > wanted; --band) {
      if (roundUp(blocks, band) < roundUp(blocks, layout_.band)) layout_.band = band;
    }
  }

  void chooseStaged() {
    const Member& member = *anatomy_.soleContraction();
    const Reuse reuse = anatomy_.factsOf(member).reuse;
    assignContraction(reuse.rows, reuse.columns);
    Spread &rows = layout_.slow, &columns = layout_.fast;
    const int64_t lanes = std::min<int64_t>({tile_ ? tile_ * tile_ : workGroup(), device_.maxWorkGroup, 256});
    const int64_t sums =
        std::min(device_.accumulators * 4 / profile_.itemBytes, 2 * kUnrolledSize / profile_.operations);
    rows.unroll = columns.unroll = 1;
    for (int64_t n = 2; n <= sums; n *= 2) (columns.unroll > rows.unroll ? rows : columns).unroll *= 2;
    for (int64_t n = 2; n <= lanes; n *= 2) {
      const bool across = rows.blocks() == 1 || (columns.blocks() > 1 && columns.lanes <= rows.lanes);
      (across ? columns : rows).lanes *= 2;
    }
    const auto shrinkable = [&] { return rows.unroll * columns.unroll > 1; };
    const auto shrink = [&] {
      (columns.unroll == 1 || (rows.unroll > 1 && rows.tile() >= columns.tile()) ? rows : columns).unroll /=
          2;
    };
    while (shrinkable() && tiles() * 5 < device_.units * 4) shrink();
    const auto operands = [&](Uses axes) {
      return int64_t(
          operandsSharedAlong(exprs_, member.stage->body, member.stage->reducedBits(), axes).size());
    };
    const auto bytesPerTerm = [&] {
      return 2 * profile_.itemBytes *
             (operands(reuse.columns) * (rows.tile() + 4) + operands(reuse.rows) * (columns.tile() + 4));
    };
    while (shrinkable() && bytesPerTerm() * 8 > device_.localBytes) shrink();
    layout_.chunk =
        std::min(choice_.chunk ? choice_.chunk : 16, powerOfTwoBelow(device_.localBytes / bytesPerTerm()));
    for (Spread* side : {&rows, &columns}) {
      side->vector = std::min(side->unroll, layout_.vector);
      side->unroll /= side->vector;
    }
    chooseBand(8);
  }

  void chooseMatrix() {
    const auto& members = group_.members;
    const Member& first = *std::ranges::find_if(
        members, [&](const Member& m) { return anatomy_.factsOf(m).product.has_value(); });
    const MatrixProduct& product = *anatomy_.factsOf(first).product;
    if (anatomy_.soleContraction()) {
      assignContraction(product.rows, product.columns);
    } else {
      assign(first.asRows(product.rows));
      layout_.team = 4;
    }
    Spread& rows = anatomy_.soleContraction() ? layout_.slow : layout_.fast;
    rows.lanes = kMatrixRows / 2;
    const bool alongRows =
        product.left->isRead() && strideAlong(*first.stage, product.left->index, product.rows) == 1;
    (alongRows ? rows.vector : rows.unroll) = 2;
    if (anatomy_.soleContraction()) {
      layout_.fast = matrixSpread(product.width, kWidestProduct);
      if (tiles() * 3 < device_.units * 2) layout_.fast = matrixSpread(product.width, kWidestProduct / 2);
      chooseBand(12);
    }
    // Registers bound the chunk: a product that feeds another holds its results and their two pieces.
    const auto products = std::ranges::count_if(
        members, [&](const Member& m) { return anatomy_.factsOf(m).product.has_value(); });
    layout_.chunk = products > 1 || product.depth > 32 ? 64 : 128;
    if (choice_.chunk) layout_.chunk = std::max<int64_t>(16, choice_.chunk);
    if (first.stage->type == Scalar::F64) layout_.chunk = std::max<int64_t>(16, layout_.chunk / 2);
    const auto streams = [&](const Member& m) {
      return anatomy_.factsOf(m).product && anatomy_.factsOf(m).product->streamed;
    };
    if (!choice_.chunk && std::ranges::none_of(members, streams)) layout_.chunk = 32;
    while (layout_.chunk > 16 && anatomy_.matrixLocalBytes(layout_.chunk) > localBudget(device_))
      layout_.chunk /= 2;
  }

  int64_t vectorLanes() const { return std::max<int64_t>(1, device_.lanes * 4 / profile_.itemBytes); }

  void chooseSimdContraction() {
    const Member& member = *anatomy_.soleContraction();
    const Reuse reuse = anatomy_.factsOf(member).reuse;
    assignContraction(reuse.rows, reuse.columns);
    layout_.fast.lanes =
        std::min(simdLanes(device_, member.stage->type), powerOfTwoAbove(layout_.fast.extent));
    layout_.fast.unroll = std::min(simdTileVectors(device_), layout_.fast.blocks());
    const int64_t rows =
        std::min(device_.accumulators, kUnrolledSize / profile_.operations) / layout_.fast.unroll;
    layout_.slow.unroll = choice_.rowsPerLane ? choice_.rowsPerLane : std::clamp<int64_t>(rows, 1, 6);
    // A band's rows share the second-level cache with one panel.
    constexpr int64_t kBandBytes = 256 << 10;
    chooseBand(std::max<int64_t>(
        4, kBandBytes / (layout_.slow.unroll * xirrt::countOf(member.stage->reduced) * profile_.itemBytes)));
  }

  void chooseSimd() {
    assign(allRows());
    const int64_t lanes = std::min(vectorLanes(), choice_.team ? choice_.team : vectorLanes());
    const bool byTeam = choice_.team
                            ? choice_.team > 1
                            : profile_.widest > 1 && (!contiguousAcrossRows() || group_.rowCount() < lanes);
    if (byTeam) {
      layout_.team = lanes;
    } else {
      layout_.rowsFirst = true;
      layout_.fast.lanes = std::min({vectorLanes(), powerOfTwoBelow(layout_.fast.extent), rowsThatFit()});
    }
    // Streams need several sums in flight, and a sweep across rows should use whole cache lines of a page.
    const bool streams =
        profile_.widest > 1 && (!byTeam || (profile_.sharedAlong.any() && profile_.sweeps == 1));
    const int64_t wanted = choice_.rowsPerLane ? choice_.rowsPerLane
                           : streams           ? std::min(4 / profile_.largestSmall, 64 / profile_.operations)
                                               : 1;
    layout_.fast.unroll =
        std::clamp<int64_t>(std::min(wanted, layout_.fast.blocks()), 1, rowsThatFit() / layout_.fast.lanes);
  }

  void chooseSerial() {
    const double work = profile_.work * double(layout_.fast.tile() * layout_.slow.tile());
    const auto wanted = int64_t(kWorkPerGroup / std::max(1.0, work));
    layout_.serial = std::clamp<int64_t>(std::min(wanted, tiles() / device_.units), 1, tiles());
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

Spread spreadOver(int64_t extent, int64_t lanes, int64_t vector, int64_t mostItems) {
  Spread spread{.extent = extent, .vector = vectorFor(extent, vector), .lanes = lanes};
  while (spread.vector > 1 && (spread.vector > mostItems || spread.vector * lanes >= 2 * extent))
    spread.vector /= 2;
  const int64_t all = spread.blocks();
  spread.unroll = all * spread.vector <= mostItems
                      ? all
                      : powerOfTwoBelow(std::min(mostItems, kItemsPerLane) / spread.vector);
  return spread;
}

}  // namespace

Layout chooseLayout(ExprPool& exprs, const Anatomy& anatomy, const Device& device, const Schedule& schedule) {
  return Chooser(exprs, anatomy, device, schedule).run();
}

Uses axesWrittenOut(const Member& member) {
  const Stage& stage = *member.stage;
  for (size_t axis = stage.axes.size(); axis + 1 < stage.axes.size() + stage.reduced.size(); ++axis) {
    const auto ignores = [&](Expr read) {
      return !read->uses[axis] && meets(read->uses, stage.reducedBits()) &&
             meets(read->uses, member.rowBits());
    };
    if (stage.extent(axis) <= kSmallArray &&
        xirrt::countOf(stage.reduced) / stage.extent(axis) > kSmallArray &&
        std::ranges::any_of(stage.reads, ignores)) {
      return axisBit(int(axis));
    }
  }
  return {};
}

SweepShape chooseSweep(const Member& member, const Layout& layout, const Device& device) {
  const Stage& stage = *member.stage;
  const int64_t inner = member.isSmall() ? 1 : member.innerSize();
  SweepShape shape{.writtenOut = extentOf(stage, axesWrittenOut(member))};
  const int64_t terms = xirrt::countOf(stage.reduced) / shape.writtenOut;
  if (inner == 1 && terms == 1) return shape;
  shape.innerFirst = inner > 1 && (terms == 1 || innerIsContiguous(member));
  const int64_t leading = shape.innerFirst ? inner : terms;
  int64_t lanes = layout.team;
  if (inner > 1 && terms > 1 && !device.simd) {
    lanes = std::min({lanes, powerOfTwoAbove(leading / vectorFor(leading, layout.vector)),
                      shape.innerFirst ? lanes : device.lanes});
  }
  const int64_t innerLanes = shape.innerFirst ? lanes : layout.team / lanes;
  const int64_t innerItems = terms == 1 ? layout.sweepItems : std::min<int64_t>(layout.sweepItems, 4);
  shape.inner = spreadOver(inner, innerLanes, shape.innerFirst ? layout.vector : 1, innerItems);
  shape.reduced = spreadOver(terms, layout.team / innerLanes, shape.innerFirst ? 1 : layout.vector,
                             std::max<int64_t>(1, layout.sweepItems / shape.inner.items()));
  return shape;
}

Spread matrixSpread(int64_t extent, int64_t chunk) {
  const int64_t even = roundUp(ceilDiv(extent, ceilDiv(extent, chunk)), 16);
  return {.extent = extent, .vector = 4, .lanes = 4, .unroll = even / 16};
}

}  // namespace xir
