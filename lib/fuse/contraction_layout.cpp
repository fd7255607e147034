// Register tiles for contractions: as large as registers and local memory allow while the device stays full.
#include <algorithm>

#include "profile.h"
#include "xir/fuse/cost.h"
#include "xir/fuse/fuse.h"
#include "xir/fuse/halves.h"

namespace xir {
namespace {

/// A unit's registers give each of two work-groups' lanes this many, of which addresses take some.
constexpr int64_t kSharedRegisters = 128, kAddressRegisters = 24;
/// The unit rounds toward zero, so the sums of so few terms are added up outside it.
constexpr int64_t kLongestChunk = 32;

/// A product of no more terms than this spends as long on its results, so its tiles are small enough to share
/// a unit.
constexpr int64_t kShortProduct = 256;
/// A tile's left factor takes as long as so many of its columns.
constexpr int64_t kHalvesLeftCost = 48, kPiecesLeftCost = 64, kDoubleLeftCost = 24;

void assignContraction(Layout& layout, const Anatomy& anatomy, Uses rows, Uses columns) {
  const Member& member = *anatomy.soleContraction();
  layout.assign(anatomy.group(), member.asRows(columns), member.asRows(rows));
}

struct Footprint {
  int64_t registers = 0, localBytes = 0;
};

/// Of the products together. One that follows a streamed product shares its sweep; the others take turns.
Footprint footprintOf(const Anatomy& anatomy, const Layout& layout, const Device& device,
                      bool halves = true) {
  const bool storesRows = std::ranges::any_of(anatomy.group().members, [](const Member& member) {
    return member.stored && member.stage->isMap() && !member.isSmall();
  });
  Footprint total, streaming;
  for (const Member& member : anatomy.group().members) {
    const auto& product = anatomy.factsOf(member).product;
    if (!product) continue;
    const int64_t bytes = bytesOf(member.stage->type), lead = layout.staggered ? 2 : 1;
    const int64_t columns = columnsOf(anatomy, layout, member).tile();
    const int64_t terms = termsOf(anatomy, layout, member).tile();
    const bool halved = isWorthHalving(anatomy, member, device);
    const int64_t pieceBytes = halves && halved ? 4 : 8;
    const int64_t tile = pieceBytes * terms * columns;
    const int64_t blocks =
        product->streamed ? ceilDiv(product->width, columns) : ceilDiv(product->depth, terms);
    // The pieces of each left item, and the sums. Those of a streamed block need room to be worked on.
    const int64_t room = storesRows ? 8 : pieceBytes == 4 ? 4 : 3;
    const int64_t sums = product->streamed ? columns * bytes * room / 16 : columns;
    Footprint own{terms * pieceBytes / 8 + sums, std::min(blocks, lead + layout.depth) * tile};
    if (layout.depth == 0 || !isWorthPacking(anatomy, member, device) || (halved && !halves)) {
      own.localBytes = (lead + 1) * tile +
                       layout.depth * roundUp(terms * columns, terms * columns > 2048 ? 4096 : 1024) * bytes;
      own.registers += terms * columns / 256;
    }
    const bool copiesLeft = !product->streamed && std::ranges::any_of(member.stage->reads, [&](Expr read) {
      return !anatomy.memberOf(read->stage) && meets(read->uses, product->rows) &&
             meets(read->uses, member.stage->reducedBits());
    });
    if (copiesLeft) own.localBytes += layout.depth * kMatrixRows * terms * bytes;
    total = {std::max(total.registers, streaming.registers + own.registers),
             std::max(total.localBytes, streaming.localBytes + own.localBytes)};
    if (product->streamed)
      streaming = {streaming.registers + own.registers, streaming.localBytes + own.localBytes};
  }
  total.registers += kAddressRegisters;
  return total;
}

/// What each of `resident` work-groups has for its tiles. An emulated unit needs some for itself.
int64_t localBytesOf(const Device& device, int64_t resident) {
  return device.localBytes / resident - (device.ptx ? 1024 : 8192);
}

/// Shrinks the chunks until `resident` work-groups fit on a unit with copies at least `leastDepth` blocks
/// ahead; false if they never do.
bool fitChunks(Layout& layout, const Anatomy& anatomy, const Device& device, const KernelChoice& choice,
               int64_t resident, int64_t leastDepth) {
  const int64_t registers = 2 * kSharedRegisters / resident;
  // Rings of fetched tiles are the cheapest to count round if their length is a power of two.
  const bool fetches = std::ranges::all_of(anatomy.group().members, [&](const Member& member) {
    return !anatomy.factsOf(member).product || isWorthPacking(anatomy, member, device);
  });
  const std::vector<int64_t> depths = !fetches           ? std::vector<int64_t>{4, 3, 2, 1, 0}
                                      : layout.staggered ? std::vector<int64_t>{6, 4, 3, 2, 1, 0}
                                                         : std::vector<int64_t>{3, 2, 1, 0};
  using Sizes = std::pair<int64_t, int64_t>;
  for (const auto& [chunk, columns] : {Sizes{kLongestChunk, 128},
                                       {kLongestChunk, 64},
                                       {kLongestChunk, 48},
                                       {kLongestChunk, 32},
                                       {kLongestChunk, 16},
                                       {16, 64},
                                       {16, 32},
                                       {16, 16}}) {
    layout.chunk = choice.chunk ? std::clamp<int64_t>(choice.chunk, 16, chunk) : chunk;
    layout.columns = choice.columns ? std::clamp<int64_t>(choice.columns, 16, columns) : columns;
    for (const int64_t depth : depths) {
      if (depth < leastDepth) break;
      layout.depth = depth;
      const Footprint footprint = footprintOf(anatomy, layout, device);
      const bool forced = choice.resident && (choice.chunk || choice.columns);
      Layout shallow = layout;
      shallow.depth = std::min<int64_t>(layout.depth, 1);
      const int64_t bytes =
          std::max(footprint.localBytes, footprintOf(anatomy, shallow, device, false).localBytes);
      if ((forced || footprint.registers <= registers) && bytes <= localBytesOf(device, resident))
        return true;
    }
  }
  layout.depth = 0;
  return false;
}

/// Halves take so little time on the unit that only a tile two panels wide keeps up with their loads.
void layOutHalves(Layout& layout, const MatrixProduct& product, const Device& device,
                  const KernelChoice& choice) {
  const auto widen = [&](int64_t width) {
    const int64_t step = width > kWidestProduct ? 32 : 16;
    layout.fast = matrixSpread(product.width, width, layout.vector);
    layout.fast.unroll = roundUp(layout.fast.tile(), step) / 16;
    return ceilDiv(layout.tiles(), device.units) * (layout.fast.tile() + kHalvesLeftCost);
  };
  int64_t best = choice.columns ? std::max<int64_t>(16, choice.columns) : 2 * kWidestProduct;
  for (int64_t width = best - 32; width >= 96 && !choice.columns; width -= 32)
    best = widen(width) < widen(best) ? width : best;
  widen(best);
  layout.chooseBand(16);
  layout.chunk = kLongestChunk;
  layout.resident = 1;
  const int64_t buffers = localBytesOf(device, 1) / (4 * layout.chunk * (kMatrixRows + layout.fast.tile()));
  layout.staggered = buffers > 3;
  layout.depth = std::clamp<int64_t>(buffers - (layout.staggered ? 2 : 1), 0, 4);
}

/// Of a sole product.
void chooseColumns(Layout& layout, const Anatomy& anatomy, const Device& device, const KernelChoice& choice) {
  const Member& member = *anatomy.soleContraction();
  const MatrixProduct& product = anatomy.factsOf(member).product.value();
  const Scalar type = member.stage->type;
  // A narrower tile pays for its left factor more often, but may leave the last wave of tiles fuller.
  const int64_t widest = choice.columns ? std::max<int64_t>(16, choice.columns)
                         : localBudget(device) < 64 << 10 || product.depth <= kShortProduct
                             ? kWidestProduct / 2
                             : kWidestProduct;
  const auto time = [&](int64_t width) {
    layout.fast = matrixSpread(product.width, width, layout.vector);
    return ceilDiv(layout.tiles(), device.units) *
           (layout.fast.tile() + (type == Scalar::F32 ? kPiecesLeftCost : kDoubleLeftCost));
  };
  int64_t best = widest;
  for (int64_t width = widest - 16; width >= 32 && !choice.columns; width -= 16)
    best = time(width) < time(best) ? width : best;
  layout.fast = matrixSpread(product.width, best, layout.vector);
  // Eight neighbours for each lane let the right factor be staged four columns at a time.
  if (layout.fast.unroll % 2 == 0 && type == Scalar::F32 && !isWorthPacking(anatomy, member, device) &&
      product.depth > kShortProduct)
    layout.fast = {product.width, 8, 4, layout.fast.unroll / 2};
  layout.chooseBand(12);
}

void chooseResidence(Layout& layout, const Anatomy& anatomy, Scalar type, const Device& device,
                     const KernelChoice& choice) {
  // While one warp group is on the unit, another must be doing everything else. Two work-groups on a unit
  // manage that unasked; one has to make its halves take turns.
  const bool warpGroups = device.matrix != MatrixUnit::Warp;
  const bool shares = choice.resident ? choice.resident > 1 : layout.tiles() > device.units;
  layout.resident =
      warpGroups && shares &&
              fitChunks(layout, anatomy, device, choice, std::max<int64_t>(2, choice.resident), 2)
          ? std::max<int64_t>(2, choice.resident)
          : 1;
  if (layout.resident > 1) return;
  // With f64 there is no splitting, and so too little else to be worth the turns.
  layout.staggered = warpGroups && type == Scalar::F32;
  if (fitChunks(layout, anatomy, device, choice, 1, 2)) return;
  layout.staggered = false;
  if (!fitChunks(layout, anatomy, device, choice, 1, 2)) fitChunks(layout, anatomy, device, choice, 1, 0);
}

}  // namespace

Layout withoutHalves(Layout layout, const Anatomy& anatomy, const Device& device) {
  if (std::ranges::none_of(anatomy.group().members,
                           [](const Member& member) { return member.halves != nullptr; }))
    return layout;
  // Pieces take twice the room, and are split in the kernel.
  if (anatomy.soleContraction()) layout.chunk = 16;
  while (layout.depth > 1 &&
         footprintOf(anatomy, layout, device, false).localBytes > localBytesOf(device, layout.resident))
    --layout.depth;
  return layout;
}

void layOutStaged(Layout& layout, ExprPool& exprs, const Anatomy& anatomy, const Profile& profile,
                  const Device& device, int64_t lanes, const KernelChoice& choice) {
  const Stage& stage = *anatomy.soleContraction()->stage;
  const Reuse reuse = anatomy.factsOf(*anatomy.soleContraction()).reuse;
  assignContraction(layout, anatomy, reuse.rows, reuse.columns);
  Spread &rows = layout.slow, &columns = layout.fast;
  for (int64_t n = 2; n <= lanes; n *= 2) {
    const bool across =
        rows.blocks() == 1 || (columns.blocks() > layout.vector && columns.lanes <= rows.lanes);
    (across ? columns : rows).lanes *= 2;
  }
  const int64_t sums = std::min(device.accumulators * 4 / profile.itemBytes / profile.chains,
                                2 * kUnrolledSize / profile.operations);
  for (int64_t n = 2; n <= sums && rows.blocks() * columns.blocks() > 1; n *= 2) {
    const bool across = rows.blocks() == 1 || (columns.blocks() > 1 && columns.unroll <= rows.unroll);
    (across ? columns : rows).unroll *= 2;
  }
  const auto bytesShared = [&](Uses axes) {
    int64_t bytes = 0;
    for (Expr operand : operandsSharedAlong(exprs, stage.body, stage.reducedBits(), axes))
      bytes += bytesOf(operand->type);
    return bytes;
  };
  const int64_t alongRows = bytesShared(reuse.columns), alongColumns = bytesShared(reuse.rows);
  const auto bytesPerTerm = [&] {
    return std::max<int64_t>(1, 2 * (alongRows * (rows.tile() + 4) + alongColumns * (columns.tile() + 4)));
  };
  while (layout.slots() > 1 &&
         (layout.tiles() * 5 < device.units * 4 || bytesPerTerm() * 8 > device.localBytes)) {
    (columns.unroll == 1 || (rows.unroll > 1 && rows.tile() >= columns.tile()) ? rows : columns).unroll /= 2;
  }
  layout.bytesPerTerm = bytesPerTerm();
  // A small tile needs more terms between barriers to cover the latency of its loads.
  layout.chunk = std::min(choice.chunk         ? choice.chunk
                          : layout.slots() > 8 ? 16
                                               : 32,
                          powerOfTwoBelow(device.localBytes / bytesPerTerm()));
  for (Spread* side : {&rows, &columns}) {
    side->vector = std::min(side->unroll, layout.vector);
    side->unroll /= side->vector;
  }
  layout.chooseBand(8);
  layout.resident = 2;
}

void layOutMatrix(Layout& layout, const Anatomy& anatomy, const Device& device, const KernelChoice& choice) {
  const Member& first = *std::ranges::find_if(
      anatomy.group().members, [&](const Member& m) { return anatomy.factsOf(m).product.has_value(); });
  const MatrixProduct& product = anatomy.factsOf(first).product.value();
  layout.vector = 16 / bytesOf(first.stage->type);
  if (anatomy.soleContraction()) {
    assignContraction(layout, anatomy, product.rows, product.columns);
  } else {
    layout.assign(anatomy.group(), first.asRows(product.rows));
    layout.team = 4;
  }
  Spread& rows = anatomy.soleContraction() ? layout.slow : layout.fast;
  rows.lanes = kMatrixRows / 2;
  const auto alongRows = [&](Expr read) {
    return meets(read->uses, first.stage->reducedBits()) &&
           strideAlong(*first.stage, read->index, product.rows) == 1;
  };
  (std::ranges::any_of(first.stage->reads, alongRows) ? rows.vector : rows.unroll) = 2;
  if (anatomy.soleContraction()) {
    if (isWorthHalving(anatomy, first, device)) return layOutHalves(layout, product, device, choice);
    chooseColumns(layout, anatomy, device, choice);
  }
  chooseResidence(layout, anatomy, first.stage->type, device, choice);
}

void layOutSimdContraction(Layout& layout, const Anatomy& anatomy, const Profile& profile,
                           const Device& device, const KernelChoice& choice) {
  const Stage& stage = *anatomy.soleContraction()->stage;
  const Reuse reuse = anatomy.factsOf(*anatomy.soleContraction()).reuse;
  assignContraction(layout, anatomy, reuse.rows, reuse.columns);
  layout.fast.lanes = std::min(simdLanes(device, stage.type), powerOfTwoAbove(layout.fast.extent));
  layout.fast.unroll = std::min(simdTileVectors(device), layout.fast.blocks());
  const int64_t rows = std::min(device.accumulators, kUnrolledSize / profile.operations) / layout.fast.unroll;
  layout.slow.unroll = choice.rowsPerLane ? choice.rowsPerLane : std::clamp<int64_t>(rows, 1, 6);
  // A band's rows share the second-level cache with one panel. Rows too long for that come from the third,
  // and a taller band then fetches the panels from memory less often.
  constexpr int64_t kBandBytes = 256 << 10, kTallBand = 32;
  const int64_t cached =
      kBandBytes / (layout.slow.unroll * xirrt::countOf(stage.reduced) * profile.itemBytes);
  layout.chooseBand(cached >= 4 ? cached : kTallBand);
}

Spread matrixSpread(int64_t extent, int64_t chunk, int64_t vector) {
  const int64_t even = roundUp(ceilDiv(extent, ceilDiv(extent, chunk)), 16);
  return {.extent = extent, .vector = vector, .lanes = 4, .unroll = even / 4 / vector};
}

Spread termsOf(const Anatomy& anatomy, const Layout& layout, const Member& product) {
  const MatrixProduct& shape = anatomy.factsOf(product).product.value();
  return shape.streamed ? matrixSpread(shape.depth, kDeepestStreamedProduct, layout.vector)
                        : chooseSweep(anatomy, layout, product).reduced;
}

std::pair<Index, Index> rightItemAt(Index offset, const Spread& columns, Scalar type) {
  const int64_t run = termsInRun(type), pair = columns.vector / 2;
  const Index n = offset / run % columns.tile(), slice = offset / (run * columns.tile());
  const Index term =
      type == Scalar::F32 ? slice / 4 * 16 + offset % 4 * 4 + slice % 4 : slice * 8 + offset % 8;
  return {term, n / (8 * pair) * (8 * pair) + n % 8 * pair + n / 8 % pair};
}

bool isWorthPacking(const Anatomy& anatomy, const Member& member, const Device& device) {
  constexpr int64_t kLeastSharers = 8;
  const auto& product = anatomy.factsOf(member).product;
  // Packed tiles are fetched whole, which older devices cannot do quickly.
  if (!product || device.matrix == MatrixUnit::Warp || innermostLoop(product->right->uses) >= 0 ||
      member.stage->body->guard || !canAffordCopy(*member.stage, ~product->rows))
    return false;
  double work = 0;
  for (const Member& other : anatomy.group().members) work += other.stage->points();
  return extentOf(*member.stage, product->rows) >= kLeastSharers * kMatrixRows &&
         work > 8 * device.launchMicroseconds * device.gigaopsPerSecond * 1e3;
}

Spread columnsOf(const Anatomy& anatomy, const Layout& layout, const Member& product) {
  const MatrixProduct& shape = anatomy.factsOf(product).product.value();
  if (anatomy.soleContraction()) return layout.fast;
  return matrixSpread(shape.width, shape.streamed ? layout.columns : kWidestProduct, layout.vector);
}

}  // namespace xir
