// The kernel IR: typed, structured, single-assignment code for one lane of a work-group.
//
// Control flow never diverges. A lane that has no work computes on safe addresses, and only stores and
// reports carry masks. That is what lets one kernel print either as work-items or as the lanes of explicit
// vectors.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "xir/index/index.h"
#include "xir/scalar/operator.h"

namespace xir {

struct Memory {
  enum class Space : uint8_t {
    Global,   ///< A parameter. No item of one is both read and written in a launch.
    Local,    ///< Shared by the work-group.
    Private,  ///< One lane's own. With one item, it is a variable.
  };
  Space space = Space::Global;
  Scalar type = Scalar::F32;
  int64_t size = 1;
  std::string name;
  bool written = true;
  bool varying = true;  ///< Private: whether lanes may hold different values.
  int buffer = 0;       ///< Global: what the launch passes.
  int id = 0;
};

/// A warp's product of 16 rows by `columns`, as a sum of terms that are each 8 deep.
///
/// With g = lane / 4 and q = lane % 4, a term's four operands are the items (g, q), (g + 8, q), (g, q + 4)
/// and (g + 8, q + 4) of its left factor. Item (k, n) of its right factor is in local memory after the term's
/// offset: at (k / 4 * columns + n) * 4 + k % 4 for f32, and at n * 8 + k % 4 * 2 + k / 4 for f64. Sum 4t +
/// 2h + e is item (g + 8h, 8t + 2q + e) of the result. The sums may stand for fewer columns than the tile
/// has.
struct TileProduct {
  Memory* sums = nullptr;
  int64_t columns = 0;
  std::vector<int64_t> offsets;  ///< Of each term, from the instruction's index.
  bool accumulates = false;      ///< Whether it adds to the sums, or replaces them.
  bool plain = false;   ///< By ordinary multiply-adds, which take any operands, rather than on the unit.
  bool halves = false;  ///< Each item is a word of two f16s, and two words multiply as a dot product.
};

struct Instr;
using Block = std::vector<Instr*>;

struct Instr {
  enum class Kind : uint8_t {
    Literal,
    GroupId,
    LaneId,
    HostCounter,  ///< The trip of the host's loop at depth `bound`.
    Position,     ///< The value of `index`.
    Negative,     ///< Whether `index` is below zero.
    Quotient,     ///< These three are the atoms of the same names, over `index` and `bound`.
    Remainder,
    Within,
    Apply,
    Component,  ///< Item `bound` of a wide load.
    Load,       ///< `width` items of `memory` from `index`.
    Address,    ///< Of that item.
    Shuffle,    ///< The operand as it is in the lane whose number differs in the bits of `bound`.
    Neighbour,  ///< The operand as it is `bound` lanes further round this lane's warp.
    Any,        ///< True if the operand is, and perhaps if it is in another lane.
    First,      ///< An operand that is the same in every lane, or of which the first lane's will do.
    Settled,  ///< Whether a failure is known that none with the operands at the start of its key can precede.
    // The rest have effects.
    Store,   ///< The operands to `memory` from `index`, where `mask` holds.
    Report,  ///< A failure with the operands as its key, where `mask` holds.
    /// A hint that the line of `memory` at `index` will soon be used. It may lie past the end.
    Prefetch,
    Barrier,  ///< Orders the work-group's use of local memory.
    Publish,  ///< Lets the matrix unit see what this lane has put in local memory.
    /// Starts to copy `width` items from the operand, an address, to `memory` from `index`, where `mask`
    /// holds.
    Copy,
    /// These three move a whole tile at once, through a signal in local memory: the last operand, an address.
    /// They prepare the signal; start to copy `bound` items from the first operand to `memory` at `index`,
    /// where `mask` holds; and wait until the signal has served one copy more than the first operand says,
    /// counting modulo 2.
    Signal,
    Fetch,
    Receive,
    Commit,  ///< Closes a group of copies.
    Arrive,  ///< Waits for this warp's groups of copies, but for the last `bound`.
    /// A barrier that only one half of the work-group, number `bound`, reaches. It puts that half one barrier
    /// behind the other, or waits for the other to catch up. Kernels are right without it.
    Stagger,
    Multiply,  ///< Starts `product` on the matrix unit.
    Await,     ///< Waits for it.
    Loop,      ///< Runs `body` `bound` times; its value is the trip.
    If,        ///< Runs `body` where the operand holds.
    Break,     ///< Leaves the innermost loop where the operand holds.
  };
  Kind kind = Kind::Literal;
  Operator op = Operator::Add;
  Scalar type = Scalar::I32;
  int width = 1;
  std::vector<Instr*> args;
  Instr* mask = nullptr;
  /// Where this is false the instruction may be skipped, and its value is then zero.
  Instr* guard = nullptr;
  /// Affine in instructions: every atom is a `Variable::Kind::Kernel`.
  Index index;
  int64_t bound = 0;
  Number number;
  Memory* memory = nullptr;
  int unroll = 0;           ///< Loop: trips to write out together, or 0 to leave that to the driver.
  bool contiguous = false;  ///< Load, Store: neighbouring lanes usually have neighbouring items.
  /// Load, Store: of a private vector that is to stay in memory, and leave the registers to busier values.
  bool pinned = false;
  std::shared_ptr<const TileProduct> product;
  Block body;

  int id = 0;
  std::string name;      ///< A hint for the printer.
  bool varying = false;  ///< Whether lanes may differ in it.
  int depth = 0;         ///< Of the block that holds it; -1 once that block is closed.
  int uses = 0;
  bool escapes = false;  ///< It is used after the `If` that holds it.

  bool hasEffect() const { return kind >= Kind::Store; }
  /// Whether all lanes must reach it together.
  bool isCollective() const {
    return kind == Kind::Barrier || kind == Kind::Stagger || kind == Kind::Shuffle ||
           kind == Kind::Neighbour || product;
  }
};

/// The most work-groups that may claim their numbers.
inline constexpr int64_t kMostClaims = 256;

struct Kernel {
  std::string name;
  std::string comment;
  int lanes = 1;
  bool simd = false;  ///< Its lanes are those of vectors, so `Any` is the same in them all.
  int resident = 0;   ///< Work-groups that must fit on a unit together, or 0.
  int64_t groups = 1;
  std::deque<Memory> memories;
  std::deque<Instr> instrs;
  Block body;
  bool reports = false;  ///< Whether it takes the status buffer.
  /// Whether its work-groups choose their own numbers, so that each thread gets those that it had in the last
  /// launch, and finds their data in its cache. It then takes a buffer of `claimBytes`.
  bool claims = false;
  int64_t claimBytes() const { return (1 + 2 * groups) * 4; }

  /// Calls `visit` with each instruction whose value `instr` needs.
  template <class Visit>
  void forEachOperand(const Instr& instr, Visit&& visit) {
    for (Instr* arg : instr.args) visit(arg);
    if (instr.mask) visit(instr.mask);
    for (const Term& term : instr.index.terms()) visit(&instrs[term.atom->variable.id]);
  }
  /// A new instruction, which is in no block yet.
  Instr* create(Instr instr);
  Memory* declare(Memory memory);
  int64_t localBytes() const;
  /// The parameters, in order: these, then the status buffer if it reports, the claims, and the counters.
  std::vector<const Memory*> parameters() const;
  std::vector<const Instr*> hostCounters() const;
};

/// Calls `visit` with every instruction of `block` and of the blocks inside it, in order.
void forEachInstr(const Block& block, const std::function<void(Instr&)>& visit);

/// Whether 32 bits hold every partial sum of `index`.
bool isNarrow(Index index);

/// Merges neighbouring loads and stores into accesses of up to `bytes`.
void widenAccesses(Kernel& kernel, int bytes);
/// Starts independent f32 reciprocals together, with one branch for the rare operands that need more steps.
void batchReciprocals(Kernel& kernel);
/// In a loop that changes its state only where several comparisons hold, skips the later ones where it can.
void shortenSearches(Kernel& kernel);
/// Spells each float `min` and `max` as choices, of which one is enough if the second operand is never NaN.
void simplifyExtremes(Kernel& kernel);
/// Wraps runs of instructions that share a guard in an `If`, where skipping them saves more than it costs.
void branchOnGuards(Kernel& kernel);
/// Arranges a CPU's kernel so that its compiler needs fewer vector registers.
void relieveRegisters(Kernel& kernel);
/// Repeats the barriers that PoCL would misread, in code that a work-group may skip.
void padBarriers(Kernel& kernel);
/// Removes instructions that nothing needs, and counts the uses of the others.
void removeUnused(Kernel& kernel);

std::string print(const Kernel& kernel);
/// Equal for kernels that differ only in their names and in the buffers that they are given.
std::string fingerprint(const Kernel& kernel);
/// Throws `std::logic_error` if a value is used outside its scope, or a barrier stands where lanes may
/// diverge.
void verify(Kernel& kernel);

}  // namespace xir
