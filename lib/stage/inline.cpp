// Decides, from the outputs back, which maps are substituted into their readers.
//
// Each stage learns every distinct offset at which a surviving stage will ask for it. That counts the work
// that inlining would repeat, without building any expression twice.
#include <algorithm>
#include <ranges>

#include "xir/stage/builder.h"
#include "xir/stage/passes.h"
#include "xir/stage/reuse.h"

namespace xir {
namespace {

/// Instructions that a read from memory is worth.
constexpr int kReadCost = 4;
/// Storing an item and reading it back takes as long as about this many instructions.
constexpr double kStoreCost = 24;
/// Instructions that a device runs in the time of a launch, and the most to repeat for that reason alone.
constexpr double kLaunchCost = 2e7;
constexpr int kCheap = 12;
/// A contraction computes an operand once for a tile of this many rows or columns.
constexpr int64_t kTileReuse = 128;
/// Bounds on one surviving stage: the copies of others in it, and the stages that it reads.
constexpr int kMostCopies = 400;
constexpr size_t kMostProducers = 40;
constexpr size_t kMostDemands = 128;

struct Demand {
  const Stage* root;
  Index offset;
  bool operator==(const Demand&) const = default;
};

class Inliner {
 public:
  Inliner(StagePool& pool, const Graph& graph) : exprs_(pool.exprs), facts_(pool.stages.size()) {
    for (const Stage* stage : graph.stages) {
      const Stage* last = nullptr;
      stage->forEachProducer([&](const Stage* producer) {
        if (std::exchange(last, producer) != producer) ++facts_[producer->id].readers;
      });
    }
    for (const Stage* stage : graph.stages) measureCone(*stage);
    for (const Stage* stage : std::views::reverse(graph.stages)) decide(*stage);
  }

  bool inlines(const Stage& stage) const { return facts_[stage.id].inlined; }

 private:
  struct Facts {
    int readers = 0;
    /// The cost of an item, with all the maps under it that would be inlined along with it.
    int cone = kReadCost;
    std::vector<Demand> demands;
    bool inlined = false;
    int copies = 0;
    std::vector<const Stage*> producers;
  };

  void measureCone(const Stage& stage) {
    if (!stage.isMap()) return;
    int cone = stage.cost;
    for (Expr read : stage.reads) {
      const Facts& producer = facts_[read->stage->id];
      const bool repeated = read->stage->size() < stage.size();
      const bool stays = repeated || (producer.cone > kStoreCost && producer.readers > 1);
      // A smaller array is in cache, and often in a register.
      cone += !read->stage->isMap() || stays ? (repeated ? 1 : kReadCost) : producer.cone;
    }
    facts_[stage.id].cone = std::min(cone, 1 << 20);
  }

  /// How often `demand` computes an item of `stage`.
  static double evaluations(const Stage& stage, const Demand& demand) {
    const Stage& root = *demand.root;
    double count = root.points();
    // A piecewise operand loads every piece for every item, which only a large contraction's tiles make up
    // for.
    const bool piecewise =
        stage.body->is(Operator::Select) && stage.body->operands[0]->kind == ExprNode::Kind::Negative;
    if (piecewise && root.isReduction() && count > double(stage.size()) && count < kLaunchCost)
      return kLaunchCost;
    if (root.isReduction() && meets(demand.offset.uses(), root.reducedBits())) {
      const int64_t shared = extentOf(root, root.parallelBits() & ~demand.offset.uses());
      count /= double(std::min(shared, kTileReuse));
    }
    return root.loop == stage.loop ? count : count * double(root.loop->trips);
  }

  bool worthInlining(const Stage& stage) {
    const Facts& facts = facts_[stage.id];
    if (facts.demands.size() > kMostDemands) return false;
    double count = 0;
    std::unordered_map<const Stage*, int> copies;
    for (const Demand& demand : facts.demands) {
      const Facts& root = facts_[demand.root->id];
      if (root.copies + ++copies[demand.root] > kMostCopies) return false;
      if (stage.reads.size() > 1 && root.producers.size() + stage.reads.size() > kMostProducers) return false;
      for (Expr read : stage.reads) {
        if (offsetAt(stage, read, demand).weight() > kHeaviestIndex) return false;
      }
      count += evaluations(stage, demand);
    }
    const auto size = double(stage.size());
    const double repeated = (count - size) * facts.cone;
    if (repeated <= 0) return true;
    return facts.cone <= kStoreCost &&
           (repeated <= kStoreCost * size || (facts.cone <= kCheap && repeated <= kLaunchCost));
  }

  Index offsetAt(const Stage& stage, Expr read, const Demand& demand) {
    // Any read of the same offsets will do to carry the index through the substitution.
    if (read->stage->kind == Stage::Kind::Constant) return 0;
    return valueAt(exprs_, stage, exprs_.read(read->stage, read->index), demand.offset)->index;
  }

  void demand(const Stage* producer, const Demand& demand) {
    std::vector<const Stage*>& producers = facts_[demand.root->id].producers;
    if (std::ranges::find(producers, producer) == producers.end()) producers.push_back(producer);
    std::vector<Demand>& demands = facts_[producer->id].demands;
    if (!producer->isMap() || demands.size() > kMostDemands) return;
    if (std::ranges::find(demands, demand) == demands.end()) demands.push_back(demand);
  }

  void decide(const Stage& stage) {
    Facts& facts = facts_[stage.id];
    facts.inlined = stage.isMap() && !stage.whole && worthInlining(stage);
    if (!facts.inlined) {
      for (Expr read : stage.reads) demand(read->stage, {&stage, read->index});
    } else {
      for (const Demand& from : facts.demands) {
        Facts& root = facts_[from.root->id];
        ++root.copies;
        std::erase(root.producers, &stage);
        for (Expr read : stage.reads) demand(read->stage, {from.root, offsetAt(stage, read, from)});
      }
    }
    facts.demands = {};
  }

  ExprPool& exprs_;
  std::vector<Facts> facts_;
};

}  // namespace

Graph inlineMaps(StagePool& pool, const Graph& graph) {
  const Inliner inliner(pool, graph);
  std::vector<int> firstLines(pool.stages.size(), INT32_MAX);
  const auto substitute = [&](const Stage& old, Stage& draft, GraphBuilder&) -> std::optional<Expr> {
    for (Expr read : old.reads)
      draft.origin.firstLine = std::min(draft.origin.firstLine, firstLines[read->stage->id]);
    // Indices that only now are seen to be positions were not weighed beforehand.
    if (!inliner.inlines(old) || draft.body->weight > 2 * kHeaviestIndex) return std::nullopt;
    firstLines[old.id] = draft.origin.firstLine;
    return draft.body;
  };
  return Rebuilder::run(pool, graph, {.stage = substitute});
}

Graph forwardCopies(StagePool& pool, const Graph& graph) {
  const auto forward = [](const Stage&, Stage& draft, GraphBuilder& builder) {
    return draft.isMap() && builder.isView(draft.body, draft) ? std::optional(draft.body) : std::nullopt;
  };
  return Rebuilder::run(pool, graph, {.stage = forward});
}

}  // namespace xir
