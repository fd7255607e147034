#include "ring.h"

#include <algorithm>

namespace xir {

LocalPool::Part LocalPool::take(Scalar type, int64_t items) {
  Part& array = arrays_[type];
  if (!array.memory)
    array.memory = builder_.declare({.space = Memory::Space::Local, .type = type, .name = "tiles"});
  const Part part = array;
  array.start += roundUp(items, 32);
  array.memory->size = std::max(array.memory->size, array.start);
  return part;
}

void LocalPool::reset() {
  if (arrays_.empty()) return;
  // The next user may be a fetch, which takes another path than the lanes' own accesses.
  builder_.publish();
  builder_.barrier();
  for (auto& [type, array] : arrays_) array.start = 0;
}

TileRing::TileRing(Workshop& shop, const Stage& source, Index first, int64_t items, int64_t blocks,
                   LocalPool::Part part, int64_t buffers)
    : shop_(shop),
      source_(source),
      first_(first),
      items_(items),
      blocks_(blocks),
      buffers_(buffers),
      part_(part),
      signals_(shop.builder.declare(
          {.space = Memory::Space::Local, .type = Scalar::I64, .size = buffers, .name = "signals"})) {
  for (int64_t buffer = 0; buffer < buffers; ++buffer) shop.builder.signal(signalOf(buffer));
}

void TileRing::request(Index block) {
  Instr* source = shop_.evaluate.addressOf(&source_, (first_ + within(block, blocks_)) * items_);
  shop_.builder.fetch(part_.memory, startOf(block), source, items_, signalOf(block),
                      shop_.builder.negative(block + -blocks_));
}

OperandRing::OperandRing(RowTile& tile, LocalPool& pool, const Member& member, Expr operand, Points points,
                         int64_t blocks, int64_t depth, Uses along, std::optional<Sharing> sharing)
    : tile_(tile), operand_(operand), points_(std::move(points)), depth_(std::min(depth, blocks)) {
  const std::vector<Expr> reads = streamedReads(tile.shop.exprs, tile.anatomy, member, operand);
  if (depth_ == 0 || reads.empty() || !meets(reads[0]->uses, along) || reads[0]->type != member.stage->type)
    return;
  KernelBuilder& b = tile.shop.builder;
  const Index anyBlock = tile.shop.exprs.axis(0, blocks);
  read_ = reads[0];
  width_ = 16 / bytesOf(read_->type);
  if (sharing && !runsOf(sharing->copied(anyBlock), read_, width_).empty()) {
    map_ = std::move(*sharing);
  } else {
    std::vector<int64_t> places;
    while ((places = runsOf(points_(anyBlock), read_, width_)).empty()) width_ /= 2;
    for (const int64_t place : places)
      map_.to.push_back((b.laneId() + place / width_ * b.kernel().lanes) * width_ + place % width_);
    map_ = {points_, map_.to, map_.to};
  }
  blockItems_ = int64_t(map_.from.size()) * b.kernel().lanes;
  ring_ = pool.take(read_->type, depth_ * blockItems_);
}

std::vector<int64_t> OperandRing::runsOf(const std::vector<Point>& points, Expr read, int64_t width) const {
  std::vector<Index> offsets;
  for (const Point& point : points) offsets.push_back(tile_.offsetOf(read, point));
  std::vector<int64_t> places(offsets.size(), -1);
  int64_t next = 0;
  for (size_t first = 0; first < offsets.size(); ++first) {
    if (places[first] >= 0) continue;
    if (offsets[first].commonFactor() % width != 0 || offsets[first].constant() % width != 0) return {};
    places[first] = next++;
    for (int64_t i = 1; i < width; ++i) {
      const size_t item = std::ranges::find(offsets, offsets[first] + i) - offsets.begin();
      if (item == offsets.size() || places[item] >= 0) return {};
      places[item] = next++;
    }
  }
  return places;
}

void OperandRing::request(Index block, Instr* wanted) {
  if (!read_) return;
  const std::vector<Point> points = map_.copied(block);
  for (size_t item = 0; item < points.size(); ++item) {
    if (map_.to[item].constant() % width_ != 0) continue;
    Instr* source = tile_.shop.evaluate.addressOf(read_->stage, tile_.offsetOf(read_, points[item]));
    tile_.shop.builder.copy(ring_.memory, startOf(block) + map_.to[item], source, int(width_), wanted);
  }
}

std::vector<Instr*> OperandRing::take(Index block) {
  if (!read_) return load(block);
  std::vector<Instr*> values;
  for (const Point& point : points_(block)) {
    Instr* item = tile_.shop.builder.load(ring_.memory, startOf(block) + map_.from[values.size()]);
    values.push_back(tile_.evaluate(operand_, point, {{read_, tile_.shop.evaluate.wrap(item)}}));
  }
  return values;
}

std::vector<Instr*> OperandRing::load(Index block) {
  std::vector<Instr*> values;
  for (const Point& point : points_(block)) values.push_back(tile_.evaluate(operand_, point));
  return values;
}

}  // namespace xir
