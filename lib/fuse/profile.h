// What a group asks of its layout.
#pragma once

#include <numeric>
#include <set>

#include "xir/fuse/layout.h"

namespace xir {

/// Operations that unrolling may grow a kernel to.
inline constexpr int64_t kUnrolledSize = 3000;
/// Items of a row that a lane aims for, and the most that it keeps in registers between sweeps.
inline constexpr int64_t kItemsPerLane = 16, kResidentItems = 32;
/// The totals of a rowwise contraction, a vector for each column, are on a thread's stack.
inline constexpr int64_t kMostRowwiseColumns = 8192;

/// The largest power of two, up to `most`, that divides `extent`.
inline int64_t vectorFor(int64_t extent, int64_t most) { return std::gcd(extent, most); }

struct Profile {
  std::vector<double> loadsAlongRow, storesAlongRow;  ///< Bytes that are contiguous along each row axis.
  double bytesAlongTeam = 0;
  int64_t naturalTeam = 1;
  int64_t widest = 1;        ///< The most items of one row that lanes can share out.
  int64_t largestSmall = 1;  ///< The most sums that a lane holds for one row.
  int64_t smallItems = 0;    ///< Of one row, in the small members that have several.
  int64_t operations = 1;    ///< For one item of every member.
  int costliest = 0;         ///< For one item of any member that a sweep makes.
  double work = 0;           ///< For one row.
  int itemBytes = 4, sweeps = 0, orderedSweeps = 0;
  Uses sharedAlong;               ///< Row axes along which a streamed operand stays the same.
  bool streamsRows = false;       ///< Some operand is another for each row and each term.
  bool oneAxis = true;            ///< No sweep has both inner items and terms.
  int64_t chains = 1;             ///< The most that a sum in a fixed order has.
  std::set<Scalar> orderedTypes;  ///< Of the sums in a fixed order.
  bool flatRows = true;           ///< Every access runs on from the end of the last row axis to its start.
  double bytes = 0;               ///< That the group loads and stores, but for lookups.
  bool loops = false, countsByRow = false;
};

Profile profileOf(ExprPool& exprs, const Anatomy& anatomy);

/// Whether `offset` takes the same step from the end of each of `axes` to its start as it does along the
/// last.
bool isFlatAlong(const Stage& stage, Index offset, Uses axes);

/// Whether a reduction's operands are contiguous along its inner axes, rather than along its terms.
bool innerIsContiguous(const Member& member);

/// The layouts of the strategies that are for contractions.
void layOutStaged(Layout& layout, ExprPool& exprs, const Anatomy& anatomy, const Profile& profile,
                  const Device& device, int64_t lanes, const KernelChoice& choice);
void layOutMatrix(Layout& layout, const Anatomy& anatomy, const Device& device, const KernelChoice& choice);
void layOutSimdContraction(Layout& layout, const Anatomy& anatomy, const Profile& profile,
                           const Device& device, const KernelChoice& choice);

}  // namespace xir
