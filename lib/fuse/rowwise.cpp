// Which contractions a CPU makes with a row in each lane, and which way round.
#include "profile.h"

namespace xir {
namespace {

constexpr int64_t kCachedBytes = 2 << 20;
/// With no more rows than this, a product would spend much of its time on packing its right factor.
constexpr int64_t kFewRows = 256;

bool fillsLanes(const Stage& stage, Reuse reuse, const Device& device) {
  return extentOf(stage, reuse.rows) >= 2 * device.lanes;
}

bool fitsRowwise(const Stage& stage, Reuse reuse, const Device& device) {
  const int64_t columns = extentOf(stage, reuse.columns);
  return fillsLanes(stage, reuse, device) && columns <= kMostRowwiseColumns &&
         saturatingMul(columns * bytesOf(stage.type), xirrt::countOf(stage.reduced)) <= kCachedBytes;
}

}  // namespace

Reuse reuseOnDevice(const ExprPool& exprs, const Stage& stage, const Device& device) {
  const Reuse reuse = reuseOf(exprs, stage, stage.body), turned{reuse.columns, reuse.rows};
  if (!device.simd || !reuse.isContraction() || isFixed(stage.order) || fitsRowwise(stage, reuse, device))
    return reuse;
  const int64_t rows = extentOf(stage, reuse.rows);
  const bool rightIsLargest = rows < extentOf(stage, reuse.columns) && rows <= xirrt::countOf(stage.reduced);
  return rightIsLargest && rows <= kFewRows && fillsLanes(stage, turned, device) ? turned : reuse;
}

Uses rowwiseColumns(const ExprPool& exprs, const Stage& stage, const Device& device) {
  if (!device.simd || !stage.isReduction() || isFixed(stage.order)) return {};
  const Reuse reuse = reuseOnDevice(exprs, stage, device);
  return reuse.isContraction() && fitsRowwise(stage, reuse, device) ? reuse.columns : Uses();
}

}  // namespace xir
