#include "xir/fuse/halves.h"

#include <algorithm>
#include <cmath>

namespace xir {
namespace {

using enum Operator;

/// A scaled peak has this exponent, so that rounding cannot take it past the greatest f16.
constexpr int kPeakExponent = 14;
/// Lines are scaled as if their peaks lay in this range, so that no result leaves f32's. The least peak of a
/// streamed product makes it exact to undo the scales.
constexpr double kLeastPeak = 0x1p-40, kLeastStreamedPeak = 0x1p-25, kGreatestPeak = 0x1p40;
/// A scaled item below the first is a gap. Below the second it loses bits, and counts as `kLossyGaps`.
constexpr double kLarge = 0x1p7, kWhole = 0x1p-2, kLossyGaps = 9;

}  // namespace

Expr Halver::unscaleOf(Expr peak) const {
  Expr raised = exprs_.apply(Max, peak, real(streamed_ ? kLeastStreamedPeak : kLeastPeak));
  Expr power = exprs_.apply(BitAnd, exprs_.apply(Bits, exprs_.apply(Min, raised, real(kGreatestPeak))),
                            exponentBits(255));
  return exprs_.apply(Bits, exprs_.apply(Sub, power, exponentBits(kPeakExponent)));
}

// A line of zeros has no gaps, since its sums are exact. A NaN gives NaN on the unit as it would in a plain
// loop.
Expr Halver::gapOf(Expr item, Expr peak, Expr unscale) const {
  const auto below = [&](double scaled) {
    return exprs_.apply(Lt, exprs_.apply(Abs, item), exprs_.apply(Mul, unscale, real(scaled)));
  };
  Expr ofZero = exprs_.cast(Scalar::F32, exprs_.apply(Ne, peak, real(0)));
  Expr ofLarge = exprs_.select(exprs_.apply(Gt, peak, real(kGreatestPeak)), real(HUGE_VAL), real(0));
  Expr lossy = exprs_.apply(And, below(kWhole), exprs_.apply(Ne, item, real(0)));
  return exprs_.select(lossy, real(kLossyGaps), exprs_.select(below(kLarge), ofZero, ofLarge));
}

Expr Halver::wordOf(Index which, Expr unscale, const std::function<Expr(Index)>& item) const {
  constexpr int64_t kBias = 127;
  Expr scale = exprs_.apply(Bits, exprs_.apply(Sub, exponentBits(2 * kBias), exprs_.apply(Bits, unscale)));
  const auto piece = [&](int64_t half) {
    Expr scaled = exprs_.apply(Mul, item(which % 2 * 2 + half), scale);
    return exprs_.select(exprs_.negative(which + -2), exprs_.apply(HighPiece, scaled),
                         exprs_.apply(LowPiece, scaled));
  };
  return exprs_.apply(PackHalves, piece(0), piece(1));
}

bool isWorthHalving(const Anatomy& anatomy, const Member& member, const Device& device) {
  // The time that a term saves, against one multiply-add's; the fewest terms that leave room for a lossy item
  // on each side; and the launches that are added.
  constexpr double kSaving = 0.19, kFewestTerms = 24, kLaunches = 4;
  if (member.stage->type != Scalar::F32 || !isWorthPacking(anatomy, member, device)) return false;
  const MatrixProduct& product = anatomy.factsOf(member).product.value();
  // What the group itself computes is often rectified, and so full of gaps.
  const bool given =
      std::ranges::none_of(member.stage->reads, [&](Expr read) { return anatomy.memberOf(read->stage); });
  if (!given || double(product.depth) < kFewestTerms) return false;
  if (!product.streamed && (!anatomy.soleContraction() || member.stage->loop)) return false;
  // A ring of two chunks of both factors.
  constexpr int64_t kLeastLocalBytes = 112 << 10;
  if (!product.streamed && device.localBytes < kLeastLocalBytes) return false;
  if (!product.streamed && !canAffordCopy(*member.stage, ~product.columns)) return false;
  const double points = member.stage->points();
  const double items = points / double(extentOf(*member.stage, product.rows)) +
                       (product.streamed ? 0 : points / double(product.width));
  return points * kSaving / (device.gigaopsPerSecond * 1e3) >
         kLaunches * device.launchMicroseconds + 12 * items / (device.gigabytesPerSecond * 1e3);
}

}  // namespace xir
