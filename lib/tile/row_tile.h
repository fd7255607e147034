// The rows that one work-group owns: where each lane's rows lie, and where their members' items are kept.
#pragma once

#include "evaluator.h"
#include "team.h"
#include "xir/fuse/layout.h"

namespace xir {

/// One of the rows that a lane works on.
struct Slot {
  std::vector<Index> rows;  ///< In bounds, but for the columns of a CPU's contraction.
  Instr* exists = nullptr;
  Index inTile;  ///< Its number among the work-group's rows.
};

/// A point of one member's domain.
struct Point {
  const Member* member = nullptr;
  int slot = 0;
  Index item;  ///< Which of the lane's items of the row this is, for fragments.
  std::vector<Index> axes;

  /// Sets those axes that `which` names from one flat position, which is made safe first.
  Point with(Uses which, Index position) const;
  /// The same, for some of the group's row axes.
  Point withRows(Uses which, Index position) const;
};

using Overrides = std::unordered_map<Expr, Expr>;

/// What all the parts of one kernel's tiler share.
struct Workshop {
  Workshop(const TileContext& tileContext, Kernel& kernel)
      : context(tileContext),
        exprs(context.pool.exprs),
        builder(kernel, exprs.indices()),
        evaluate(context, builder),
        teams(builder, context.device, context.frugal) {}

  const TileContext& context;
  ExprPool& exprs;
  KernelBuilder builder;
  Evaluator evaluate;
  TeamReducer teams;
  /// For each type, the arrays in which rowwise contractions take turns to add up, and to keep their rows.
  /// They are on a thread's stack.
  std::map<Scalar, Memory*> totals, stretches;
};

class RowTile {
 public:
  /// The tile of number `tile` in the order of the launch.
  RowTile(Workshop& shop, const Anatomy& anatomy, const Layout& layout, Index tile);

  Workshop& shop;
  const Anatomy& anatomy;
  const Layout& layout;
  std::vector<Slot> slots;  ///< Slow items, then fast ones.
  Index fastBlock, slowBlock, fastLane, slowLane, teamLane;

  /// The start of a row of `member`.
  Point pointOf(const Member& member, int slot) const;
  /// An expression of the point's member, at that point, with the members that are not kept written into it.
  Expr instantiate(Expr e, const Point& point, const Overrides& overrides = {});
  Instr* evaluate(Expr e, const Point& point, const Overrides& overrides = {}) {
    return shop.evaluate(instantiate(e, point, overrides));
  }
  /// Where a read of device memory finds its item at that point.
  Index offsetOf(Expr read, const Point& point);
  /// The item of the point's member, wherever that is to be had.
  Expr itemAt(const Point& point) { return read(*point.member, point, innerOffsetOf(point)); }

  Spread columnsOf(const Member& product) const { return xir::columnsOf(anatomy, layout, product); }
  /// Gives `member` the memory that its storage calls for.
  void allocate(const Member& member);
  /// Keeps an item for the group's own use, and stores it if others need it. `mask` says if this lane owns
  /// it.
  void keep(const Point& point, Instr* value, Instr* mask);
  void store(const Point& point, Instr* value, Instr* mask);
  /// What is kept of `member` in that slot is to be multiplied by `scale`, as by `Operator::Scale`.
  void setScale(const Member& member, int slot, Expr scale);
  /// Names the trip of a loop of the kernel's own.
  void setCounter(int depth, std::optional<Index> trip) { counters_[depth] = trip; }

 private:
  struct Key {
    const Member* member;
    int slot;
    Index item;
    Index inner;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      return mixHash(mixHash(key.inner.hash(), key.member->stage->id), key.slot);
    }
  };
  std::optional<Index> valueOf(const Variable& v, const Point& point);
  Expr read(const Member& member, const Point& from, Index inner);
  Index innerOffsetOf(const Point& point) const;
  /// The stage whose memory holds `member`, and the offset there.
  std::pair<const Stage*, Index> locate(const Member& member, const Point& from, Index inner) const;

  std::unordered_map<Key, Expr, KeyHash> computed_;
  std::unordered_map<Key, Expr, KeyHash> scales_;
  std::unordered_set<const Member*> allocated_;
  std::array<std::optional<Index>, kLoopBits> counters_;
};

/// The reads of device memory in `operand` that move along the terms of `member`, largest first.
std::vector<Expr> streamedReads(const ExprPool& exprs, const Anatomy& anatomy, const Member& member,
                                Expr operand);

/// Keeps the loads of an operand one step ahead of their use, so that arithmetic hides their latency.
class Prefetch {
 public:
  /// `operand` is an expression of `member`, of which a lane needs `items` in each step.
  Prefetch(RowTile& tile, const Member& member, Expr operand, int64_t items);

  void load(int64_t item, const Point& point);
  /// The operand at the point that `item` was last loaded for.
  Instr* take(int64_t item, const Point& point);

 private:
  RowTile& tile_;
  Expr operand_;
  std::vector<std::pair<Expr, Memory*>> reads_;
};

}  // namespace xir
