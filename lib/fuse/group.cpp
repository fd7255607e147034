#include "xir/fuse/group.h"

#include <algorithm>

namespace xir {
namespace {

using Kind = Stage::Kind;

/// Fewer rows or columns than this leave too little to share.
constexpr int64_t kThinnestContraction = 8;
constexpr int64_t kFewestMatrixRows = 32;
constexpr int kCostlyMap = 6;
/// Members that share others count them again, so costs could grow exponentially.
constexpr int kMostCost = 1 << 20;

Index flatAxes(ExprPool& exprs, const Stage& stage, Uses axes) {
  Index flat;
  for (size_t axis = 0; axis < stage.axes.size() + stage.reduced.size(); ++axis) {
    if (axes[axis]) flat = flat * stage.extent(axis) + exprs.axis(int(axis), stage.extent(axis));
  }
  return flat;
}

/// `stage` as a product whose columns are the given axes.
std::optional<MatrixProduct> asProduct(const Stage& stage, Uses columns) {
  if (stage.reducer != Operator::Add || !stage.body->is(Operator::Product) || columns.none())
    return std::nullopt;
  auto [left, right, unused] = stage.body->operands;
  if (meets(left->uses, columns)) std::swap(left, right);
  if (meets(left->uses, columns)) return std::nullopt;
  const MatrixProduct product{.left = left,
                              .right = right,
                              .rows = stage.parallelBits() & ~columns & ~right->uses,
                              .columns = columns,
                              .depth = xirrt::countOf(stage.reduced),
                              .width = extentOf(stage, columns)};
  if (extentOf(stage, product.rows) < kFewestMatrixRows) return std::nullopt;
  return product;
}

}  // namespace

Uses Member::rowBits() const {
  Uses bits;
  for (const int axis : rowAxes) bits.set(axis);
  return bits;
}

Uses Member::asRows(Uses axes) const {
  Uses rows;
  for (size_t row = 0; row < rowAxes.size(); ++row) rows[row] = axes[rowAxes[row]];
  return rows;
}

const Stage& Group::principal() const {
  const auto work = [](const Member& member) {
    return member.stage->kind == Kind::Check ? 0 : member.stage->points();
  };
  return *std::ranges::max_element(members, {}, work)->stage;
}

void spreadOver(std::vector<Index>& point, const Stage& stage, Uses axes, Index position) {
  position = within(position, extentOf(stage, axes));
  for (size_t axis = point.size(); axis-- > 0;) {
    if (!axes[axis]) continue;
    point[axis] = position % stage.extent(axis);
    position = position / stage.extent(axis);
  }
}

Index flattenOver(std::span<const Index> point, const Stage& stage, Uses axes) {
  Index flat;
  for (size_t axis = 0; axis < point.size(); ++axis) {
    if (axes[axis]) flat = flat * stage.extent(axis) + point[axis];
  }
  return flat;
}

int64_t strideAlong(const Stage& stage, Index offset, Uses axes) {
  for (size_t axis = stage.axes.size() + stage.reduced.size(); axis-- > 0;) {
    if (axes[axis]) return strideOf(offset, {Variable::Kind::Axis, int(axis), stage.extent(axis)});
  }
  return 0;
}

Anatomy::Anatomy(ExprPool& exprs, const Group& group, Strategy strategy)
    : exprs_(exprs), group_(group), strategy_(strategy), facts_(group.members.size()) {
  for (const Member& member : group.members) members_[member.stage] = &member;
  findContractions();
  if (strategy == Strategy::Staged) feasible_ = sole_ != nullptr;
  if (strategy == Strategy::Matrix) findMatrixProducts();
  if (!feasible_) return;
  for (const Member& reader : group.members) {
    const Stage& stage = *reader.stage;
    for (Expr read : stage.reads) {
      if (const Member* member = memberOf(read->stage)) noteRead(reader, *member, read->index);
    }
    if (const Member* source = memberOf(stage.source))
      noteRead(reader, *source, flatAxes(exprs, stage, stage.parallelBits()));
    // A row's lanes leave a loop together.
    if (stage.count && meets(stage.count->uses, reader.innerBits())) feasible_ = false;
  }
  for (size_t i = 0; i < facts_.size(); ++i) facts_[i].storage = chooseStorage(group.members[i]);
}

const Member* Anatomy::memberOf(const Stage* stage) const {
  const auto known = members_.find(stage);
  return known == members_.end() ? nullptr : known->second;
}

void Anatomy::findContractions() {
  int reductions = 0;
  bool tiles = true;
  for (const Member& member : group_.members) {
    const Stage& stage = *member.stage;
    tiles &= stage.kind != Kind::State && member.isSmall();
    if (!stage.isReduction()) continue;
    ++reductions;
    Reuse& reuse = facts_[&member - group_.members.data()].reuse = reuseOf(exprs_, stage, stage.body);
    if (reuse.isContraction() && reuse.rows == member.innerBits()) std::swap(reuse.rows, reuse.columns);
    const bool readsMembers =
        std::ranges::any_of(stage.reads, [&](Expr read) { return memberOf(read->stage); });
    const int64_t thinnest = std::min(extentOf(stage, reuse.rows), extentOf(stage, reuse.columns));
    if (thinnest >= kThinnestContraction && member.innerBits().none() && !readsMembers) sole_ = &member;
  }
  if (reductions != 1 || !tiles) sole_ = nullptr;
}

void Anatomy::findMatrixProducts() {
  std::optional<Uses> rows;
  std::optional<Scalar> type;
  for (const Member& member : group_.members) {
    const Stage& stage = *member.stage;
    Facts& facts = facts_[&member - group_.members.data()];
    // A group may run twice, if its operands prove unfit for the unit, and only the second run counts.
    if (stage.kind != Kind::Compute && stage.kind != Kind::Update) feasible_ = false;
    if (!stage.isReduction()) continue;
    facts.product = asProduct(stage, sole_ ? facts.reuse.columns : member.innerBits());
    // Rows are padded further than columns, so a product may waste less turned round.
    const auto padded = [&](const MatrixProduct& p) {
      return double(roundUp(extentOf(stage, p.rows), kMatrixRows)) * double(roundUp(p.width, 16) + 16);
    };
    const auto turned = sole_ ? asProduct(stage, facts.reuse.rows) : std::nullopt;
    if (turned && (!facts.product || padded(*turned) * 1.3 < padded(*facts.product))) facts.product = turned;
    if (!facts.product) {
      feasible_ &= member.isSmall();
      continue;
    }
    MatrixProduct& product = *facts.product;
    product.streamed = !sole_ && product.width > kWidestProduct;
    feasible_ &= !product.streamed || product.depth <= kDeepestStreamedProduct;
    feasible_ &= rows.value_or(member.asRows(product.rows)) == member.asRows(product.rows);
    rows = member.asRows(product.rows);
    feasible_ &= std::exchange(type, stage.type).value_or(stage.type) == stage.type;
    exprs_.forEachNode({&product.right, 1}, [&](Expr e) { feasible_ &= !memberOf(e->stage); });
  }
  feasible_ &= rows.has_value();
}

Index Anatomy::innerOffset(const Member& member, Index offset) {
  const Uses inner = member.innerBits();
  return inner.none() ? 0 : flattenOver(unflatten(offset, member.stage->axes), *member.stage, inner);
}

void Anatomy::noteRead(const Member& reader, const Member& member, Index offset) {
  Facts& facts = facts_[&member - group_.members.data()];
  (reader.stage->isReduction() && !factsOf(reader).reuse.isContraction() ? facts.readByReduction
                                                                         : facts.readByOthers) = true;
  const Index inner = innerOffset(member, offset);
  if (member.innerBits().none()) return;
  const Stage& stage = *reader.stage;
  bool indirect = false;
  forEachVariable(inner, [&](const Variable& v) { indirect |= v.kind != Variable::Kind::Axis; });
  facts.constantReads &=
      inner.isConstant() || (reader.isSmall() && !indirect && !meets(inner.uses(), ~reader.innerBits()));
  const auto follows = [&](Uses axes) {
    return extentOf(stage, axes) == member.innerSize() && inner == flatAxes(exprs_, stage, axes);
  };
  const bool isProduct = factsOf(reader).product.has_value();
  facts.pointwise &= (follows(reader.innerBits()) && !isProduct) ||
                     (follows(stage.reducedBits()) && (reader.isSmall() || isProduct));
}

Storage Anatomy::chooseStorage(const Member& member) {
  const Stage& stage = *member.stage;
  Facts& facts = facts_[&member - group_.members.data()];
  const bool small = member.isSmall();
  facts.cost = stage.cost;
  facts.storesRows = member.stored && !small;
  for (Expr read : stage.reads) {
    const Member* other = memberOf(read->stage);
    facts.loadsRows |= !other && meets(read->uses, member.rowBits()) &&
                       meets(read->uses, member.innerBits() | stage.reducedBits());
    if (!other || other->isSmall() || factsOf(*other).storage != Storage::None) continue;
    facts.cost = std::min(kMostCost, facts.cost + factsOf(*other).cost);
    facts.loadsRows |= factsOf(*other).loadsRows;
    facts.storesRows |= factsOf(*other).storesRows;
  }
  if (facts.product && !small) {
    feasible_ &= facts.pointwise;
    return Storage::Fragments;
  }
  if (stage.kind == Kind::Result ||
      (!facts.readByReduction && !facts.readByOthers && stage.kind != Kind::State))
    return Storage::None;
  const bool cached = strategy_ == Strategy::Cached && facts.cost >= kCostlyMap && facts.readByReduction &&
                      facts.readByOthers && member.innerSize() <= kLongestCachedRow;
  if (stage.isMap() && (small ? facts.constantReads : facts.pointwise && !cached)) return Storage::None;
  feasible_ &= small || strategy_ == Strategy::Rows || strategy_ == Strategy::Cached;
  return small ? Storage::Private : Storage::Local;
}

int64_t Anatomy::matrixLocalBytes(int64_t chunk) const {
  int64_t bytes = 0;
  for (const Facts& facts : facts_) {
    if (!facts.product) continue;
    // Two buffers, of one f64 or two f32 pieces for each item.
    bytes += 16 * chunk *
             roundUp(facts.product->streamed ? facts.product->depth
                                             : std::min(facts.product->width, kWidestProduct),
                     16);
  }
  return bytes;
}

int64_t Anatomy::localBytesPerRow() const {
  int64_t bytes = 0;
  for (const Member& member : group_.members) {
    if (factsOf(member).storage == Storage::Local)
      bytes = saturatingAdd(bytes, roundUp(member.innerSize(), 4) * bytesOf(member.stage->type));
  }
  return bytes;
}

}  // namespace xir
