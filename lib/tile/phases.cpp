#include "phases.h"

#include <algorithm>

namespace xir {
namespace {

using Kind = Stage::Kind;

class Orderer {
 public:
  Orderer(RowTile tile, bool mayFollow)
      : tile_(std::move(tile)), anatomy_(tile_.anatomy), mayFollow_(mayFollow) {}

  std::vector<Phase> run() {
    std::vector<Phase> phases;
    lists_.push_back({&phases, nullptr});
    for (const Member& member : anatomy_.group().members) add(member);
    return phases;
  }

 private:
  struct List {
    std::vector<Phase>* phases;
    const Member* state;
  };
  /// What reading a member takes, through those that are not kept.
  struct Needs {
    const Member* state = nullptr;  ///< Of the list that `after` counts in.
    int after = -1;                 ///< The phase that must be over.
    std::vector<const Member*> streamed;
  };

  std::vector<Phase>& phases() { return *lists_.back().phases; }

  Needs needsOf(const Stage& stage) {
    Needs needs{lists_.back().state};
    stage.forEachProducer([&](const Stage* producer) {
      const Member* member = anatomy_.memberOf(producer);
      if (!member) return;
      const Needs& more = needs_[member];
      if (more.state == needs.state) needs.after = std::max(needs.after, more.after);
      for (const Member* product : more.streamed) {
        if (std::ranges::count(needs.streamed, product) == 0) needs.streamed.push_back(product);
      }
    });
    return needs;
  }

  void add(const Member& member) {
    const Stage& stage = *member.stage;
    const Anatomy::Facts& facts = anatomy_.factsOf(member);
    if (stage.kind == Kind::State) {
      Phase& loop = phases().emplace_back(Phase{.kind = Phase::Kind::Loop,
                                                .anchors = {{&member}},
                                                .shape = chooseSweep(anatomy_, tile_.layout, member)});
      lists_.push_back({&loop.body, &member});
      needs_[&member] = {&member};
      return;
    }
    if (stage.kind == Kind::Result) {
      lists_.pop_back();
      phases().back().anchors.push_back({&member});
      needs_[&member] = {lists_.back().state, int(phases().size()) - 1};
      return;
    }
    Needs needs = needsOf(stage);
    const bool streamed = facts.product && facts.product->streamed;
    if (streamed) needs = {needs.state, needs.after, {&member}};
    const bool onDemand = streamed || (stage.isMap() && facts.storage == Storage::None);
    if (onDemand && !member.stored) {
      if (member.isSmall()) phases().push_back({.kind = Phase::Kind::Values, .anchors = {{&member}}});
    } else if (const int phase = anchor(member, needs); !onDemand) {
      needs = {.state = needs.state, .after = phase};
    }
    needs_[&member] = std::move(needs);
  }

  int anchor(const Member& member, const Needs& needs) {
    const bool reduces = isReduced(member);
    Phase fresh{.anchors = {{&member}},
                .shape = chooseSweep(anatomy_, tile_.layout, member),
                .streamed = needs.streamed};
    if (!needs.streamed.empty())
      (reduces ? fresh.shape.reduced : fresh.shape.inner) = tile_.columnsOf(*needs.streamed[0]);
    if (reduces && needs.after >= 0 && mayAbsorb(phases()[needs.after], member, fresh.shape)) {
      Phase& maps = phases()[needs.after];
      for (const Anchor& map : maps.anchors) fresh.kept.push_back(map.member);
      maps = std::move(fresh);
      return needs.after;
    }
    const bool shares = fresh.shape != SweepShape();
    for (int i = std::max(0, needs.after); shares && i < int(phases().size()); ++i) {
      Phase& phase = phases()[i];
      if (phase.kind != Phase::Kind::Sweep || phase.shape != fresh.shape) continue;
      // Local memory is budgeted for one product at a time, beside the streamed ones that feed it.
      if (accumulates(member) &&
          std::ranges::any_of(phase.anchors, [&](const Anchor& other) { return accumulates(*other.member); }))
        continue;
      if (i == needs.after && !(reduces && follow(phase, fresh.anchors[0]))) continue;
      phase.anchors.push_back(fresh.anchors[0]);
      for (const Member* product : fresh.streamed) {
        if (std::ranges::count(phase.streamed, product) == 0) phase.streamed.push_back(product);
      }
      return i;
    }
    phases().push_back(std::move(fresh));
    return int(phases().size()) - 1;
  }

  /// Whether a CPU can make the maps of `phase` in the sweep of `reduction`, which reads them item by item.
  bool mayAbsorb(const Phase& phase, const Member& reduction, const SweepShape& shape) const {
    const auto fits = [&](const Anchor& anchor) {
      const Member& map = *anchor.member;
      const Anatomy::Facts& facts = anatomy_.factsOf(map);
      return map.stage->isMap() && facts.storage == Storage::Local && facts.pointwise &&
             map.innerSize() == shape.reduced.extent;
    };
    return tile_.layout.simd && phase.kind == Phase::Kind::Sweep && reduction.innerSize() == 1 &&
           shape.writtenOut == 1 && !isFixed(shape.order) && std::ranges::all_of(phase.anchors, fits);
  }

  bool accumulates(const Member& member) const {
    return isReduced(member) && anatomy_.factsOf(member).product;
  }

  bool isReduced(const Member& member) const {
    const auto& product = anatomy_.factsOf(member).product;
    return member.stage->isReduction() && !(product && product->streamed);
  }

  Index termOf(const Stage& stage) const { return tile_.shop.exprs.axis(0, xirrt::countOf(stage.reduced)); }

  /// An expression of `member` at a term that stands for any.
  Expr probe(const Member& member, Expr e, int slot) {
    const Stage& stage = *member.stage;
    return tile_.instantiate(e, tile_.pointOf(member, slot).with(stage.reducedBits(), termOf(stage)));
  }

  bool follow(Phase& phase, Anchor& anchor) {
    if (!mayFollow_ || phase.shape.reduced.blocks() < 2 || phase.shape.inner.extent > 1 ||
        phase.shape.writtenOut > 1)
      return false;
    for (size_t i = 0; i < phase.anchors.size(); ++i) {
      const Member& extreme = *phase.anchors[i].member;
      const Stage& stage = *extreme.stage;
      const bool finds =
          (stage.reducer == Operator::Max || stage.reducer == Operator::Min) && isFloat(stage.type);
      if (!finds || extreme.innerSize() > 1 || phase.anchors[i].follows != Follower::None ||
          phase.extreme.value_or(i) != i)
        continue;
      Anchor found = anchor;
      found.follows = followerOf(phase, extreme, found, 0);
      // Two indices may agree in a lane's first row and in no other.
      for (int slot = 1; slot < int(tile_.slots.size()) && found.follows != Follower::None; ++slot) {
        Anchor other = found;
        if (followerOf(phase, extreme, other, slot) != found.follows ||
            other.firstPosition != found.firstPosition || other.miss != found.miss)
          found.follows = Follower::None;
      }
      if (found.follows == Follower::None) continue;
      anchor = found;
      phase.extreme = i;
      return true;
    }
    return false;
  }

  Follower followerOf(const Phase& phase, const Member& extreme, Anchor& anchor, int slot) {
    const Member& member = *anchor.member;
    const Stage& stage = *member.stage;
    const auto& product = anatomy_.factsOf(member).product;
    // Only an f32 product has a plain path to fall back on, should sums overflow before they are divided.
    if (product ? stage.type != Scalar::F32 : member.innerSize() > 1) return Follower::None;
    const auto early = [&](Expr e) {
      bool free = true;
      tile_.shop.exprs.forEachNode({&e, 1}, [&](Expr node) {
        free &= std::ranges::none_of(phase.anchors,
                                     [&](const Anchor& other) { return other.member->stage == node->stage; });
      });
      return free;
    };
    Expr x = probe(extreme, extreme.stage->body, slot);
    Expr most = tile_.itemAt(tile_.pointOf(extreme, slot));
    Expr term = probe(member, product ? product->left : stage.body, slot);
    if (stage.reducer == Operator::Add) {
      // A CPU reads a row again for less than a second exponential for each term would cost.
      if (tile_.layout.simd && phase.shape.reduced.items() < 4) return Follower::None;
      const auto [weight, divisor] = product ? splitDivisor(term) : std::pair<Expr, Expr>(term, nullptr);
      const bool decays =
          weight->is(Operator::Exp) && weight->operands[0] == tile_.shop.exprs.apply(Operator::Sub, x, most);
      const bool follows =
          decays && extreme.stage->reducer == Operator::Max && (!divisor || !divisor->uses[0]);
      return follows ? Follower::Exponential : Follower::None;
    }
    if ((stage.reducer != Operator::Min && stage.reducer != Operator::Max) || !term->is(Operator::Select))
      return Follower::None;
    const auto [hit, value, miss] = term->operands;
    if (!hit->is(Operator::Eq) || !miss->isLiteral() || !early(value)) return Follower::None;
    anchor.miss = miss->number;
    if (std::minmax(hit->operands[0], hit->operands[1]) != std::minmax(x, most)) return Follower::None;
    const auto position = asIndex(value), none = asIndex(miss);
    const bool counts = position && none && position->varyingPart() == termOf(stage) &&
                        position->least() >= 0 && position->greatest() <= none->constant();
    // Positions are added to the miss before it bounds them, so the type must hold twice that.
    if (!counts || stage.reducer != Operator::Min || !stage.body->is(Operator::Select) ||
        none->constant() > 1 << 22)
      return Follower::Hit;
    anchor.firstPosition = position->constant();
    return Follower::FirstHit;
  }

  /// A copy, since a tile remembers what it instantiates, and loops have no trips to name yet.
  RowTile tile_;
  const Anatomy& anatomy_;
  bool mayFollow_;
  std::vector<List> lists_;
  std::unordered_map<const Member*, Needs> needs_;
};

}  // namespace

std::vector<Phase> orderPhases(RowTile& tile, bool mayFollow) { return Orderer(tile, mayFollow).run(); }

std::pair<Expr, Expr> splitDivisor(Expr factor) {
  if (factor->is(Operator::LooseDiv)) return {factor->operands[0], factor->operands[1]};
  return {factor, nullptr};
}

}  // namespace xir
