// Takes the stages in order, and puts each in the earlier group where the cost model gains most, or in a new
// one. Only a few groups are tried, and most stages need no estimate, so the time is linear.
#include "xir/fuse/fuse.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "cluster.h"
#include "xir/fuse/cost.h"

namespace xir {
namespace {

using Kind = Stage::Kind;
using Stages = std::vector<const Stage*>;

/// Joining two groups costs time in proportion to their size, so only small ones are tried.
constexpr size_t kMostMembersToUnite = 64;
constexpr size_t kMostCandidates = 4;
/// A reduction gives up a row axis only if that leaves it this share of its time.
constexpr double kWorthNarrowing = 0.8;
/// A stencil's launch, with its halos, takes as long as about this many plain trips.
constexpr double kStencilLaunch = 1.5;

struct Context {
  ExprPool& exprs;
  const Device& device;
  const Schedule& schedule;
  std::vector<Usage> usage;
  /// The stages that belong to each loop, by its state; those outside any are under null. An inner loop
  /// appears as its result.
  std::unordered_map<const Stage*, Stages> bodies;
};

/// Fuses the stages of one loop's body, or of none.
class Fuser {
 public:
  explicit Fuser(Context& context) : context_(context) {}

  std::vector<Step> run(const Stage* loop, double& microseconds) {
    for (const Stage* stage : context_.bodies[loop]) {
      if (stage->kind == Kind::Result) {
        placeLoop(*stage);
      } else if (stage->kind == Kind::Call || stage->kind == Kind::Returned) {
        placeCall(*stage);
      } else if (!stage->isGiven() && stage->kind != Kind::State) {
        place({stage});
      }
    }
    std::vector<Slot*> order;
    for (Slot& slot : slots_) {
      if (slot.time >= 0) order.push_back(&slot);
    }
    std::ranges::sort(order, {}, &Slot::time);
    std::vector<Step> steps;
    for (Slot* slot : order) {
      microseconds += costOf(*slot);
      if (slot->cluster) slot->step.groups = {std::move(slot->cluster->group())};
      steps.push_back(std::move(slot->step));
    }
    return steps;
  }

 private:
  /// A launch or a host loop in the making.
  struct Slot {
    std::optional<Cluster> cluster;
    Step step;
    int64_t time = 0;  ///< Slots run in this order; -1 once it has been merged into another.
    /// No other slot reads it yet, so it may still move later.
    bool open = true;
    std::optional<double> microseconds;
    int64_t firstSite = INT64_MAX;  ///< The least that its checks' keys begin with.
  };
  struct Trial {
    Cluster cluster;
    std::vector<Slot*> slots;
    double gain = 0;
  };

  double costOf(Slot& slot) {
    if (!slot.microseconds) {
      const Estimate best =
          estimate(context_.exprs, slot.cluster->group(), context_.device, context_.schedule);
      slot.cluster->group().strategy = best.strategy;
      slot.microseconds = best.microseconds;
    }
    return *slot.microseconds;
  }

  Cluster extended(Cluster cluster, const Stages& stages) const {
    for (const Stage* stage : stages) cluster.add(*stage);
    return cluster;
  }
  Cluster clusterOf(const Stages& stages) const {
    return extended({context_.exprs, context_.usage, context_.device}, stages);
  }

  /// The time of `cluster`, or infinity and the reason.
  double timeOf(const Cluster& cluster, std::string& reason) const {
    std::string_view obstacle = cluster.obstacle();
    if (obstacle.empty()) {
      const Estimate best = estimate(context_.exprs, cluster.group(), context_.device, context_.schedule);
      if (best.obstacle.empty()) return best.microseconds;
      obstacle = best.obstacle;
    }
    reason = obstacle;
    return HUGE_VAL;
  }

  /// A lane that takes all of a reduction's results along a small axis computes what they share only once.
  Cluster withBestRows(Cluster cluster) const {
    const Group& group = cluster.group();
    if (!group.members[0].stage->isReduction()) return cluster;
    if (const Uses columns =
            group.members[0].asRows(rowwiseColumns(context_.exprs, *group.members[0].stage, context_.device));
        columns.any()) {
      for (size_t row = group.rows.size(); row-- > 0;) {
        if (columns[row]) cluster.dropRow(row);
      }
      return cluster;
    }
    std::string reason;
    for (size_t row = 0; row < group.rows.size(); ++row) {
      if (group.rows[row] > kSmallArray) continue;
      Cluster narrower = cluster;
      narrower.dropRow(row);
      if (timeOf(narrower, reason) < kWorthNarrowing * timeOf(cluster, reason)) return narrower;
    }
    return cluster;
  }

  void collectLoop(const Stage& result, Stages& stages) {
    for (const Stage* stage : context_.bodies[result.source->loop]) {
      stage->kind == Kind::Result ? collectLoop(*stage, stages) : stages.push_back(stage);
    }
    stages.push_back(&result);
  }

  void placeCall(const Stage& stage) {
    Slot& slot =
        stage.kind == Kind::Returned
            ? *homes_.at(stage.arguments[0])
            : slots_.emplace_back(Slot{.open = false, .microseconds = context_.device.launchMicroseconds});
    slot.step.call.push_back(&stage);
    commit(slot, {&stage}, producersOf({&stage}));
  }

  void placeLoop(const Stage& result) {
    const Stage& state = *result.source->loop;
    Stages stages;
    collectLoop(result, stages);
    Step step{.result = &result};
    double onHost = 0;
    step.body = Fuser(context_).run(&state, onHost);
    onHost *= expectedTrips(state);
    const bool calls = std::ranges::count(stages, Kind::Call, &Stage::kind) > 0;
    if (!calls) {
      step.stencil = findStencil(context_.exprs, result, stages, context_.device,
                                 context_.schedule.choiceFor(result.origin.name));
    }
    if (step.stencil) {
      onHost *= kStencilLaunch / double(step.stencil->steps);
      step.body.clear();
    }
    step.reason = calls ? "it holds a hand-written kernel"
                        : "its items depend on each other, and one work-group would be too slow for them all";
    if (!calls && timeOf(clusterOf(stages), step.reason) <= onHost) return place(stages);
    Slot& slot = slots_.emplace_back(Slot{.step = std::move(step), .open = false, .microseconds = onHost});
    commit(slot, stages, producersOf(stages));
  }

  /// The outermost region around an unbounded loop or a hand-written kernel among `stages`, or -1.
  static int warySiteOf(const Stages& stages) {
    const auto wary = std::ranges::find_if(
        stages, [](const Stage* stage) { return stage->trips == kUnbounded || stage->kind == Kind::Call; });
    return wary == stages.end() ? -1 : (*wary)->outermostSite;
  }

  static bool hasRoom(const Slot& slot) { return slot.cluster && !slot.cluster->isFull(); }

  /// The slots that `stages` read, latest first.
  std::vector<Slot*> producersOf(const Stages& stages) {
    std::vector<Slot*> producers;
    for (const Stage* stage : stages) {
      stage->forEachProducer([&](const Stage* producer) {
        if (const auto home = homes_.find(producer); home != homes_.end()) producers.push_back(home->second);
      });
    }
    // A failed check can leave a later loop endless, or a hand-written kernel unsafe. Both look for failures,
    // so the check must have run. Those of the same region that have been placed come before it too.
    if (const int site = warySiteOf(stages); site >= 0) {
      for (Slot& slot : slots_) {
        if (slot.time >= 0 && slot.firstSite <= site) producers.push_back(&slot);
      }
    }
    std::ranges::sort(producers, std::greater(), &Slot::time);
    producers.erase(std::unique(producers.begin(), producers.end()), producers.end());
    return producers;
  }

  /// The producers, then the last slots to read the same stages or to have rows of the same number.
  std::vector<Slot*> candidatesFor(const Stages& stages, const std::vector<Slot*>& producers) {
    std::vector<Slot*> candidates;
    const auto consider = [&](Slot* slot) {
      const bool inOrder =
          slot && slot->time >= 0 && (slot->open || producers.empty() || slot->time >= producers[0]->time);
      if (inOrder && hasRoom(*slot) && candidates.size() < kMostCandidates &&
          std::ranges::count(candidates, slot) == 0) {
        candidates.push_back(slot);
      }
    };
    for (Slot* slot : producers) consider(slot);
    stages[0]->forEachProducer([&](const Stage* producer) { consider(lastReader_[producer]); });
    for (const int64_t extent : stages[0]->axes) consider(lastWithRows_[extent]);
    consider(lastWithRows_[1]);
    return candidates;
  }

  void place(const Stages& stages) {
    const std::vector<Slot*> producers = producersOf(stages);
    const std::vector<Slot*> candidates = candidatesFor(stages, producers);
    if (stages.size() == 1 && !candidates.empty() && candidates[0]->cluster->absorbs(*stages[0])) {
      candidates[0]->cluster->add(*stages[0]);
      candidates[0]->microseconds.reset();
      return commit(*candidates[0], stages, producers);
    }
    Cluster alone = withBestRows(clusterOf(stages));
    std::string reason = producers.empty() ? "" : "it needs all of the results before it";
    if (!producers.empty() && producers[0]->cluster && producers[0]->cluster->isFull())
      reason = "the kernel before it is as large as a driver builds quickly";
    if (!producers.empty() && !producers[0]->step.call.empty())
      reason = "it reads a hand-written kernel's result";
    std::optional<Trial> best = bestTrial(stages, alone, candidates, producers, reason);
    if (!best) {
      alone.group().reason = std::move(reason);
      return commit(slots_.emplace_back(Slot{.cluster = std::move(alone), .time = ++clock_}), stages,
                    producers);
    }
    Slot& home = *best->slots[0];
    home.cluster = std::move(best->cluster);
    home.microseconds.reset();
    for (Slot* other : std::span(best->slots).subspan(1)) {
      for (const Member& member : other->cluster->group().members) homes_[member.stage] = &home;
      home.firstSite = std::min(home.firstSite, other->firstSite);
      other->time = -1;
      home.time = ++clock_;
    }
    commit(home, stages, producersOf(stages));
  }

  std::optional<Trial> bestTrial(const Stages& stages, const Cluster& alone,
                                 const std::vector<Slot*>& candidates, const std::vector<Slot*>& producers,
                                 std::string& reason) {
    if (candidates.empty()) return std::nullopt;
    const double own =
        estimate(context_.exprs, alone.group(), context_.device, context_.schedule).microseconds;
    std::optional<Trial> best;
    const auto attempt = [&](const std::vector<Slot*>& slots) {
      Stages added;
      double apart = own + costOf(*slots[0]);
      for (Slot* other : std::span(slots).subspan(1)) {
        for (const Member& member : other->cluster->group().members) added.push_back(member.stage);
        apart += costOf(*other);
      }
      added.insert(added.end(), stages.begin(), stages.end());
      Trial trial{extended(*slots[0]->cluster, added), slots};
      std::string why;
      const double together = timeOf(trial.cluster, why);
      trial.gain = apart - together;
      if (trial.gain > (best ? best->gain : 0)) {
        best = std::move(trial);
      } else if (!producers.empty() && slots[0] == producers[0] && slots.size() == 1) {
        reason = !why.empty()
                     ? why
                     : fmt::format(
                           "joined to the kernel before it, they would have a row count of {} and take "
                           "{:.3g} times as long",
                           trial.cluster.group().rowCount(), together / apart);
      }
    };
    for (Slot* slot : candidates) attempt({slot});
    std::vector<Slot*> united;
    std::ranges::copy_if(producers, std::back_inserter(united), [&](const Slot* slot) {
      return slot->open && hasRoom(*slot) && slot->cluster->group().members.size() <= kMostMembersToUnite;
    });
    if (united.size() > 1 && united.size() <= 2 * kMostCandidates) attempt(united);
    return best;
  }

  void commit(Slot& slot, const Stages& stages, const std::vector<Slot*>& producers) {
    for (Slot* producer : producers) {
      if (producer == &slot) continue;
      producer->open = false;
      if (producer->time > slot.time) slot.time = ++clock_;
    }
    if (!slot.cluster) slot.time = ++clock_;
    for (const Stage* stage : stages) {
      homes_[stage] = &slot;
      if (stage->kind == Kind::Check) slot.firstSite = std::min(slot.firstSite, stage->key[0]->number.whole);
      stage->forEachProducer([&](const Stage* producer) { lastReader_[producer] = &slot; });
    }
    if (!slot.cluster) return;
    const std::vector<int64_t>& rows = slot.cluster->group().rows;
    lastWithRows_[rows.empty() ? 1 : *std::ranges::max_element(rows)] = &slot;
  }

  Context& context_;
  std::deque<Slot> slots_;
  int64_t clock_ = 0;
  std::unordered_map<const Stage*, Slot*> homes_, lastReader_;
  std::unordered_map<int64_t, Slot*> lastWithRows_;
};

}  // namespace

std::vector<Step> fuse(StagePool& pool, Graph& graph, const Device& device, const Schedule& schedule) {
  Context context{pool.exprs, device, schedule, std::vector<Usage>(pool.stages.size())};
  for (const Stage* stage : graph.stages) {
    context.bodies[stage->loop].push_back(stage);
    stage->forEachProducer([&](const Stage* producer) { ++context.usage[producer->id].readers; });
    pool.exprs.forEachNode(stage->expressions(),
                           [&](Expr e) { context.usage[stage->id].nodes += e->isLiteral() ? 0 : 1; });
    for (const Stage* argument : stage->arguments) context.usage[argument->id].whole = true;
    if (stage->kind == Kind::Result) {
      context.usage[stage->id].whole = context.usage[stage->source->loop->source->id].whole = true;
      if (stage->count) context.usage[stage->count->stage->id].whole = true;
    }
    // A report is a branch and a call.
    context.usage[stage->id].nodes += stage->kind == Kind::Check ? 4 : 0;
  }
  for (const Stage* output : graph.outputs) {
    if (!output) continue;
    ++context.usage[output->id].readers;
    context.usage[output->id].whole = true;
  }
  double microseconds = 0;
  std::vector<Step> steps = Fuser(context).run(nullptr, microseconds);
  const std::function<void(std::vector<Step>&)> finish = [&](std::vector<Step>& level) {
    for (Step& step : level) finish(step.body);
    packPieces(pool, graph, level, device, schedule);
    placeSideBySide(pool.exprs, level, device, schedule);
  };
  finish(steps);
  return steps;
}

std::vector<Member> Step::members() const {
  std::vector<Member> all;
  for (const Stage* stage : call) all.push_back({.stage = stage, .stored = stage->kind == Kind::Returned});
  for (const Group& group : groups) all.insert(all.end(), group.members.begin(), group.members.end());
  return all;
}

}  // namespace xir
