// Tilers emit one access for each item. Those that prove to be aligned neighbours become one wide access
// here.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "xir/kernel/kernel.h"

namespace xir {
namespace {

using Kind = Instr::Kind;
constexpr int kWidest = 4;

/// An aligned run of items in one memory, under one condition, between two changes of that memory.
struct Run {
  Kind kind;
  const Memory* memory;
  Index start;
  const Instr* condition;
  int64_t period;
  bool operator==(const Run&) const = default;
};

struct RunHash {
  size_t operator()(const Run& run) const {
    return mixHash(mixHash(run.start.hash(), run.memory->id), run.period);
  }
};

struct Accesses {
  std::vector<Instr*> all;
  std::array<Instr*, kWidest> byItem{};
  bool repeats = false;
};

class Widener {
 public:
  Widener(Kernel& kernel, int bytes, int width) : kernel_(kernel), bytes_(bytes), width_(width) {}

  void run(Block& block) {
    for (Instr* instr : block) run(instr->body);
    std::unordered_map<Run, Accesses, RunHash> runs;
    const std::vector<Accesses*> runOf = collect(block, runs);
    Block result;
    for (size_t i = 0; i < block.size(); ++i) {
      Instr* instr = block[i];
      const Accesses* run = runOf[i];
      const auto present =
          run ? std::ranges::count_if(run->byItem, [](Instr* item) { return item != nullptr; }) : 0;
      if (present * 2 > width_ && instr == run->all.front() && instr->kind == Kind::Load) {
        result.push_back(mergeLoads(*run));
      } else if (present == width_ && !run->repeats && instr->kind == Kind::Store) {
        if (instr != run->all.back()) continue;
        mergeStores(*run);
      }
      result.push_back(instr);
    }
    block = std::move(result);
  }

 private:
  bool canWiden(const Instr& instr) const {
    if (!instr.memory || (instr.kind != Kind::Load && instr.kind != Kind::Store)) return false;
    const Memory& memory = *instr.memory;
    // Explicit vectors are wide already, but lanes that gather from rows can take a run of each, and turn
    // them.
    if (kernel_.simd) {
      return instr.width == 1 && width_ * bytesOf(memory.type) == 16 && kernel_.lanes >= width_ &&
             memory.space == Memory::Space::Global && !instr.contiguous && !instr.guard &&
             lanesDiffer(instr) && startOf(instr).least() >= 0 &&
             startOf(instr).greatest() + width_ <= memory.size;
    }
    return instr.width == 1 && memory.space != Memory::Space::Private &&
           bytesOf(memory.type) * width_ <= bytes_ && instr.index.commonFactor() % width_ == 0 &&
           startOf(instr).least() >= 0 && startOf(instr).greatest() + width_ <= memory.size;
  }

  bool lanesDiffer(const Instr& instr) const {
    return std::ranges::any_of(instr.index.terms(), [&](const Term& term) {
      return kernel_.instrs[term.atom->variable.id].varying;
    });
  }

  Index startOf(const Instr& instr) const { return instr.index + -floorMod(instr.index.constant(), width_); }

  std::vector<Accesses*> collect(const Block& block, std::unordered_map<Run, Accesses, RunHash>& runs) const {
    std::vector<Accesses*> runOf(block.size());
    // Local memory changes hands at a barrier or a nested block, and where loads give way to stores or back.
    std::unordered_map<const Memory*, std::pair<Kind, int64_t>> lastUse;
    int64_t fence = 0;
    for (size_t i = 0; i < block.size(); ++i) {
      Instr& instr = *block[i];
      if (instr.hasEffect() && instr.kind != Kind::Store && instr.kind != Kind::Report)
        fence = int64_t(i) + 1;
      if (!instr.memory || instr.kind == Kind::Address) continue;
      auto& [kind, since] = lastUse[instr.memory];
      if (std::exchange(kind, instr.kind) != instr.kind) since = int64_t(i) + 1;
      if (!canWiden(instr)) continue;
      const bool unchanging = instr.kind == Kind::Load && instr.memory->space == Memory::Space::Global;
      Accesses& run =
          runs[{instr.kind, instr.memory, startOf(instr), instr.kind == Kind::Load ? instr.guard : instr.mask,
                unchanging ? 0 : std::max(fence, since)}];
      run.repeats |= std::exchange(run.byItem[floorMod(instr.index.constant(), width_)], &instr) != nullptr;
      run.all.push_back(&instr);
      runOf[i] = &run;
    }
    return runOf;
  }

  Instr* mergeLoads(const Accesses& run) {
    Instr& wide = *kernel_.create(*run.all.front());
    wide.index = startOf(wide);
    wide.width = width_;
    for (Instr* load : run.all) {
      load->kind = Kind::Component;
      load->bound = floorMod(load->index.constant(), width_);
      load->args = {&wide};
      load->index = 0;
      load->memory = nullptr;
    }
    return &wide;
  }

  void mergeStores(const Accesses& run) const {
    std::vector<Instr*> values(width_);
    for (int i = 0; i < width_; ++i) values[i] = run.byItem[i]->args[0];
    Instr& last = *run.all.back();
    last.index = startOf(last);
    last.width = width_;
    last.args = std::move(values);
  }

  Kernel& kernel_;
  int bytes_, width_;
};

}  // namespace

void widenAccesses(Kernel& kernel, int bytes) {
  for (int width = kWidest; width > 1; width /= 2) Widener(kernel, bytes, width).run(kernel.body);
}

}  // namespace xir
