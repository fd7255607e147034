#include "xir/fuse/cost.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace xir {
namespace {

/// Instructions for each term of a contraction, by how its operands reach the lanes: from register tiles,
/// from cache with a few sums in registers, or from cache alone.
constexpr double kTiledTerm = 1.4, kUnrolledTerm = 2.5, kUntiledTerm = 6;
/// The same on the matrix unit, where an f32 term is three products.
constexpr double kWarpGroupTerm = 0.5, kWarpTerm = 0.9, kDoubleTerm = 1.1;
/// To split and test one operand of those.
constexpr double kOperandCost = 4;
/// A unit may draw this many times its share of the memory's bandwidth.
constexpr double kBandwidthHeadroom = 2;
/// A row of more items than this is read again by each sweep, so a kernel takes only so many sweeps of one.
constexpr int64_t kLongRow = 8192;
constexpr int kMostSweeps = 96, kMostLongSweeps = 12;

class Estimator {
 public:
  Estimator(ExprPool& exprs, const Anatomy& anatomy, const Device& device)
      : exprs_(exprs), anatomy_(anatomy), device_(device), rows_(double(anatomy.group().rowCount())) {}

  Estimate run() {
    Estimate result{.strategy = anatomy_.strategy()};
    double arithmetic = 0, memoryShare = 0;
    int sweeps = 0, longSweeps = 0;
    std::vector<double> trips = {1};
    for (const Member& member : anatomy_.group().members) {
      const Stage& stage = *member.stage;
      if (stage.kind == Stage::Kind::State) trips.push_back(trips.back() * expectedTrips(stage));
      if (stage.kind == Stage::Kind::Result) trips.pop_back();
      const double share = shareOf(member);
      const int cost = stage.body ? exprs_.cost(stage.body, 0) +
                                        (stage.isReduction() && !stage.body->is(Operator::Product) ? 1 : 0)
                                  : 0;
      arithmetic += trips.back() * stage.points() * instructionsPerPoint(member, cost) / share;
      result.flops += trips.back() * stage.points() * flopsPerPoint(stage);
      memoryShare = std::max(memoryShare, share);
      countTraffic(member);
      const int64_t width = widthOf(member);
      sweeps +=
          width > 1 && (stage.isReduction() || anatomy_.factsOf(member).storage != Storage::None) ? 1 : 0;
      longSweeps += width > kLongRow && (!stage.isMap() || member.stored) && member.isSmall() ? 1 : 0;
    }
    for (const auto& [pattern, bytes] : reads_) stored_ += std::min(bytes, double(pattern.first->bytes()));
    result.bytes = stored_;
    const double memory =
        stored_ / (device_.gigabytesPerSecond * 1e3 * std::min(1.0, memoryShare * kBandwidthHeadroom));
    // The two overlap, but never perfectly.
    const double compute = arithmetic / (device_.gigaopsPerSecond * 1e3);
    result.microseconds =
        device_.launchMicroseconds + std::max(memory, compute) + 0.1 * std::min(memory, compute);
    if (anatomy_.localBytesPerRow() + anatomy_.matrixLocalBytes(16) > localBudget(device_))
      result.obstacle = "a row would not fit in local memory";
    if (sweeps > kMostSweeps || longSweeps > kMostLongSweeps)
      result.obstacle = "the kernel would sweep its rows too often";
    return result;
  }

 private:
  /// The items of one row that lanes can share out.
  static int64_t widthOf(const Member& member) {
    return saturatingMul(member.isSmall() ? 1 : member.innerSize(), xirrt::countOf(member.stage->reduced));
  }

  double shareOf(const Member& member) const {
    const Stage& stage = *member.stage;
    const auto units = double(device_.units);
    if (const auto& product = anatomy_.factsOf(member).product) {
      const double columns =
          anatomy_.soleContraction() ? double(std::min(product->width, kWidestProduct / 2)) : 1;
      return std::min(1.0, rows_ / columns / double(std::max(kMatrixRows, extentOf(stage, product->rows))) *
                               double(ceilDiv(extentOf(stage, product->rows), kMatrixRows)) / units);
    }
    if (anatomy_.strategy() == Strategy::Staged) return utilisation(device_, rows_ / 4, 1);
    // Where neighbours in memory are in different rows, a work-group must take several rows at once.
    const bool acrossRows = stage.isReduction() && std::ranges::any_of(stage.reads, [&](Expr read) {
                              return meets(read->uses, stage.reducedBits()) &&
                                     !anatomy_.memberOf(read->stage) &&
                                     strideAlong(stage, read->index, member.rowBits()) == 1;
                            });
    const double together = acrossRows ? std::min(rows_, 8.0) : 1;
    return utilisation(device_, rows_ / together, double(widthOf(member)) * together);
  }

  double instructionsPerPoint(const Member& member, int cost) const {
    const Stage& stage = *member.stage;
    const Anatomy::Facts& facts = anatomy_.factsOf(member);
    const bool wide = stage.type == Scalar::F64;
    if (facts.product) {
      const double padding = double(roundUp(facts.product->width, 16)) / double(facts.product->width);
      const double unit = wide                                      ? kDoubleTerm
                          : device_.matrix == MatrixUnit::WarpGroup ? kWarpGroupTerm
                                                                    : kWarpTerm;
      return padding * unit +
             (kOperandCost + exprs_.cost(facts.product->left, 2)) /
                 double(std::min(facts.product->width, kWidestProduct)) +
             (kOperandCost + exprs_.cost(facts.product->right, 2)) / double(kMatrixRows);
    }
    const double scale = wide ? 2 : 1;
    if (!facts.reuse.isContraction()) return scale * (cost + double(stage.reads.size()) / 2);
    // Work on one operand alone is shared by the terms that it goes into.
    int shared = 0;
    for (const Uses axes : {facts.reuse.rows, facts.reuse.columns}) {
      for (Expr operand : operandsSharedAlong(exprs_, stage.body, stage.reducedBits(), axes))
        shared += exprs_.cost(operand, 0);
    }
    const bool tiled =
        anatomy_.soleContraction() && (anatomy_.strategy() == Strategy::Staged || device_.simd);
    const double term = tiled                                        ? kTiledTerm
                        : member.isSmall() && member.innerSize() > 1 ? kUnrolledTerm
                                                                     : kUntiledTerm;
    const auto sharers = double(tiled ? std::min<int64_t>(extentOf(stage, facts.reuse.columns), 64)
                                      : std::min(member.innerSize(), kSmallArray));
    return scale * (std::max(1, cost - shared) - 1 + term + shared / sharers);
  }

  double flopsPerPoint(const Stage& stage) const {
    double flops = stage.isReduction() && isFloat(stage.type) ? 1 : 0;
    exprs_.forEachNode({&stage.body, 1}, [&](Expr e) {
      if (e->kind != ExprNode::Kind::Apply || !isFloat(e->type) || costOf(e->op) == 0 ||
          e->is(Operator::Select))
        return;
      flops += (e->is(Operator::Fma) ? 2 : 1) * std::min(1.0, pointsOf(stage, e->uses) / stage.points());
    });
    return flops;
  }

  static double pointsOf(const Stage& stage, Uses axes) {
    return double(extentOf(stage, axes & stage.parallelBits())) *
           double(extentOf(stage, axes & stage.reducedBits()));
  }

  void countTraffic(const Member& member) {
    const Stage& stage = *member.stage;
    if (member.stored) stored_ += double(stage.bytes());
    if (stage.source && !anatomy_.memberOf(stage.source)) stored_ += double(stage.bytes());
    for (Expr read : stage.reads) {
      if (anatomy_.memberOf(read->stage)) continue;
      // Two members share a read only if each row of theirs takes the same part of it.
      size_t pattern = 0;
      for (const int axis : member.rowAxes)
        pattern = mixHash(pattern, strideAlong(stage, read->index, axisBit(axis)));
      reads_[{read->stage, pattern}] += pointsOf(stage, read->uses) * bytesOf(read->type);
    }
  }

  struct ByStage {
    bool operator()(const std::pair<const Stage*, size_t>& a,
                    const std::pair<const Stage*, size_t>& b) const {
      return std::pair(a.first->id, a.second) < std::pair(b.first->id, b.second);
    }
  };

  ExprPool& exprs_;
  const Anatomy& anatomy_;
  const Device& device_;
  double rows_;
  double stored_ = 0;
  std::map<std::pair<const Stage*, size_t>, double, ByStage> reads_;
};

}  // namespace

double utilisation(const Device& device, double rows, double width) {
  const auto full = double(device.lanesPerUnit);
  return std::min(1.0, rows * std::min(width, full) / (double(device.units) * full));
}

Estimate estimate(ExprPool& exprs, const Group& group, const Device& device) {
  Estimate best{.microseconds = HUGE_VAL,
                .obstacle = "the lanes of one row would need different numbers of trips"};
  const bool reduces =
      std::ranges::any_of(group.members, [](const Member& member) { return member.stage->isReduction(); });
  for (const Strategy strategy : {Strategy::Rows, Strategy::Staged, Strategy::Matrix}) {
    if (strategy != Strategy::Rows && (!reduces || device.simd)) break;
    if (strategy == Strategy::Matrix && device.matrix == MatrixUnit::None) break;
    const Anatomy anatomy(exprs, group, strategy);
    if (!anatomy.feasible()) continue;
    Estimate next = Estimator(exprs, anatomy, device).run();
    // An emulated unit is there to be tested, so it takes whatever it can.
    if (strategy == Strategy::Matrix && device.matrix == MatrixUnit::Emulated)
      next.microseconds = device.launchMicroseconds / 2;
    if (!best.obstacle.empty() || (next.obstacle.empty() && next.microseconds < best.microseconds))
      best = next;
  }
  return best;
}

}  // namespace xir
