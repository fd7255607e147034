#include "row_tile.h"

#include <algorithm>

namespace xir {
namespace {

/// Spreads `position` over those of `coordinates` that `which` names, last fastest.
template <class Extent>
void unflattenInto(std::vector<Index>& coordinates, size_t count, Uses which, Index position,
                   Extent&& axisAndExtent) {
  int64_t total = 1;
  for (size_t i = 0; i < count; ++i) total *= which[i] ? axisAndExtent(i).second : 1;
  position = within(position, total);
  for (size_t i = count; i-- > 0;) {
    if (!which[i]) continue;
    const auto [axis, extent] = axisAndExtent(i);
    coordinates[axis] = position % extent;
    position = position / extent;
  }
}

/// Vectors that reach past the end would have to be gathered, so a CPU's last tile may start early instead.
/// It stores its first rows again, with the same bits, which costs less than a mask.
Index startOf(const Spread& spread, Index block, bool overlaps) {
  const int64_t last = spread.blocks() - 1, spare = spread.blocks() * spread.tile() - spread.extent;
  if (!overlaps || last == 0 || spare == 0) return block * spread.tile();
  block = within(block, spread.blocks());
  return within(block * spread.tile() - block / last * spare, spread.extent - spread.tile() + 1);
}

}  // namespace

Point Point::with(Uses which, Index position) const {
  Point point = *this;
  spreadOver(point.axes, *member->stage, which, position);
  return point;
}

Point Point::withRows(Uses which, Index position) const {
  Point point = *this;
  unflattenInto(point.axes, member->rowAxes.size(), which, position, [&](size_t row) {
    return std::pair(size_t(member->rowAxes[row]), member->stage->extent(member->rowAxes[row]));
  });
  return point;
}

RowTile::RowTile(Workshop& workshop, const Anatomy& groupAnatomy, const Layout& groupLayout, Index tile)
    : shop(workshop), anatomy(groupAnatomy), layout(groupLayout) {
  KernelBuilder& b = shop.builder;
  const Group& group = anatomy.group();
  const Index lane = b.laneId();
  const Index rowLane = layout.rowsFirst ? lane % layout.rowLanes() : lane / layout.team;
  teamLane = layout.rowsFirst ? lane / layout.rowLanes() : lane % layout.team;
  fastLane = rowLane % layout.fast.lanes;
  slowLane = rowLane / layout.fast.lanes;

  const int64_t tiles = layout.tiles();
  const std::array order = {layout.batches, ceilDiv(layout.slow.blocks(), layout.band), layout.fast.blocks(),
                            layout.band};
  const std::vector<Index> digits = unflatten(within(tile, tiles), order);
  slowBlock = digits[1] * layout.band + digits[3];
  fastBlock = digits[2];

  const bool overlaps = layout.simd && !anatomy.soleContraction();
  const Index fastStart = startOf(layout.fast, fastBlock, overlaps && layout.fast.lanes > 1);
  const Index slowStart = startOf(layout.slow, slowBlock, overlaps);

  const auto rowExtent = [&](size_t row) { return std::pair(row, group.rows[row]); };
  for (int64_t i = 0; i < layout.slots(); ++i) {
    const Index slow = slowStart + layout.slow.position(0, slowLane, i / layout.fast.items());
    const Index fast = fastStart + layout.fast.position(0, fastLane, i % layout.fast.items());
    Slot slot{.rows = std::vector<Index>(group.rows.size()), .inTile = rowLane + i * layout.rowLanes()};
    unflattenInto(slot.rows, group.rows.size(), ~layout.fastAxes & ~layout.slowAxes, digits[0], rowExtent);
    unflattenInto(slot.rows, group.rows.size(), layout.slowAxes, slow, rowExtent);
    unflattenInto(slot.rows, group.rows.size(), layout.fastAxes, fast, rowExtent);
    // A packed panel is padded, and is read as whole vectors only if its columns are left unbounded.
    for (size_t row = 0; row < group.rows.size() && layout.simd && anatomy.soleContraction(); ++row) {
      if (layout.fastAxes == axisBit(int(row))) slot.rows[row] = fast;
    }
    slot.exists = b.both(b.negative(tile + -tiles), b.both(b.negative(slow + -layout.slow.extent),
                                                           b.negative(fast + -layout.fast.extent)));
    slots.push_back(std::move(slot));
  }
}

Point RowTile::pointOf(const Member& member, int slot) const {
  Point point{
      &member, slot, {}, std::vector<Index>(member.stage->axes.size() + member.stage->reduced.size())};
  for (size_t row = 0; row < member.rowAxes.size(); ++row)
    point.axes[member.rowAxes[row]] = slots[slot].rows[row];
  return point;
}

Index RowTile::innerOffsetOf(const Point& point) const {
  return flattenOver(point.axes, *point.member->stage, point.member->innerBits());
}

std::optional<Index> RowTile::valueOf(const Variable& v, const Point& point) {
  if (v.kind == Variable::Kind::Axis) return point.axes[v.id];
  if (v.kind != Variable::Kind::Counter) return std::nullopt;
  return counters_[v.id] ? counters_[v.id] : shop.builder.hostCounter(v.id, v.extent);
}

Expr RowTile::instantiate(Expr e, const Point& point, const Overrides& overrides) {
  Rewriter* self = nullptr;
  const auto variable = [&](const Variable& v) { return valueOf(v, point); };
  const auto node = [&](Expr old) -> Expr {
    if (const auto given = overrides.find(old); given != overrides.end()) return given->second;
    const Member* member = old->isRead() ? anatomy.memberOf(old->stage) : nullptr;
    return member ? read(*member, point, (*self)(Anatomy::innerOffset(*member, old->index))) : nullptr;
  };
  Rewriter rewrite(shop.exprs, {.variable = variable, .node = node});
  self = &rewrite;
  return rewrite(e);
}

Expr RowTile::read(const Member& member, const Point& from, Index inner) {
  if (!member.stage->isMap() || anatomy.factsOf(member).storage != Storage::None) {
    const auto [stage, offset] = locate(member, from, inner);
    Expr kept = shop.exprs.read(stage, offset);
    const auto scale = scales_.find({&member, from.slot});
    return scale == scales_.end() ? kept : shop.exprs.apply(Operator::Scale, kept, scale->second);
  }
  const Key key{&member, from.slot, member.isSmall() ? 0 : from.item, inner};
  if (const auto known = computed_.find(key); known != computed_.end()) return known->second;
  Point point = pointOf(member, from.slot).with(member.innerBits(), inner);
  point.item = key.item;
  Expr value = instantiate(member.stage->body, point);
  return computed_[key] = value;
}

std::pair<const Stage*, Index> RowTile::locate(const Member& member, const Point& from, Index inner) const {
  // A loop's result is its state, under a name that no read inside the loop shares.
  const Member& holder =
      member.stage->kind == Stage::Kind::Result ? *anatomy.memberOf(member.stage->source->loop) : member;
  const int64_t size = member.innerSize();
  inner = within(inner, size);
  switch (anatomy.factsOf(holder).storage) {
    case Storage::Local: {
      const Index row = slots[from.slot].inTile;
      const int64_t rows = layout.rowLanes() * layout.slots();
      return {member.stage,
              layout.rowsFirst || layout.team == 1 ? inner * rows + row : row * roundUp(size, 4) + inner};
    }
    case Storage::Fragments:
      return {member.stage, from.item % columnsOf(member).items() * layout.slots() + from.slot};
    default: return {member.stage, inner + from.slot * size};
  }
}

void RowTile::setScale(const Member& member, int slot, Expr scale) {
  scales_[{&member, slot}] = scale;
  computed_.clear();
}

void RowTile::allocate(const Member& member) {
  const Stage& stage = *member.stage;
  const Storage storage = anatomy.factsOf(member).storage;
  if (stage.kind == Stage::Kind::Result)
    return shop.evaluate.bind(&stage, shop.evaluate.memoryOf(stage.source->loop));
  if (storage == Storage::None) return;
  // A loop's body may be emitted several times, and local memory is budgeted for one.
  if (storage == Storage::Local && !allocated_.insert(&member).second) return;
  const int64_t perSlot = storage == Storage::Local       ? roundUp(member.innerSize(), 4) * layout.rowLanes()
                          : storage == Storage::Fragments ? columnsOf(member).items()
                                                          : member.innerSize();
  shop.evaluate.bind(&stage,
                     shop.builder.declare(
                         {.space = storage == Storage::Local ? Memory::Space::Local : Memory::Space::Private,
                          .type = stage.type,
                          .size = perSlot * layout.slots(),
                          .name = stage.origin.name,
                          .varying = layout.rowLanes() > 1}));
}

void RowTile::keep(const Point& point, Instr* value, Instr* mask) {
  const Member& member = *point.member;
  if (anatomy.factsOf(member).storage == Storage::None && member.stage->kind != Stage::Kind::Result) return;
  Memory* memory = shop.evaluate.memoryOf(member.stage);
  shop.builder.store(memory, locate(member, point, innerOffsetOf(point)).second, value,
                     memory->space == Memory::Space::Local ? mask : nullptr);
}

void RowTile::store(const Point& point, Instr* value, Instr* mask) {
  const Stage& stage = *point.member->stage;
  if (value->name.empty()) value->name = stage.origin.name;
  if (!point.member->stored) return;
  shop.evaluate.storeGlobal(&stage, flatten(std::span(point.axes).first(stage.axes.size()), stage.axes),
                            value, shop.builder.both(slots[point.slot].exists, mask));
}

Index RowTile::offsetOf(Expr read, const Point& point) {
  Index offset;
  const auto capture = [&](const Stage* stage, Index at) { return shop.exprs.read(stage, offset = at); };
  Rewriter(shop.exprs,
           {.variable = [&](const Variable& v) { return valueOf(v, point); }, .read = capture})(read);
  return offset;
}

std::vector<Expr> streamedReads(const ExprPool& exprs, const Anatomy& anatomy, const Member& member,
                                Expr operand) {
  std::vector<Expr> reads;
  exprs.forEachNode({&operand, 1}, [&](Expr e) {
    if (e->isRead() && !isIndirect(e->index) && !e->guard && meets(e->uses, member.stage->reducedBits()) &&
        !anatomy.memberOf(e->stage))
      reads.push_back(e);
  });
  std::ranges::stable_sort(reads, std::greater(), [](Expr read) { return read->stage->size(); });
  return reads;
}

Prefetch::Prefetch(RowTile& tile, const Member& member, Expr operand, int64_t items)
    : tile_(tile), operand_(operand) {
  constexpr size_t kMostReads = 2;
  const std::vector<Expr> reads = streamedReads(tile.shop.exprs, tile.anatomy, member, operand);
  for (Expr read : std::span(reads).first(std::min(reads.size(), kMostReads))) {
    reads_.emplace_back(read, tile.shop.builder.declare({.space = Memory::Space::Private,
                                                         .type = read->type,
                                                         .size = items,
                                                         .name = "next_" + read->stage->origin.name}));
  }
}

void Prefetch::load(int64_t item, const Point& point) {
  for (const auto& [read, memory] : reads_)
    tile_.shop.builder.store(memory, item, tile_.evaluate(read, point));
}

Instr* Prefetch::take(int64_t item, const Point& point) {
  Overrides loaded;
  for (const auto& [read, memory] : reads_)
    loaded[read] = tile_.shop.evaluate.wrap(tile_.shop.builder.load(memory, item));
  return tile_.evaluate(operand_, point, loaded);
}

}  // namespace xir
