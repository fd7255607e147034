// A lane holds four neighbours of every sixteen terms or columns, so that its loads and stores are wide. The
// unit deals them out otherwise, but a sum does not care for the order of its terms, nor a product for that
// of its columns: the right factor is permuted to match as it is staged.
#include "matrix.h"

#include <algorithm>

namespace xir {
namespace {

using enum Operator;

/// Operands are fit between these. Below, the low piece would lose bits; above, products could overflow.
constexpr float kLeastFit = 0x1p-100F;
constexpr double kGreatestFit = 0x1p60;
/// Lifts every weight in 0..1 into that range.
constexpr double kWeightScale = 0x1p50;

/// Orders magnitudes as signed integers, with zero last.
constexpr int32_t smallnessOf(float value) { return int32_t(std::bit_cast<uint32_t>(value) * 2 + INT32_MAX); }

/// Where the sum for a lane's column `item` of row `half` stands among the unit's.
int64_t sumOf(int half, int64_t item) { return item / 2 * 4 + half * 2 + item % 2; }

}  // namespace

std::array<Instr*, 2> MatrixUnitUse::split(Instr* value) {
  KernelBuilder& b = shop_.builder;
  const auto n = [&](int64_t whole) { return b.literal(Number::of(Scalar::I32, whole)); };
  // Rounds away the 13 bits that tf32 lacks. The rest is exact, and the unit drops at most its last bit.
  Instr* rounded =
      b.apply(BitAnd, {b.apply(Add, {b.apply(Bits, Scalar::I32, {value}), n(0x1000)}), n(-0x2000)});
  Instr* high = b.apply(Bits, Scalar::F32, {rounded});
  return {high, b.apply(Sub, {value, high})};
}

void MatrixUnitUse::beginTests() {
  KernelBuilder& b = shop_.builder;
  greatest_ = b.declareVariable("greatest", b.literal(Number::of(Scalar::F32, 0)));
  least_ = b.declareVariable("least", b.literal(Number::of(Scalar::I32, INT32_MAX)));
}

// A NaN passes both tests, and gives NaN on the unit as it would in a plain loop.
void MatrixUnitUse::test(std::span<Instr* const> operands) {
  KernelBuilder& b = shop_.builder;
  Instr *greatest = b.load(greatest_), *least = b.load(least_);
  for (Instr* operand : operands) {
    Instr* bits = b.apply(Bits, Scalar::I32, {operand});
    greatest = b.apply(Max, {greatest, b.apply(Abs, {operand})});
    least = b.apply(
        Min,
        {least, b.apply(Add, {b.apply(Add, {bits, bits}), b.literal(Number::of(Scalar::I32, INT32_MAX))})});
  }
  b.store(greatest_, 0, greatest);
  b.store(least_, 0, least);
}

Instr* MatrixUnitUse::anyUnfit() {
  KernelBuilder& b = shop_.builder;
  Instr* large = b.apply(Gt, {b.load(greatest_), b.literal(Number::ofReal(Scalar::F32, kGreatestFit))});
  Instr* small = b.apply(Lt, {b.load(least_), b.literal(Number::of(Scalar::I32, smallnessOf(kLeastFit)))});
  return shop_.teams.reduce(b.apply(Or, {large, small}), Or, {b.kernel().lanes});
}

Memory* MatrixUnitUse::localFor(const Member& member, int64_t items) {
  Memory*& memory = locals_[&member];
  if (!memory)
    memory = shop_.builder.declare({.space = Memory::Space::Local,
                                    .type = member.stage->type,
                                    .name = "tiles_" + member.stage->origin.name});
  memory->size = std::max(memory->size, items);
  return memory;
}

ProductSweep::ProductSweep(RowTile& tile, MatrixUnitUse& unit, const Member& member, const Spread& blocks)
    : tile_(tile),
      builder_(tile.shop.builder),
      unit_(unit),
      member_(member),
      product_(*tile.anatomy.factsOf(member).product),
      type_(member.stage->type),
      splits_(type_ == Scalar::F32 && !unit.plain),
      terms_(product_.streamed ? matrixSpread(product_.depth, kDeepestStreamedProduct) : blocks),
      columns_(tile.columnsOf(member)),
      blocks_(blocks.blocks()),
      pieces_(splits_ ? 2 : 1),
      staged_(stagedItems()),
      left_(tile, member, product_.left, 2 * terms_.items()),
      right_(tile, member, product_.right, int64_t(staged_.size())),
      local_(unit.localFor(member, std::min<int64_t>(2, blocks_) * pieces_ * pieceItems())) {
  if (splits_ || product_.streamed) chunk_ = declareSums("chunk");
  if (!product_.streamed) {
    totals_ = declareSums("totals");
    for (int64_t i = 0; i < totals_->size; ++i)
      builder_.store(totals_, i, builder_.literal(Number::identityOf(Add, type_)));
  }
  loadLeft(0);
  loadRight(0);
  stageRight(0);
  loadRight(1);
  if (product_.streamed) {
    resident_ = takeLeft(0);
    if (splits_) unit_.test(resident_);
  }
}

Memory* ProductSweep::declareSums(const char* name) {
  return builder_.declare(
      {.space = Memory::Space::Private, .type = type_, .size = 2 * columns_.items(), .name = name});
}

/// Lanes follow whichever of the terms and the columns is contiguous in memory. Either way they write whole
/// rows of banks.
std::vector<ProductSweep::Staged> ProductSweep::stagedItems() const {
  const Stage& stage = *member_.stage;
  bool alongTerms = false;
  tile_.shop.exprs.forEachNode({&product_.right, 1}, [&](Expr e) {
    alongTerms |= e->isRead() && meets(e->uses, product_.columns) &&
                  strideAlong(stage, e->index, stage.reducedBits()) == 1;
  });
  const int64_t width = columns_.tile(), units = pieceItems() / 4, lanes = builder_.kernel().lanes;
  std::vector<Staged> items;
  for (int64_t first = 0; first < units; first += lanes) {
    const Index number = builder_.laneId() + first;
    const Index unit = within(number, units);
    const Index n = (alongTerms ? unit / 4 : unit) % width;
    const Index column = n / 16 * 16 + n % 8 / 2 * 4 + n / 8 % 2 * 2 + n % 2;
    for (int64_t i = 0; i < 4; ++i) {
      const Index group = unit / (4 * width);
      const Index lane = alongTerms ? unit % 4 : i, neighbour = alongTerms ? i : unit / width % 4;
      items.push_back({group * 16 + lane * 4 + neighbour, column,
                       ((group * 4 + neighbour) * width + n) * 4 + lane, builder_.negative(number + -units)});
    }
  }
  return items;
}

Point ProductSweep::rightPoint(Index block, const Staged& item) const {
  const Point point =
      tile_.pointOf(member_, 0)
          .with(member_.stage->reducedBits(), within(termBlock(block), blocks_) * terms_.tile() + item.term);
  if (tile_.anatomy.soleContraction())
    return point.withRows(tile_.layout.fastAxes, tile_.fastBlock * columns_.tile() + item.column);
  return point.with(product_.columns,
                    (product_.streamed ? within(block, blocks_) * columns_.tile() : 0) + item.column);
}

Point ProductSweep::leftPoint(Index block, int half, int64_t item) const {
  const Index term = terms_.position(within(termBlock(block), blocks_), builder_.laneId() % 4, item);
  Point point =
      tile_.pointOf(member_, half * int(tile_.slots.size() / 2)).with(member_.stage->reducedBits(), term);
  point.item = item + (termBlock(block).isConstant() ? termBlock(block).constant() * terms_.items() : 0);
  return point;
}

Instr* ProductSweep::padded(Instr* value, Index term, double padding) {
  return builder_.apply(Select, {builder_.negative(term + -terms_.extent), value,
                                 builder_.literal(Number::ofReal(type_, padding))});
}

void ProductSweep::loadRight(Index block) {
  for (size_t i = 0; i < staged_.size() && exists(block); ++i)
    right_.load(int64_t(i), rightPoint(block, staged_[i]));
}

void ProductSweep::stageRight(Index block) {
  if (!exists(block)) return;
  std::vector<Instr*> values;
  for (size_t i = 0; i < staged_.size(); ++i) {
    const Index term = termBlock(within(block, blocks_)) * terms_.tile() + staged_[i].term;
    values.push_back(padded(right_.take(int64_t(i), rightPoint(block, staged_[i])), term, 0.0));
  }
  if (splits_) unit_.test(values);
  for (size_t i = 0; i < staged_.size(); ++i) {
    const auto parts = splits_ ? unit_.split(values[i]) : std::array{values[i], values[i]};
    for (int64_t piece = 0; piece < pieces_; ++piece) {
      builder_.store(local_, (block % 2 * pieces_ + piece) * pieceItems() + staged_[i].offset, parts[piece],
                     staged_[i].mask);
    }
  }
}

void ProductSweep::loadLeft(Index block) {
  for (int64_t i = 0; i < 2 * terms_.items() && exists(block); ++i) {
    left_.load(i, leftPoint(block, int(i / terms_.items()), i % terms_.items()));
  }
}

std::vector<Instr*> ProductSweep::takeLeft(Index block) {
  std::vector<Instr*> values;
  for (int64_t i = 0; i < 2 * terms_.items(); ++i) {
    const int64_t item = i % terms_.items();
    Instr* value = left_.take(i, leftPoint(block, int(i / terms_.items()), item));
    values.push_back(padded(value, terms_.position(termBlock(block), builder_.laneId() % 4, item), -0.0));
  }
  return values;
}

void ProductSweep::multiply(Index block, const std::vector<Instr*>& left, Memory* sums) {
  TileProduct product{
      .sums = sums, .columns = columns_.tile(), .accumulates = sums == totals_, .plain = unit_.plain};
  std::vector<Instr*> operands;
  // The small products go first, while the sums are too small for the unit's truncation to matter.
  using Pieces = std::vector<std::array<int, 2>>;
  for (const auto [leftPiece, rightPiece] : splits_ ? Pieces{{1, 0}, {0, 1}, {0, 0}} : Pieces{{0, 0}}) {
    for (int64_t item = 0; item < terms_.items(); item += 2) {
      product.offsets.push_back(rightPiece * pieceItems() + item * 4 * columns_.tile());
      for (const int64_t i : {item, item + terms_.items(), item + 1, item + 1 + terms_.items()}) {
        operands.push_back(splits_ ? unit_.split(left[i])[leftPiece] : left[i]);
      }
    }
  }
  builder_.multiply(std::move(product), std::move(operands), local_, block % 2 * pieces_ * pieceItems(), [&] {
    if (!product_.streamed) loadLeft(block + 1);
    stageRight(block + 1);
    loadRight(block + 2);
  });
}

void ProductSweep::produce(Index block) {
  multiply(block, resident_, chunk_);
  tile_.allocate(member_);
  for (int half = 0; half < 2; ++half) {
    Point point = tile_.pointOf(member_, half);
    for (point.item = 0; point.item < columns_.items(); ++point.item)
      tile_.keep(point, builder_.load(chunk_, sumOf(half, point.item)), nullptr);
  }
}

void ProductSweep::accumulate(Index block) {
  const std::vector<Instr*> left = takeLeft(block);
  if (!splits_) return multiply(block, left, totals_);
  unit_.test(left);
  multiply(block, left, chunk_);
  std::vector<Instr*> sums(totals_->size);
  for (int64_t i = 0; i < totals_->size; ++i)
    sums[i] = builder_.apply(Add, {builder_.load(totals_, i), builder_.load(chunk_, i)});
  for (int64_t i = 0; i < totals_->size; ++i) builder_.store(totals_, i, sums[i]);
}

void ProductSweep::accumulateWeights(Index block, std::vector<Instr*> weights,
                                     std::span<Instr* const> decay) {
  const auto real = [&](double value) { return builder_.literal(Number::ofReal(type_, value)); };
  for (size_t i = 0; i < weights.size(); ++i) {
    const Index term = terms_.position(block, builder_.laneId() % 4, int64_t(i) % terms_.items());
    weights[i] = padded(builder_.apply(Mul, {weights[i], real(kWeightScale)}), term, 0.0);
  }
  multiply(block, weights, chunk_);
  for (int64_t i = 0; i < totals_->size; ++i) {
    Instr* kept = builder_.apply(Mul, {builder_.load(totals_, i), decay[i / 2 % 2]});
    builder_.store(totals_, i, builder_.apply(Fma, {builder_.load(chunk_, i), real(1 / kWeightScale), kept}));
  }
}

Instr* ProductSweep::total(int half, int64_t item) { return builder_.load(totals_, sumOf(half, item)); }

}  // namespace xir
