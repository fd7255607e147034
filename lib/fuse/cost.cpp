#include "xir/fuse/cost.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "profile.h"

namespace xir {
namespace {

/// In instructions: a load that hits in cache; passing an operand through local memory, beyond its load;
/// fetching it from there, for each term of a register tile; and one lane's part in a team's reduction of one
/// value.
constexpr double kLoad = 2, kStaging = 4, kTileFetch = 0.3, kTeamStep = 2;
/// One term on the matrix unit, where an f32 takes three products, against one f32 multiply-add.
constexpr double kWarpGroupTerm = 0.45, kWarpTerm = 1.0, kWarpGroupDouble = 1.1, kWarpDouble = 1.9;
/// Latencies that a kernel on the matrix unit spends on filling its pipeline and testing its operands.
constexpr double kPipelineFill = 5;
/// The instructions that add one relayed term, with its share of a wide load; and how many such additions can
/// follow one another in a chain during one latency.
constexpr double kRelayedTerm = 1.25, kAddsPerLatency = 220;
/// A unit may draw this many times its share of the memory's bandwidth.
constexpr double kBandwidthHeadroom = 2;
/// A row of more items than this is read again by each sweep, so a kernel takes only so many sweeps of one.
constexpr int64_t kLongRow = 8192;
constexpr int kMostSweeps = 96, kMostLongSweeps = 12;

double pointsOf(const Stage& stage, Uses axes) {
  return double(extentOf(stage, axes & stage.parallelBits())) *
         double(extentOf(stage, axes & stage.reducedBits()));
}

class Estimator {
 public:
  Estimator(ExprPool& exprs, const Anatomy& anatomy, const Device& device, const Schedule& schedule)
      : exprs_(exprs),
        anatomy_(anatomy),
        device_(device),
        layout_(chooseLayout(exprs, anatomy, device, schedule)) {}

  Estimate run() {
    Estimate result{.strategy = anatomy_.strategy(), .lanes = layout_.lanes()};
    std::vector<double> trips = {1};
    for (const Member& member : anatomy_.group().members) {
      const Stage& stage = *member.stage;
      if (stage.kind == Stage::Kind::State) trips.push_back(trips.back() * expectedTrips(stage));
      if (stage.kind == Stage::Kind::Result) trips.pop_back();
      const SweepShape shape = chooseSweep(anatomy_, layout_, member);
      countInstructions(member, shape, trips.back());
      countSweep(member, shape, trips.back());
      if (shape.relays()) countRelay(member, shape, trips.back());
      countTraffic(member);
    }
    for (const auto& [pattern, read] : reads_) bytes_ += std::min(read.bytes, read.most);
    const bool counts = std::ranges::any_of(
        anatomy_.group().members, [](const Member& member) { return member.stage->count != nullptr; });
    const bool staged = anatomy_.strategy() == Strategy::Staged;
    result.localBytes =
        staged ? layout_.chunk * layout_.bytesPerTerm : anatomy_.localBytesPerRow() * layout_.fast.tile();
    for (const auto& [type, bytes] : relayBytes_) result.localBytes += bytes;
    result.widens = !counts && (layout_.lanes() == device_.workGroup || result.localBytes == 0);
    result.bytes = bytes_;
    result.flops = flops_;
    result.microseconds = device_.launchMicroseconds + time();
    if (sweeps_ > kMostSweeps || longSweeps_ > kMostLongSweeps)
      result.obstacle = "the kernel would sweep its rows too often";
    const bool avoidable = staged || anatomy_.group().members.size() > 1;
    if (avoidable && result.localBytes + teamScratchBytes() > device_.localBytes)
      result.obstacle = "a row would not fit in local memory";
    return result;
  }

 private:
  /// A team may need an item of each type that it reduces for every lane. `localBudget` leaves room for that
  /// in work-groups of the usual sizes.
  int64_t teamScratchBytes() const {
    if (layout_.lanes() <= 256 || layout_.team == 1) return 0;
    std::set<Scalar> types = {Scalar::Bool};
    for (const Member& member : anatomy_.group().members) {
      if (member.stage->isReduction()) types.insert(member.stage->type);
    }
    int64_t bytes = 0;
    for (const Scalar type : types) bytes += layout_.lanes() * bytesOf(type);
    return bytes;
  }

  /// The three bounds overlap, but never perfectly.
  double time() const {
    const auto units = double(device_.units), tiles = double(layout_.tiles());
    const double lanesOnUnit =
        std::ceil(tiles / units) *
        double(device_.simd ? device_.lanes : std::max(layout_.lanes(), device_.lanes));
    const double neededLanes =
        double(device_.lanesPerUnit) /
        double(device_.simd || (layout_.slots() == 1 && layout_.sweepItems <= 32) ? 1 : 2);
    const double compute = instructions_ / double(layout_.narrowing) * std::max(lanesOnUnit, neededLanes) *
                           units / (device_.gigaopsPerSecond * 1e3);
    const double memory =
        bytes_ / (device_.gigabytesPerSecond * 1e3 * std::min(1.0, tiles * kBandwidthHeadroom / units));
    const double waiting =
        rounds_ * device_.latencyMicroseconds * std::ceil(lanesOnUnit / double(2 * device_.lanesPerUnit));
    const double most = std::max({compute, memory, waiting});
    const double filling =
        anatomy_.strategy() == Strategy::Matrix ? kPipelineFill * device_.latencyMicroseconds : 0;
    return most + 0.1 * (compute + memory + waiting - most) + filling;
  }

  Uses ownAxes(const Member& member, Uses rows) const {
    Uses axes;
    for (size_t row = 0; row < member.rowAxes.size(); ++row) axes[member.rowAxes[row]] = rows[row];
    return axes;
  }

  /// A node is computed once for all of a lane's points that differ only along axes it ignores, or, in a
  /// contraction's operand, once for the whole tile.
  void countInstructions(const Member& member, const SweepShape& shape, double trips) {
    const Stage& stage = *member.stage;
    const auto& product = anatomy_.factsOf(member).product;
    const bool tiled = product || (anatomy_.strategy() == Strategy::Staged && stage.isReduction());
    const bool wholeTile = tiled && anatomy_.soleContraction();
    const auto inner = double(product && !wholeTile ? roundUp(product->width, 16) / 4
                              : member.isSmall()    ? member.innerSize()
                                                    : shape.inner.share());
    const auto terms =
        double(tiled ? xirrt::countOf(stage.reduced) : shape.reduced.share() * shape.writtenOut);
    const double points = trips * double(layout_.slots()) * inner * terms;
    const std::array<std::pair<Uses, double>, 5> sharing = {{
        {ownAxes(member, layout_.fastAxes), double(tiled ? layout_.fast.tile() : layout_.fast.items())},
        {ownAxes(member, layout_.slowAxes), double(tiled ? layout_.slow.tile() : layout_.slow.items())},
        {member.innerBits(), tiled && !wholeTile                 ? 4 * inner
                             : member.isSmall() || shape.rowwise ? inner
                                                                 : double(shape.inner.items())},
        {axesWrittenOut(member), double(shape.writtenOut)},
        {stage.reducedBits() & ~axesWrittenOut(member), terms / double(shape.writtenOut)},
    }};
    const double width = stage.type == Scalar::F64 ? 2 : 1;
    double perPoint = product ? termOnUnit(stage.type) - width : tiled ? kTileFetch * width : 0;
    if (stage.isReduction() && !stage.body->is(Operator::Product)) perPoint += width;
    exprs_.forEachNode({&stage.body, 1}, [&](Expr e) {
      const bool loads =
          e->isRead() && (!anatomy_.memberOf(e->stage) ||
                          anatomy_.factsOf(*anatomy_.memberOf(e->stage)).storage == Storage::Local);
      double cost = e->kind == ExprNode::Kind::Apply ? costOf(e->op) * width
                    : loads                          ? loadCost(member, shape, e) + (tiled ? kStaging : 0)
                                                     : 0;
      for (const auto& [axes, count] : sharing) cost /= axes.any() && !meets(e->uses, axes) ? count : 1;
      perPoint += cost;
      const bool isFlop = e->kind == ExprNode::Kind::Apply && isFloat(e->type) && costOf(e->op) > 0 &&
                          !e->is(Operator::Select);
      if (isFlop) flops_ += trips * (e->is(Operator::Fma) ? 2 : 1) * pointsOf(stage, e->uses);
    });
    // Any other way round, a CPU's contraction misses the cache or leaves lanes idle.
    if (const Uses columns = rowwiseColumns(exprs_, stage, device_);
        columns.any() && columns != member.innerBits())
      perPoint *= 3;
    instructions_ += points * perPoint;
    if (!stage.isReduction()) return;
    flops_ += isFloat(stage.type) ? trips * stage.points() : 0;
    if (!tiled) instructions_ += points / terms * kTeamStep * std::log2(double(shape.reduced.lanes));
  }

  /// A vector whose lanes share a row, but not neighbouring items, loads them one by one.
  double loadCost(const Member& member, const SweepShape& shape, Expr read) const {
    if (!device_.simd) return kLoad;
    const Stage& stage = *member.stage;
    const Uses axes = shape.innerFirst ? member.innerBits() : stage.reducedBits();
    if (layout_.team == 1 || !meets(read->uses, axes)) return 1;
    size_t last = stage.axes.size() + stage.reduced.size() - 1;
    while (!axes[last]) --last;
    const bool straddles = stage.extent(last) % layout_.team != 0 && stage.extent(last) < 8 * layout_.team &&
                           !isFlatAlong(stage, read->index, axes);
    return straddles || std::abs(strideAlong(stage, read->index, axes)) > 1 ? double(layout_.team) : 1;
  }

  double termOnUnit(Scalar type) const {
    const bool hopper = device_.matrix == MatrixUnit::WarpGroup;
    return type == Scalar::F64 ? (hopper ? kWarpGroupDouble : kWarpDouble)
           : hopper            ? kWarpGroupTerm
                               : kWarpTerm;
  }

  /// Each block of a sweep waits for its loads.
  void countSweep(const Member& member, const SweepShape& shape, double trips) {
    const Stage& stage = *member.stage;
    const int64_t width = saturatingMul(shape.inner.extent, shape.reduced.extent);
    const Storage storage = anatomy_.factsOf(member).storage;
    if (width == 1 || (stage.isMap() && storage == Storage::None && !member.stored)) return;
    sweeps_ += 1;
    longSweeps_ += std::max(shape.inner.extent, shape.reduced.extent) > kLongRow && layout_.team > 1 ? 1 : 0;
    const bool loads =
        std::ranges::any_of(stage.reads, [&](Expr read) { return !anatomy_.memberOf(read->stage); });
    const int64_t blocks =
        anatomy_.strategy() == Strategy::Staged ? ceilDiv(width, layout_.chunk) : shape.reduced.blocks();
    rounds_ += trips * (loads ? double(shape.inner.blocks()) * double(blocks) : 0.25);
  }

  /// The other lanes wait while a few add up the lines.
  void countRelay(const Member& member, const SweepShape& shape, double trips) {
    const Scalar type = member.stage->type;
    const RelayLines lines = relayLinesOf(shape, type);
    const int64_t count = relayLineCount(layout_, member, shape);
    relayBytes_[type] = std::max(relayBytes_[type], count * lines.pitch * bytesOf(type));
    const double steps =
        trips * double(shape.inner.blocks()) * double(shape.reduced.extent) / double(lines.perSum);
    if (device_.simd) {
      instructions_ += steps * double(count);
      return;
    }
    instructions_ += steps * double(roundUp(count, device_.lanes)) * kRelayedTerm / double(layout_.lanes());
    rounds_ += steps / double(chainsOf(shape.order)) / kAddsPerLatency;
  }

  void countTraffic(const Member& member) {
    const Stage& stage = *member.stage;
    if (member.stored) bytes_ += double(stage.bytes());
    if (stage.source && !anatomy_.memberOf(stage.source)) bytes_ += double(stage.bytes());
    for (Expr read : stage.reads) {
      if (anatomy_.memberOf(read->stage)) continue;
      // Two members share a read only if each row of theirs takes the same part of it.
      size_t pattern = 0;
      for (const int axis : member.rowAxes)
        pattern = mixHash(pattern, strideAlong(stage, read->index, axisBit(axis)));
      Traffic& traffic = reads_[{read->stage->id, pattern}];
      traffic = {traffic.bytes + pointsOf(stage, read->uses) * bytesOf(read->type),
                 double(read->stage->bytes())};
    }
  }

  struct Traffic {
    double bytes = 0, most = 0;
  };

  ExprPool& exprs_;
  const Anatomy& anatomy_;
  const Device& device_;
  Layout layout_;
  double instructions_ = 0, rounds_ = 1;  ///< Of one lane.
  double bytes_ = 0, flops_ = 0;
  int sweeps_ = 0, longSweeps_ = 0;
  std::map<Scalar, int64_t> relayBytes_;
  std::map<std::pair<int, size_t>, Traffic> reads_;
};

}  // namespace

Estimate estimate(ExprPool& exprs, const Group& group, const Device& device, const Schedule& schedule) {
  Estimate best{.microseconds = HUGE_VAL,
                .obstacle = "the lanes of one row would need different numbers of trips"};
  const bool reduces =
      std::ranges::any_of(group.members, [](const Member& member) { return member.stage->isReduction(); });
  const Strategy first = device.simd ? Strategy::Cached : Strategy::Rows;
  for (const Strategy strategy : {first, Strategy::Staged, Strategy::Matrix}) {
    if (strategy != first && (!reduces || device.simd)) break;
    if (strategy == Strategy::Matrix &&
        (device.matrix == MatrixUnit::None || device.maxWorkGroup < 2 * kMatrixRows))
      break;
    const Anatomy anatomy(exprs, group, strategy);
    if (!anatomy.feasible()) continue;
    Estimate next{.microseconds = HUGE_VAL, .obstacle = "a row would not fit in local memory"};
    if (anatomy.localBytesPerRow() + anatomy.matrixLocalBytes(16) <= localBudget(device))
      next = Estimator(exprs, anatomy, device, schedule).run();
    // An emulated unit is there to be tested, so it takes whatever it can.
    if (strategy == Strategy::Matrix && device.matrix == MatrixUnit::Emulated)
      next.microseconds = device.launchMicroseconds / 2;
    if (strategy == first ||
        (next.obstacle.empty() && (!best.obstacle.empty() || next.microseconds < best.microseconds)))
      best = next;
  }
  return best;
}

}  // namespace xir
