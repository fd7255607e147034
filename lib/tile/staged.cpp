// A contraction of any pair of operations, in register tiles. The parts of its term that a row or a column of
// the tile shares are computed once, by the whole work-group, into one of two buffers while the other is in
// use.
#include <algorithm>
#include <list>

#include "ordered.h"
#include "sweep.h"

namespace xir {
namespace {

/// `point` at the term that is added after `done` others.
Point atTerm(const Point& point, Index done) {
  const Stage& stage = *point.member->stage;
  return point.with(stage.reducedBits(),
                    stage.order == Order::Reference ? xirrt::countOf(stage.reduced) - 1 - done : done);
}

/// One shared operand, as `chunk` rows of local memory.
class StagedOperand {
 public:
  StagedOperand(RowTile& tile, const Member& member, Expr operand, bool fast)
      : tile_(tile),
        b_(tile.shop.builder),
        member_(member),
        operand_(operand),
        fast_(fast),
        side_(fast ? tile.layout.fast : tile.layout.slow),
        chunk_(tile.layout.chunk),
        // The padding spreads a transposing store over the banks.
        pitch_(side_.tile() + 4),
        items_(ownItems()),
        prefetch_(tile, member, operand, int64_t(items_.size())),
        local_(b_.declare({.space = Memory::Space::Local,
                           .type = operand->type,
                           .size = 2 * chunk_ * pitch_,
                           .name = "tiles"})) {}

  void load(Index block) {
    for (size_t i = 0; i < items_.size(); ++i) prefetch_.load(int64_t(i), pointOf(block, items_[i]));
  }

  void stage(Index block) {
    for (size_t i = 0; i < items_.size(); ++i) {
      const Item& item = items_[i];
      b_.store(local_, (block % 2 * chunk_ + item.term) * pitch_ + item.place,
               prefetch_.take(int64_t(i), pointOf(block, item)), item.mask);
    }
  }

  void fetch(Index block, int64_t term, int slot, Overrides& overrides) {
    const int64_t across = tile_.layout.fast.items();
    const Index place = fast_ ? side_.position(0, tile_.fastLane, slot % across)
                              : side_.position(0, tile_.slowLane, slot / across);
    overrides[operand_] =
        tile_.shop.evaluate.wrap(b_.load(local_, (block % 2 * chunk_ + term) * pitch_ + place));
  }

 private:
  struct Item {
    Index term, place;
    Instr* mask;
  };

  std::vector<Item> ownItems() const {
    const Stage& stage = *member_.stage;
    bool alongTerms = false;
    tile_.shop.exprs.forEachNode({&operand_, 1}, [&](Expr e) {
      alongTerms |= e->isRead() && meets(e->uses, stage.parallelBits()) &&
                    strideAlong(stage, e->index, stage.reducedBits()) == 1;
    });
    const int64_t total = chunk_ * side_.tile(), lanes = b_.kernel().lanes;
    Spread spread{.extent = total,
                  .vector = std::clamp<int64_t>(total / lanes, 1, tile_.layout.vector),
                  .lanes = lanes};
    spread.unroll = spread.blocks();
    std::vector<Item> items;
    for (int64_t i = 0; i < spread.items(); ++i) {
      const Index number = spread.position(0, b_.laneId(), i);
      const Index safe = within(number, total);
      items.push_back({alongTerms ? safe % chunk_ : safe / side_.tile(),
                       alongTerms ? safe / chunk_ : safe % side_.tile(), b_.negative(number + -total)});
    }
    return items;
  }

  Point pointOf(Index block, const Item& item) const {
    return atTerm(tile_.pointOf(member_, 0)
                      .withRows(fast_ ? tile_.layout.fastAxes : tile_.layout.slowAxes,
                                (fast_ ? tile_.fastBlock : tile_.slowBlock) * side_.tile() + item.place),
                  block * chunk_ + item.term);
  }

  RowTile& tile_;
  KernelBuilder& b_;
  const Member& member_;
  Expr operand_;
  bool fast_;
  Spread side_;
  int64_t chunk_, pitch_;
  std::vector<Item> items_;
  Prefetch prefetch_;
  Memory* local_;
};

std::list<StagedOperand> operandsOf(RowTile& tile, const Member& member) {
  const Stage& stage = *member.stage;
  const Reuse reuse = tile.anatomy.factsOf(member).reuse;
  std::list<StagedOperand> operands;
  for (const bool fast : {false, true}) {
    for (Expr operand : operandsSharedAlong(tile.shop.exprs, stage.body, stage.reducedBits(),
                                            fast ? reuse.rows : reuse.columns)) {
      if (meets(operand->uses, fast ? reuse.columns : reuse.rows) && !operand->is(Operator::Offset))
        operands.emplace_back(tile, member, operand, fast);
    }
  }
  return operands;
}

}  // namespace

void emitStagedContraction(RowTile& tile, const Member& member) {
  KernelBuilder& b = tile.shop.builder;
  const Stage& stage = *member.stage;
  std::list<StagedOperand> operands = operandsOf(tile, member);
  std::vector<Point> points;
  for (int slot = 0; slot < int(tile.slots.size()); ++slot) points.push_back(tile.pointOf(member, slot));
  std::optional<OrderedSums> ordered;
  if (isFixed(stage.order)) ordered.emplace(b, std::vector(points.size(), &stage), stage.order);
  std::vector<Instr*> sums(ordered ? 0 : points.size(),
                           b.literal(Number::identityOf(stage.reducer, stage.type)));
  const int64_t chunk = tile.layout.chunk, terms = xirrt::countOf(stage.reduced), last = (terms - 1) / chunk;

  const auto termOf = [&](Index block, int64_t term, const Point& point) {
    Overrides staged;
    for (StagedOperand& operand : operands) operand.fetch(block, term, point.slot, staged);
    return tile.instantiate(stage.body, atTerm(point, block * chunk + term), staged);
  };
  const auto addTerms = [&](Index block, int64_t count) {
    if (ordered) {
      return ordered->add(count, [&](int64_t term, size_t slot) {
        return tile.shop.evaluate(termOf(block, term, points[slot]));
      });
    }
    for (int64_t term = 0; term < count; ++term) {
      for (const Point& point : points)
        sums[point.slot] = addTerm(tile.shop, stage, sums[point.slot], termOf(block, term, point));
    }
  };
  for (StagedOperand& operand : operands) operand.load(0);
  for (StagedOperand& operand : operands) operand.stage(0);
  b.barrier();
  b.setGuard(guardOf(tile, points));
  b.carry(last, sums, [&](Index block) {
    for (StagedOperand& operand : operands) operand.load(block + 1);
    addTerms(block, chunk);
    for (StagedOperand& operand : operands) operand.stage(block + 1);
    if (ordered) ordered->reach((block + 1) * chunk);
    b.barrier();
  });
  b.setGuard(nullptr);
  addTerms(last, terms - last * chunk);

  tile.allocate(member);
  for (const Point& point : points) {
    Instr* total = ordered ? ordered->total(point.slot) : sums[point.slot];
    tile.keep(point, total, nullptr);
    tile.store(point, total, nullptr);
  }
}

}  // namespace xir
