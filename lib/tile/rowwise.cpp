#include "rowwise.h"

#include "sweep.h"

namespace xir {
namespace {

/// Items of a row that are loaded or stored together, so that they can be turned as a square.
constexpr int64_t kUnrolled = 4;

class RowwiseEmitter {
 public:
  RowwiseEmitter(RowTile& tile, const Member& member, const SweepShape& shape)
      : tile_(tile),
        b_(tile.shop.builder),
        member_(member),
        stage_(*member.stage),
        shape_(shape),
        slots_(int(tile.slots.size())),
        stretch_(slots_ == 1 ? rowStretchOf(tile.anatomy, member) : std::nullopt) {
    for (Expr operand :
         operandsSharedAlong(tile.shop.exprs, stage_.body, stage_.reducedBits(), member.innerBits())) {
      const Member* made = operand->isRead() ? tile.anatomy.memberOf(operand->stage) : nullptr;
      const bool ready = made && tile.anatomy.factsOf(*made).storage == Storage::Local;
      if (meets(operand->uses, member.rowBits()) && !ready)
        staged_.emplace_back(operand, declare(operand->type, shape.reduced.tile() * slots_, "terms"));
    }
    if (shape.reduced.blocks() == 1 && !member.stored) return;
    totals_ = shared(tile.shop.totals, stage_.type, member.innerSize() * slots_, "totals");
  }

  void run() {
    tile_.allocate(member_);
    if (stretch_) copyStretch(*stretch_);
    const bool chunked = shape_.reduced.blocks() > 1;
    if (chunked)
      b_.loop(member_.innerSize() * slots_, [&](Index item) { b_.store(totals_, item, identity()); });
    inRuns(shape_.reduced.extent, shape_.reduced.tile(), [&](Index first, int64_t terms) {
      stageTerms(first, terms);
      for (int slot = 0; slot < slots_; ++slot) {
        inRuns(member_.innerSize(), shape_.inner.tile(), [&](Index column, int64_t columns) {
          const std::vector<Instr*> sums = sumsOf(first, terms, column, columns, slot);
          for (int64_t i = 0; i < columns; ++i) {
            const Index item = (column + i) * slots_ + slot;
            if (!totals_)
              tile_.keep(pointAt(column + i, 0, slot), sums[i], nullptr);
            else
              b_.store(totals_, item,
                       chunked ? b_.apply(stage_.reducer, {b_.load(totals_, item), sums[i]}) : sums[i]);
          }
        });
      }
    });
    if (totals_) finish();
  }

 private:
  Memory* declare(Scalar type, int64_t items, const char* name) {
    return b_.declare({.space = Memory::Space::Private, .type = type, .size = items, .name = name});
  }
  /// The contractions of a kernel use these arrays in turn.
  Memory* shared(std::map<Scalar, Memory*>& arrays, Scalar type, int64_t items, const char* name) {
    Memory*& array = arrays[type];
    if (!array) array = declare(type, items, name);
    array->size = std::max(array->size, items);
    return array;
  }
  Instr* identity() { return b_.literal(Number::identityOf(stage_.reducer, stage_.type)); }
  Point pointAt(Index column, Index term, int slot = 0) const {
    return tile_.pointOf(member_, slot).with(member_.innerBits(), column).with(stage_.reducedBits(), term);
  }

  /// Visits the start and the length of each run: the whole ones in a loop, and then the rest.
  void inRuns(int64_t extent, int64_t length, const std::function<void(Index, int64_t)>& visit) {
    b_.loop(extent / length, [&](Index run) { visit(run * length, length); });
    if (extent % length != 0) visit(extent / length * length, extent % length);
  }

  void copyStretch(const RowStretch& stretch) {
    const Stage* array = stretch.reads[0]->stage;
    copy_ = shared(tile_.shop.stretches, array->type, stretch.items, "row");
    inRuns(stretch.items, kUnrolled, [&](Index item, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        b_.store(copy_, item + i,
                 tile_.evaluate(tile_.shop.exprs.read(array, stretch.start + item + i), pointAt(0, 0)));
    });
  }

  /// The reads of the stretch at `point`, from its copy.
  Overrides copiedReads(const Point& point) {
    Overrides copied;
    if (!stretch_) return copied;
    for (Expr read : stretch_->reads) {
      const Index item =
          tile_.offsetOf(tile_.shop.exprs.read(read->stage, read->index - stretch_->start), point);
      copied[read] = tile_.shop.evaluate.wrap(b_.load(copy_, within(item, stretch_->items)));
    }
    return copied;
  }

  /// What all columns share is gathered from the rows, or computed, once.
  void stageTerms(Index first, int64_t terms) {
    for (const auto& [operand, memory] : staged_) {
      bool loads = false;
      tile_.shop.exprs.forEachNode({&operand, 1}, [&](Expr e) {
        loads =
            loads || (e->isRead() && !tile_.anatomy.memberOf(e->stage) && meets(e->uses, member_.rowBits()));
      });
      inRuns(terms, loads && !stretch_ && slots_ == 1 ? kUnrolled : 1,
             [&, operand = operand, memory = memory](Index term, int64_t count) {
               for (int64_t i = 0; i < count * slots_; ++i) {
                 const Point point = pointAt(0, first + term + i / slots_, int(i % slots_));
                 b_.store(memory, term * slots_ + i, tile_.evaluate(operand, point, copiedReads(point)));
               }
             });
    }
  }

  std::vector<Instr*> sumsOf(Index first, int64_t terms, Index column, int64_t columns, int slot) {
    std::vector<Instr*> sums(columns, identity());
    const auto add = [&](Index term) {
      Overrides ready;
      for (const auto& [operand, memory] : staged_)
        ready[operand] = tile_.shop.evaluate.wrap(b_.load(memory, term * slots_ + slot));
      for (int64_t i = 0; i < columns; ++i)
        sums[i] = addTerm(tile_.shop, stage_, sums[i],
                          tile_.instantiate(stage_.body, pointAt(column + i, first + term, slot), ready));
    };
    b_.carry(terms, sums, [&](Index term) {
      // Written out, the terms' loads would be moved ahead of the arithmetic, and spill the sums.
      if (terms > 1) b_.unrollLoop(1);
      if (shape_.reduced.blocks() > 1 && slot == 0)
        prefetchRight(first + shape_.reduced.tile(), column * terms + term * columns);
      add(term);
    });
    return sums;
  }

  /// A right factor that is too large to stay in cache is asked for a chunk ahead, in the order of its
  /// memory.
  void prefetchRight(Index firstTerm, Index item) {
    constexpr int64_t kLeastBytes = 512 << 10;
    for (Expr read : streamedReads(tile_.shop.exprs, tile_.anatomy, member_, stage_.body)) {
      if (read->stage->bytes() >= kLeastBytes && strideAlong(stage_, read->index, member_.innerBits()) == 1 &&
          strideAlong(stage_, read->index, stage_.reducedBits()) == member_.innerSize())
        return tile_.shop.evaluate.prefetch(read->stage, tile_.offsetOf(read, pointAt(0, firstTerm)) + item,
                                            false);
    }
  }

  void finish() {
    inRuns(member_.innerSize(), slots_ == 1 ? kUnrolled : 1, [&](Index column, int64_t count) {
      for (int64_t i = 0; i < count * slots_; ++i) {
        Instr* total = b_.load(totals_, column * slots_ + i);
        const Point point = pointAt(column + i / slots_, 0, int(i % slots_));
        tile_.keep(point, total, nullptr);
        tile_.store(point, total, nullptr);
      }
    });
  }

  RowTile& tile_;
  KernelBuilder& b_;
  const Member& member_;
  const Stage& stage_;
  const SweepShape& shape_;
  const int slots_;
  std::vector<std::pair<Expr, Memory*>> staged_;
  const std::optional<RowStretch> stretch_;
  Memory *totals_ = nullptr, *copy_ = nullptr;
};

}  // namespace

void emitRowwise(RowTile& tile, const Member& member, const SweepShape& shape) {
  RowwiseEmitter(tile, member, shape).run();
}

}  // namespace xir
