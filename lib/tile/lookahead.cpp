#include "lookahead.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "xir/fuse/layout.h"

namespace xir {
namespace {

using Kind = Instr::Kind;

/// A smaller array stays in cache from one run to the next.
constexpr int64_t kLeastArrayBytes = 2 << 20;
/// The processor follows shorter stretches by itself, and a longer one would push out the present tile.
constexpr int64_t kShortestStretch = 256, kLongestStretch = 64 << 10;
/// Memory delivers about this much to one core during its own latency.
constexpr int64_t kLeastDistance = 2048;
constexpr int64_t kMostWrittenOut = 16;

int64_t lineOf(const Memory& memory) { return kLineBytes / bytesOf(memory.type); }

/// What a tile touches of one array: the items from `first` to `last`, after `start`.
struct Stretch {
  Memory* memory = nullptr;
  Index start;
  int64_t first = INT64_MAX, last = 0, accesses = 0;
  bool strided = false;

  int64_t items() const { return last - first + 1; }
};

class Lookahead {
 public:
  explicit Lookahead(KernelBuilder& builder) : b_(builder), kernel_(builder.kernel()) {}

  void run(Block& tile) {
    for (const Instr* instr : tile) {
      if (instr->kind == Kind::Loop) inner_.insert(instr);
      forEachInstr(instr->body, [&](const Instr& inside) { inner_.insert(&inside); });
    }
    collect(tile, 1);
    // The processor keeps up by itself with one loop that goes straight through its arrays.
    const bool phased = std::ranges::count(tile, Kind::Loop, &Instr::kind) > 1;
    std::erase_if(stretches_, [&](const Stretch& stretch) {
      return !(phased || stretch.strided) || !isWorthFetching(stretch);
    });
    for (const Stretch& stretch : stretches_) {
      const int64_t distance = roundUp(kLeastDistance / bytesOf(stretch.memory->type), stretch.items());
      shareOut(stretch.memory, stretch.start + stretch.first + distance, stretch.items(), tile);
    }
  }

 private:
  static double costOfLoop(const Instr* loop) {
    if (loop->kind != Kind::Loop) return 0;
    double cost = 0;
    for (const Instr* instr : loop->body)
      cost += costOfLoop(instr) + (instr->kind == Kind::Apply ? costOf(instr->op) : 1);
    return cost * double(loop->bound);
  }

  /// A loop that must not be written out, such as a register tile's, has no instruction to spare.
  static double costAsHost(const Instr* loop) { return loop->unroll == 1 ? 0 : costOfLoop(loop); }

  void collect(const Block& block, int64_t trips) {
    for (const Instr* instr : block) {
      collect(instr->body, saturatingMul(trips, instr->kind == Kind::Loop ? instr->bound : 1));
      if ((instr->kind == Kind::Load || instr->kind == Kind::Store) &&
          instr->memory->space == Memory::Space::Global)
        note(*instr, trips);
    }
  }

  void note(const Instr& access, int64_t trips) {
    const auto valueOf = [&](const Atom& atom) { return &kernel_.instrs[atom.variable.id]; };
    for (const Term& term : access.index.terms()) {
      if (valueOf(*term.atom)->kind == Kind::Apply) return;  // A lookup.
    }
    const Index start = termsWhere(access.index, [&](const Atom& atom) {
      return !valueOf(atom)->varying && !inner_.contains(valueOf(atom));
    });
    auto known = std::ranges::find_if(stretches_, [&](const Stretch& stretch) {
      return stretch.memory == access.memory && stretch.start == start;
    });
    if (known == stretches_.end()) known = stretches_.insert(known, {access.memory, start});
    const Index offset = access.index - start;
    known->strided |= !access.contiguous;
    known->first = std::min(known->first, offset.least());
    known->last = std::max(known->last, offset.greatest());
    known->accesses = saturatingAdd(known->accesses, saturatingMul(trips, kernel_.lanes));
  }

  /// The tile must use most of the stretch, and the next tile must start within it or just after.
  static bool isWorthFetching(const Stretch& stretch) {
    const int64_t size = bytesOf(stretch.memory->type), bytes = stretch.items() * size;
    const auto adjoins = [&](const Term& term) {
      return term.factor > 0 && term.factor <= stretch.items() + lineOf(*stretch.memory);
    };
    return stretch.start.greatest() - stretch.start.least() >= kLeastArrayBytes / size &&
           bytes >= kShortestStretch && bytes <= kLongestStretch && stretch.accesses >= stretch.items() / 2 &&
           std::ranges::any_of(stretch.start.terms(), adjoins);
  }

  /// Has each loop of `block` fetch a part of the items, in proportion to its cost.
  void shareOut(Memory* memory, Index first, int64_t items, Block& block) {
    const int64_t line = lineOf(*memory), lines = ceilDiv(items, line);
    const auto isNeeded = [&](const Instr* instr) {
      return std::ranges::any_of(first.terms(),
                                 [&](const Term& term) { return term.atom->variable.id == instr->id; });
    };
    const auto ready = std::find_if(block.rbegin(), block.rend(), isNeeded).base();
    double left = 0;
    for (const Instr* instr : std::span(ready, block.end())) left += costAsHost(instr);
    if (left == 0 || lines == 1) {
      const Block added = prefetchesOf(memory, first, lines);
      block.insert(ready, added.begin(), added.end());
      return;
    }
    int64_t done = 0;
    for (Instr* loop : std::span(ready, block.end())) {
      const double cost = costAsHost(loop);
      if (cost == 0) continue;
      const int64_t part = std::llround(double(lines - done) * cost / left);
      left -= cost;
      if (part == 0) continue;
      const int64_t share = ceilDiv(part * line, loop->bound);
      shareOut(memory, first + done * line + b_.variable(loop, loop->bound) * share, share, loop->body);
      done += part;
    }
  }

  Block prefetchesOf(Memory* memory, Index first, int64_t lines) {
    const auto prefetch = [&](Index line) {
      return kernel_.create(
          {.kind = Kind::Prefetch, .index = first + line * lineOf(*memory), .memory = memory});
    };
    Block added;
    if (lines > kMostWrittenOut) {
      Instr* loop = added.emplace_back(kernel_.create({.kind = Kind::Loop, .bound = lines}));
      loop->body = {prefetch(b_.variable(loop, lines))};
      loop->unroll = 1;
    } else {
      for (int64_t line = 0; line < lines; ++line) added.push_back(prefetch(line));
    }
    return added;
  }

  KernelBuilder& b_;
  Kernel& kernel_;
  std::unordered_set<const Instr*> inner_;  ///< What may change within the tile.
  std::vector<Stretch> stretches_;
};

}  // namespace

void prefetchNextTile(KernelBuilder& builder) { Lookahead(builder).run(builder.block()); }

}  // namespace xir
