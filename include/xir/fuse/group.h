// A group: stages that run as one kernel.
//
// Its members share rows. A row is a choice of coordinates along the row axes, every member has those axes,
// and members read each other only within one row. So a work-group can own some rows and run the members in
// turn.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "xir/schedule/schedule.h"
#include "xir/stage/builder.h"
#include "xir/stage/reuse.h"

namespace xir {

struct Halves;

struct Member {
  const Stage* stage = nullptr;
  std::vector<int> rowAxes;  ///< The stage's axis for each of the group's.
  bool stored = false;       ///< Whether anything outside the group needs it.

  /// Of a product whose right factor was split beforehand: its tiles, and the least `Fitness` in each.
  const Stage *packed = nullptr, *fitness = nullptr;
  /// Of one that first tries halves: those, and all their stages.
  std::shared_ptr<const Halves> halves;
  std::vector<const Stage*> prepared;

  template <class Visit>
  void forEachProducer(Visit&& visit) const {
    stage->forEachProducer(visit);
    if (packed) visit(packed);
    if (fitness) visit(fitness);
    for (const Stage* made : prepared) visit(made);
  }
  Uses rowBits() const;
  /// Its other parallel axes, and the items along them.
  Uses innerBits() const { return stage->parallelBits() & ~rowBits(); }
  int64_t innerSize() const { return extentOf(*stage, innerBits()); }
  /// Each lane holds the whole of a small member, and a team shares out a large one.
  bool isSmall() const { return innerSize() <= kSmallArray; }
  /// The group's row axes that `axes` of the stage are.
  Uses asRows(Uses axes) const;
};

enum class Strategy : uint8_t {
  Rows,    ///< A team of lanes for each row.
  Staged,  ///< One contraction in register tiles, with its operands passed through local memory.
  Cached,  ///< `Rows`, where local memory is cache, and so better than computing a costly map twice.
  Matrix,  ///< Contractions on the matrix unit, with the rest of their rows' work between them.
};

struct Group {
  std::vector<int64_t> rows;
  std::vector<Member> members;  ///< Producers first.
  Strategy strategy = Strategy::Rows;
  std::string reason;  ///< Why it is not part of the group before it.

  int64_t rowCount() const { return xirrt::countOf(rows); }
  /// The member that names the kernel: the first of those with the most work.
  const Stage& principal() const;
};

/// Where a member's items are kept between the stage that makes them and those that read them.
enum class Storage : uint8_t {
  None,  ///< Nowhere: they are computed where they are read, and the kernel reuses what it has in registers.
  Private,    ///< All of a row's, in every lane.
  Local,      ///< In local memory.
  Fragments,  ///< Each in the one lane that will read it.
};

/// A float sum of products whose right factor is the same for many rows and whose left is for all its
/// columns.
struct MatrixProduct {
  Expr left = nullptr, right = nullptr;
  Uses rows, columns;  ///< Axes of the stage.
  int64_t depth = 0, width = 0;
  /// It has too many columns for registers, so they are made a chunk at a time, in each sweep that reads
  /// them.
  bool streamed = false;
};

/// What fusion and tiling both need to know about a group under its strategy.
class Anatomy {
 public:
  struct Facts {
    Storage storage = Storage::None;
    bool readByReduction = false, readByOthers = false;  ///< Inside the group. A contraction is another.
    int cost = 0;  ///< Of making an item again, with the members that it needs and that are not kept.
    /// Whether it, or one of those members, loads or stores the large axes of a row in the device's memory.
    bool loadsRows = false, storesRows = false;
    /// Every reader takes the item that it is itself working on.
    bool pointwise = true;
    /// Once small axes are written out, every read is at a constant offset.
    bool constantReads = true;
    Reuse reuse;
    std::optional<MatrixProduct> product;
  };

  Anatomy(ExprPool& exprs, const Group& group, Strategy strategy);

  const Group& group() const { return group_; }
  Strategy strategy() const { return strategy_; }
  /// Whether the strategy can run the group at all.
  bool feasible() const { return feasible_; }
  /// Null if `stage` is not in the group.
  const Member* memberOf(const Stage* stage) const;
  const Facts& factsOf(const Member& member) const { return facts_[&member - group_.members.data()]; }
  /// The group's only reduction, if it is a contraction with no inner axes.
  const Member* soleContraction() const { return sole_; }
  int64_t localBytesPerRow() const;
  /// For the right factors of all products, when each takes `chunk` terms or columns at a time.
  int64_t matrixLocalBytes(int64_t chunk) const;
  /// The coordinates along the inner axes of `member` that `offset` has, as one offset.
  static Index innerOffset(const Member& member, Index offset);

 private:
  void findContractions();
  void findMatrixProducts();
  void noteRead(const Member& reader, const Member& member, Index offset);
  Storage chooseStorage(const Member& member);

  ExprPool& exprs_;
  const Group& group_;
  Strategy strategy_;
  bool feasible_ = true;
  const Member* sole_ = nullptr;
  std::unordered_map<const Stage*, const Member*> members_;
  std::vector<Facts> facts_;
};

/// The most columns that a product keeps in registers, and the deepest that one with more may be.
inline constexpr int64_t kWidestProduct = 128;
inline constexpr int64_t kDeepestStreamedProduct = 64;
/// The longest row whose costly maps a CPU keeps.
inline constexpr int64_t kLongestCachedRow = 32768;
/// The rows of a work-group on the matrix unit: sixteen for each of eight warps.
inline constexpr int64_t kMatrixRows = 128;

/// Sets the coordinates of those axes of `stage` that `axes` names from one flat position, which is made safe
/// first.
void spreadOver(std::vector<Index>& point, const Stage& stage, Uses axes, Index position);

/// The reverse: the flat position of `point` along those axes.
Index flattenOver(std::span<const Index> point, const Stage& stage, Uses axes);

/// How far `offset` moves along the last of those axes of `stage` that `axes` names; 0 if it names none.
int64_t strideAlong(const Stage& stage, Index offset, Uses axes);

}  // namespace xir
