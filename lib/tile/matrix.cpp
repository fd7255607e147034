// A lane holds four neighbours of every sixteen terms or columns, so that its loads and stores are wide. The
// unit deals them out otherwise, but a sum does not care for the order of its terms, nor a product for that
// of its columns: the right factor is permuted to match as it is staged.
#include "matrix.h"

#include <algorithm>

namespace xir {
namespace {

using enum Operator;
using Side = FitnessTest::Side;

}  // namespace

ProductSweep::ProductSweep(RowTile& tile, MatrixUnitUse& unit, const Member& member, Pipeline pipeline)
    : tile_(tile),
      builder_(tile.shop.builder),
      unit_(unit),
      member_(member),
      product_(tile.anatomy.factsOf(member).product.value()),
      type_(member.stage->type),
      halved_(unit.halves && member.halves ? std::optional(HalvedProduct(tile, member)) : std::nullopt),
      splits_(type_ == Scalar::F32 && !unit.plain),
      packed_(halved_ || (member.packed && !unit.plain)),
      terms_(termsOf(tile.anatomy, tile.layout, member)),
      columns_(tile.columnsOf(member)),
      pipeline_(pipeline),
      pieces_(splits_ && !halved_ ? 2 : 1),
      buffers_(std::min(pipeline.blocks, pipeline.lead() + (packed_ ? pipeline.depth : 1))),
      staged_(stagedItems()),
      tiles_(unit.pool.take(type_, buffers_ * pieces_ * pieceItems())),
      left_(
          tile, unit.pool, member, product_.left, [this](Index block) { return leftPoints(block); },
          pipeline.blocks, product_.streamed || halved_ ? 0 : pipeline.depth, product_.rows, leftSharing()),
      right_(
          tile, unit.pool, member, product_.right, [this](Index block) { return rightPoints(block); },
          pipeline.blocks, packed_ || pipeline.blocks <= pipeline.lead() ? 0 : pipeline.depth,
          product_.columns) {
  if (packed_) {
    rightTiles_.emplace(tile.shop, halved_ ? *member.halves->right.words : *member.packed,
                        firstColumnBlock(tile, member) * (product_.streamed ? 1 : pipeline.blocks),
                        pieces_ * pieceItems(), pipeline.blocks, tiles_, buffers_);
  }
  if (halved_ && !product_.streamed) {
    const int64_t items = kMatrixRows * terms_.tile();
    leftTiles_.emplace(tile.shop, *member.halves->left.words, rowBlock(tile, member) * pipeline.blocks, items,
                       pipeline.blocks, unit.pool.take(type_, buffers_ * items), buffers_);
  }
  const int64_t panels = product_.streamed ? 1 : ceilDiv(columns_.tile(), kWidestProduct);
  if (splits_ || product_.streamed) chunk_ = declareSums("chunk", columns_.tile() / panels);
  if (!product_.streamed) totals_ = declareSums("totals", columns_.tile());
}

Memory* ProductSweep::declareSums(const char* name, int64_t columns) {
  return builder_.declare(
      {.space = Memory::Space::Private, .type = type_, .size = columns / 2, .name = name});
}

int64_t ProductSweep::sumOf(int half, int64_t item) const {
  const int64_t pair = columns_.vector / 2;
  return (item / columns_.vector * pair + item % pair) * 4 + int64_t(half) * 2 + item / pair % 2;
}

void ProductSweep::prime(int64_t block) {
  if (packed_ && pipeline_.staggered && block == -pipeline_.depth) fetch(0);
  left_.request(block + pipeline_.depth, exists(block + pipeline_.depth));
  request(block);
}

void ProductSweep::begin() {
  if (product_.streamed) {
    resident_ = padLeft(0, left_.load(0), -0.0);
    if (halved_) {
      resident_ = halved_->halveRows(resident_, unit_.fitness.value());
    } else if (splits_) {
      unit_.fitness.value().noteSmall(Side::Left, resident_);
      unit_.fitness.value().noteLarge(resident_);
    }
  }
  for (int64_t block = 0; !packed_ && block < std::min(pipeline_.lead(), pipeline_.blocks); ++block)
    stageRight(block, right_.load(block));
  for (int64_t i = 0; totals_ && i < totals_->size; ++i)
    builder_.store(totals_, i, builder_.literal(Number::identityOf(Add, type_)));
  if (!packed_ || !splits_ || halved_) return;
  const Index first = firstColumnBlock(tile_, member_) * (product_.streamed ? 1 : pipeline_.blocks);
  builder_.loop(ceilDiv(pipeline_.blocks, builder_.kernel().lanes), [&](Index round) {
    const Index block = within(round * builder_.kernel().lanes + builder_.laneId(), pipeline_.blocks);
    unit_.fitness.value().noteLeast(
        tile_.shop.evaluate(tile_.shop.exprs.read(member_.fitness, first + block)));
  });
}

/// Lanes follow whichever of the terms and the columns is contiguous in memory. Either way they write whole
/// rows of banks.
std::vector<ProductSweep::Staged> ProductSweep::stagedItems() const {
  const Stage& stage = *member_.stage;
  const bool alongTerms = std::ranges::any_of(
      streamedReads(tile_.shop.exprs, tile_.anatomy, member_, product_.right), [&](Expr read) {
        return meets(read->uses, product_.columns) &&
               strideAlong(stage, read->index, stage.reducedBits()) == 1;
      });
  const int64_t width = columns_.tile(), lanes = builder_.kernel().lanes, pair = columns_.vector / 2;
  // A lane takes four terms of as many neighbouring columns as leave no lane idle.
  const bool byColumns = !alongTerms && type_ == Scalar::F32;
  const int64_t across = byColumns ? std::min(pair, powerOfTwoBelow(pieceItems() / 4 / lanes)) : 1;
  const int64_t units = pieceItems() / 4 / across;
  std::vector<Staged> items;
  for (int64_t first = 0; first < units; first += lanes) {
    const Index number = builder_.laneId() + first;
    const Index unit = within(number, units);
    for (int64_t i = 0; i < 4 * across; ++i) {
      const Index offset = alongTerms && type_ == Scalar::F32
                               ? (unit / (4 * width) * 4 + i) * (4 * width) + unit % (4 * width)
                               : ((unit / 8 * across + i % across) * 8 + unit % 8) * 4 + i / across;
      const auto [term, column] = rightItemAt(offset, columns_, type_);
      items.push_back({term, column, offset, builder_.negative(number + -units)});
    }
  }
  return items;
}

std::vector<Point> ProductSweep::rightPoints(Index block) const {
  std::vector<Point> points;
  for (const Staged& item : staged_) {
    const Point point = tile_.pointOf(member_, 0)
                            .with(member_.stage->reducedBits(), termBlock(block) * terms_.tile() + item.term);
    const Index columnBlock = product_.streamed ? within(block, pipeline_.blocks) : 0;
    points.push_back(
        tile_.anatomy.soleContraction()
            ? point.withRows(tile_.layout.fastAxes, tile_.fastBlock * columns_.tile() + item.column)
            : point.with(product_.columns, columnBlock * columns_.tile() + item.column));
  }
  return points;
}

Point ProductSweep::leftPoint(Index block, int half, int64_t item) const {
  const Index term = terms_.position(termBlock(block), builder_.laneId() % 4, item);
  Point point =
      tile_.pointOf(member_, half * int(tile_.slots.size() / 2)).with(member_.stage->reducedBits(), term);
  point.item = termBlock(block) * terms_.items() + item;
  return point;
}

std::vector<Point> ProductSweep::leftPoints(Index block) const {
  std::vector<Point> points;
  for (int64_t i = 0; i < 2 * terms_.items(); ++i)
    points.push_back(leftPoint(block, int(i / terms_.items()), i % terms_.items()));
  return points;
}

/// Where the left factor is contiguous along its rows, a lane has only two neighbours, but its warp has
/// sixteen.
std::optional<OperandRing::Sharing> ProductSweep::leftSharing() const {
  const bool sole = tile_.anatomy.soleContraction() != nullptr;
  const Spread& rows = sole ? tile_.layout.slow : tile_.layout.fast;
  if (rows.vector != 2 || type_ != Scalar::F32) return std::nullopt;
  const Index warp = builder_.laneId() / 32, g = builder_.laneId() / 4 % 8, q = builder_.laneId() % 4;
  // The terms that a warp reads at once are neighbours here, and their rows are turned, to spread over the
  // banks.
  const auto placeOf = [&](Index term, Index row) {
    return (warp * terms_.tile() + term / 16 * 16 + term % 4 * 4 + term / 4 % 4) * 16 +
           (row + term / 8 % 2 * 8) % 16;
  };
  OperandRing::Sharing sharing;
  for (int64_t i = 0; i < 2 * terms_.items(); ++i) {
    sharing.to.push_back(placeOf(g + i / 4 * 8, q * 4 + i % 4));
    sharing.from.push_back(placeOf(terms_.position(0, q, i % terms_.items()), g * 2 + i / terms_.items()));
  }
  sharing.copied = [=, this](Index block) {
    std::vector<Point> points;
    for (int64_t i = 0; i < 2 * terms_.items(); ++i) {
      const Index row = (sole ? tile_.slowBlock : tile_.fastBlock) * kMatrixRows + warp * 16 + q * 4 + i % 4;
      points.push_back(
          tile_.pointOf(member_, 0)
              .withRows(sole ? tile_.layout.slowAxes : tile_.layout.fastAxes, row)
              .with(member_.stage->reducedBits(), termBlock(block) * terms_.tile() + g + i / 4 * 8));
    }
    return points;
  };
  return sharing;
}

Instr* ProductSweep::padded(Instr* value, Index term, double padding) {
  return builder_.apply(Select, {builder_.negative(term + -terms_.extent), value,
                                 builder_.literal(Number::ofReal(type_, padding))});
}

std::vector<Instr*> ProductSweep::padLeft(Index block, std::vector<Instr*> values, double padding) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = padded(values[i],
                       terms_.position(termBlock(block), builder_.laneId() % 4, int64_t(i) % terms_.items()),
                       padding);
  }
  return values;
}

/// The right factor's copies of one block. A ring is filled even past the last, since the loop stages from
/// it.
void ProductSweep::request(Index block) {
  const Index next = block + pipeline_.depth + pipeline_.lead();
  if (packed_) return fetch(next + -1);
  if (!next.isConstant() || next.constant() <= pipeline_.blocks + 1) right_.request(next, nullptr);
}

void ProductSweep::fetch(Index block) {
  if (leftTiles_) leftTiles_->request(block);
  rightTiles_.value().request(block);
}

void ProductSweep::stageRight(Index block, std::vector<Instr*> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = padded(values[i], termBlock(block) * terms_.tile() + staged_[i].term, 0.0);
  if (splits_) unit_.fitness.value().noteSmall(Side::Right, values);
  if (splits_ && !tile_.anatomy.soleContraction()) unit_.fitness.value().noteLarge(values);
  for (size_t i = 0; i < values.size(); ++i) {
    for (int64_t piece = 0; piece < pieces_; ++piece) {
      Instr* value =
          splits_ ? tile_.shop.evaluate.apply(piece ? LowPiece : HighPiece, type_, {values[i]}) : values[i];
      builder_.store(tiles_.memory, bufferOf(block) + piece * pieceItems() + staged_[i].offset, value,
                     staged_[i].mask);
    }
  }
}

ProductSweep::Steps ProductSweep::stepsOf(const std::vector<Instr*>& left, bool exact) {
  const auto pieceOf = [&](Operator piece, Instr* x) {
    if (exact || piece == HighPiece) return tile_.shop.evaluate.apply(piece, type_, {x});
    return builder_.apply(Sub, {x, tile_.shop.evaluate.apply(HighPiece, type_, {x})});
  };
  Steps steps;
  // The small products go first, while the sums are too small for the unit's truncation to matter.
  using Pieces = std::vector<std::pair<Operator, int64_t>>;
  for (const auto& [leftPiece, rightPiece] :
       splits_ ? Pieces{{LowPiece, 0}, {HighPiece, 1}, {HighPiece, 0}} : Pieces{{HighPiece, 0}}) {
    for (int64_t item = 0; item < terms_.items(); item += halved_ ? 4 : 2) {
      // Halves are split already, and two words of low pieces follow each two of high ones.
      const int64_t first = item + (halved_ && leftPiece == LowPiece ? 2 : 0);
      steps.offsets.push_back(item * 4 * columns_.tile() +
                              rightPiece * (halved_ ? 8 * columns_.tile() : pieceItems()));
      for (const int64_t i : {first, first + terms_.items(), first + 1, first + 1 + terms_.items()})
        steps.left.push_back(splits_ && !halved_ ? pieceOf(leftPiece, left[i]) : left[i]);
    }
  }
  return steps;
}

void ProductSweep::feed(Index block) {
  left_.request(block + pipeline_.depth, exists(block + pipeline_.depth));
  const Index next = block + pipeline_.lead();
  if (!packed_ && next.least() < pipeline_.blocks) stageRight(next, right_.take(next));
  request(block);
}

void ProductSweep::multiply(Index block, Steps steps, Memory* sums, int64_t panel) {
  // After the last block, the product that runs ahead repeats its own last.
  ProductSweep* ahead = block.least() + 1 < pipeline_.blocks ? ahead_ : nullptr;
  const Index next = block + 1 - (block + 1) / pipeline_.blocks;
  if (ahead) ahead->rightTiles_.value().receive(next);
  // The order of the two waits is free, and each kind of product has a faster one.
  if (rightTiles_ && splits_ && panel == 0) rightTiles_->receive(block);
  builder_.barrier();
  if (rightTiles_ && !splits_) rightTiles_->receive(block);
  const auto turn = [&] {
    if (pipeline_.staggered) builder_.barrier();
    if (panel == 0) feed(block);
    if (ahead) ahead->feed(block + 1);
  };
  start(block, std::move(steps), sums, panel, [&] {
    ahead ? ahead->start(next, ahead->stepsOf(ahead->resident_), ahead->chunk_, 0, turn) : turn();
  });
}

void ProductSweep::start(Index block, Steps steps, Memory* sums, int64_t panel,
                         const std::function<void()>& turn) {
  TileProduct product{.sums = sums,
                      .columns = columns_.tile(),
                      .offsets = std::move(steps.offsets),
                      .accumulates = sums == totals_,
                      .plain = unit_.plain,
                      .halves = halved_.has_value()};
  std::vector<Instr*>& operands = steps.left;
  if (type_ == Scalar::F32)
    return builder_.multiply(std::move(product), std::move(operands), tiles_.memory,
                             bufferOf(block) + panel * 8 * sums->size, turn);
  // An f64 product does not run behind the warp, so the halves of the work-group take turns in the middle of
  // it.
  TileProduct rest = product;
  const auto half = ptrdiff_t(product.offsets.size() / 2);
  product.offsets.resize(half);
  rest.offsets.erase(rest.offsets.begin(), rest.offsets.begin() + half);
  rest.accumulates = true;
  builder_.multiply(std::move(product), {operands.begin(), operands.begin() + 4 * half}, tiles_.memory,
                    bufferOf(block), turn);
  builder_.multiply(std::move(rest), {operands.begin() + 4 * half, operands.end()}, tiles_.memory,
                    bufferOf(block), [] {});
}

void ProductSweep::runAheadOf(ProductSweep& reader) {
  // The operands of both must fit in registers together.
  if (!packed_ || !reader.packed_ || terms_.tile() * pieces_ > kDeepestStreamedProduct) return;
  reader.ahead_ = this;
  runsAhead_ = true;
  multiply(0, stepsOf(resident_), chunk_);
}

void ProductSweep::produce(Index block) {
  if (!runsAhead_) multiply(block, stepsOf(resident_), chunk_);
  tile_.allocate(member_);
  for (int half = 0; half < 2; ++half) {
    Point point = tile_.pointOf(member_, half);
    for (int64_t item = 0; item < columns_.items(); ++item) {
      point.item = item;
      tile_.keep(point, builder_.load(chunk_, sumOf(half, item)), nullptr);
    }
    if (halved_) tile_.setScale(member_, half, halved_->unscaleOf(half, within(block, pipeline_.blocks)));
  }
}

std::vector<Instr*> ProductSweep::takeLeft(Index block) {
  if (!leftTiles_) return padLeft(block, left_.take(block), -0.0);
  leftTiles_->receive(block);
  std::vector<Instr*> words;
  for (int64_t i = 0; i < 2 * terms_.items(); ++i) {
    const Index row = tile_.layout.slow.position(0, tile_.slowLane, i / terms_.items());
    words.push_back(leftTiles_->load(
        block, (row + i % terms_.items() / 4 * kMatrixRows) * 16 + builder_.laneId() % 4 * 4 + i % 4));
  }
  return words;
}

void ProductSweep::accumulate(Index block) {
  const std::vector<Instr*> left = takeLeft(block);
  if (!splits_) return multiply(block, stepsOf(left), totals_);
  if (!halved_) unit_.fitness.value().noteSmall(Side::Left, left);
  for (int64_t first = 0; first < totals_->size; first += chunk_->size) {
    multiply(block, stepsOf(left), chunk_, first / chunk_->size);
    for (int64_t i = 0; i < chunk_->size; ++i)
      builder_.store(totals_, first + i,
                     builder_.apply(Add, {builder_.load(totals_, first + i), builder_.load(chunk_, i)}));
  }
}

void ProductSweep::accumulateWeights(Index block, std::vector<Instr*> weights,
                                     std::span<Instr* const> decay) {
  multiply(block, stepsOf(padLeft(block, std::move(weights), 0.0), false), chunk_);
  for (int64_t i = 0; i < totals_->size; ++i)
    builder_.store(
        totals_, i,
        builder_.apply(Fma, {builder_.load(totals_, i), decay[i / 2 % 2], builder_.load(chunk_, i)}));
}

Instr* ProductSweep::total(int half, int64_t item) {
  Instr* total = builder_.load(totals_, sumOf(half, item));
  if (halved_)
    return builder_.apply(
        Mul,
        {total, tile_.shop.evaluate(halved_->unscaleOf(half, columns_.position(0, tile_.fastLane, item)))});
  if (splits_) unit_.fitness.value().noteTotal(total);
  return total;
}

}  // namespace xir
