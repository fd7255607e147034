#include "sweep.h"

#include <algorithm>
#include <cmath>

#include "followers.h"
#include "ordered.h"

namespace xir {
namespace {

using enum Operator;

/// A float sum starts afresh after this many terms, so that its error grows with the fourth root of their
/// number and not the square root. Register tiles are too full to keep two sums unless they must.
constexpr int64_t kLongestChain = 512, kLongestTiledChain = 8192;
/// A CPU's registers cannot hold the work on several items of a map with more instructions than this.
constexpr int kLightMap = 12;
/// An extreme of fewer terms saves less by starting from an infinity than it takes to test the result.
constexpr int64_t kFewestQuickTerms = 8;

class SweepEmitter {
 public:
  SweepEmitter(RowTile& tile, const Phase& phase)
      : tile_(tile),
        shop_(tile.shop),
        b_(tile.shop.builder),
        phase_(phase),
        inner_(phase.shape.inner),
        reduced_(phase.shape.reduced),
        innerLane_((phase.shape.innerFirst ? tile.teamLane : tile.teamLane / reduced_.lanes) % inner_.lanes),
        reducedLane_(phase.shape.innerFirst ? tile.teamLane / inner_.lanes : tile.teamLane % reduced_.lanes),
        team_{reduced_.lanes, tile.layout.teamStride() * (phase.shape.innerFirst ? inner_.lanes : 1)},
        products_(tile, phase),
        followers_(tile, phase, products_, team_, reducedLane_) {}

  void forEachItem(const std::function<void(const Item&)>& visit) {
    std::vector<Instr*> none;
    forEachBlock(inner_, none, [&](Index block) {
      for (const Item& item : itemsOf(block)) visit(item);
    });
  }

  void run(MatrixUnitUse& unit) {
    const bool reduces = reduced_.extent > 1;
    for (const Anchor& anchor : phase_.anchors) {
      const auto& product = tile_.anatomy.factsOf(*anchor.member).product;
      if (!product || !product->streamed) tile_.allocate(*anchor.member);
    }
    for (const Member* map : phase_.kept) tile_.allocate(*map);
    products_.start(unit, reduces ? reduced_ : inner_);
    std::vector<Instr*> none;
    forEachBlock(inner_, none, [&](Index block) { reduces ? reduceInTurns(itemsOf(block)) : map(block); });
    products_.end();
    const auto isShared = [&](const Anchor& anchor) {
      return tile_.anatomy.factsOf(*anchor.member).storage == Storage::Local;
    };
    if (tile_.layout.team > 1 && std::ranges::any_of(phase_.anchors, isShared)) b_.barrier();
  }

 private:
  /// Whole blocks run in a loop that needs no masks, and the last is written out after it. The blocks before
  /// `first` are left out.
  void forEachBlock(const Spread& spread, std::vector<Instr*>& carried,
                    const std::function<void(Index)>& body, Instr* guard = nullptr, int64_t first = 0) {
    const int64_t whole = spread.blocks() == 1 ? 0 : spread.extent / spread.tile();
    b_.setGuard(guard);
    b_.carry(whole - first, carried, [&](Index block) { body(block + first); });
    b_.setGuard(nullptr);
    for (int64_t block = std::max(whole, first); block < spread.blocks(); ++block) body(block);
  }

  std::vector<Item> itemsOf(Index block) {
    std::vector<Item> items;
    for (const Anchor& anchor : phase_.anchors) {
      const Member& member = *anchor.member;
      if (products_.accumulates(anchor)) continue;
      // A small member is in every lane of its team, and the first stores it.
      const Index copy = member.isSmall() ? tile_.teamLane : reducedLane_;
      Instr* leads = shop_.context.device.simd ? nullptr : b_.negative(copy + -1);
      for (int slot = 0; slot < int(tile_.slots.size()); ++slot) {
        for (int64_t i = 0; i < (member.isSmall() ? member.innerSize() : inner_.items()); ++i) {
          const Index position = member.isSmall() ? i : inner_.position(block, innerLane_, i);
          if (position.least() >= member.innerSize()) continue;
          Point point = tile_.pointOf(member, slot).with(member.innerBits(), position);
          point.item = block * inner_.items() + i;
          items.push_back(
              {std::move(point), &anchor, b_.both(b_.negative(position + -member.innerSize()), leads)});
        }
      }
    }
    return items;
  }

  std::vector<Instr*> valuesOf(const std::vector<Item>& items) {
    std::vector<Instr*> values;
    for (const auto& [point, anchor, owned] : items) {
      const Stage& stage = *point.member->stage;
      const bool onDemand = stage.isReduction() ||
                            (stage.isMap() && tile_.anatomy.factsOf(*point.member).storage == Storage::None);
      values.push_back(shop_.evaluate(onDemand ? tile_.itemAt(point) : tile_.instantiate(stage.body, point)));
    }
    return values;
  }

  /// Whether a block has several items only so that they can be turned as they are stored.
  bool makesItemsInTurn() const {
    const auto facts = [&](const Anchor& anchor) { return tile_.anatomy.factsOf(*anchor.member); };
    return tile_.layout.columnSums && tile_.layout.narrowing == 1 && inner_.items() > 1 &&
           std::ranges::any_of(phase_.anchors, [&](const Anchor& a) { return facts(a).cost > kLightMap; }) &&
           std::ranges::none_of(phase_.anchors, [&](const Anchor& a) { return facts(a).loadsRows; });
  }

  /// The values of `itemsOf(block)`, made by a loop that has one item of each anchor in a trip.
  std::vector<Instr*> valuesInTurn(Index block) {
    const int64_t count = std::min(inner_.items(), inner_.extent - block.greatest() * inner_.items());
    Phase single = phase_;
    single.shape.inner.unroll = 1;
    std::vector<Memory*> arrays;
    b_.loop(count, [&](Index item) {
      if (count > 1) b_.unrollLoop(1);
      for (Instr* value : valuesOf(SweepEmitter(tile_, single).itemsOf(block * inner_.items() + item))) {
        arrays.push_back(b_.declare(
            {.space = Memory::Space::Private, .type = value->type, .size = count, .name = "items"}));
        b_.store(arrays.back(), item, value);
      }
    });
    std::vector<Instr*> values;
    for (Memory* array : arrays) {
      for (int64_t item = 0; item < count; ++item) values.push_back(b_.load(array, item));
    }
    return values;
  }

  void map(Index block) {
    products_.beginBlock(block);
    const std::vector<Item> items = itemsOf(block);
    const std::vector<Instr*> values = makesItemsInTurn() ? valuesInTurn(block) : valuesOf(items);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& [point, anchor, owned] = items[i];
      const Stage& stage = *point.member->stage;
      if (stage.kind == Stage::Kind::Check) {
        std::vector<Instr*> key;
        for (Expr number : stage.key) key.push_back(tile_.evaluate(number, point));
        b_.report(b_.both(b_.both(tile_.slots[point.slot].exists, owned), values[i]), std::move(key));
        continue;
      }
      if (!stage.isReduction()) tile_.keep(point, values[i], owned);
      tile_.store(point, values[i], owned);
    }
    products_.endBlock();
  }

  Instr* identityOf(const Item& item) {
    const Stage& stage = *item.point.member->stage;
    return b_.literal(Number::identityOf(stage.reducer, stage.type));
  }

  /// A CPU finds an extreme sooner if it is never NaN; see `simplifyExtremes`. So it starts from an infinity,
  /// unless a follower would then take the first term for one that beats an earlier.
  bool startsInfinite(const Item& item) const {
    const Stage& stage = *item.point.member->stage;
    return shop_.context.device.simd && !isFixed(shop_.context.schedule.order) && isFloat(stage.type) &&
           (stage.reducer == Min || stage.reducer == Max) && item.anchor->follows == Follower::None &&
           reduced_.extent >= kFewestQuickTerms &&
           std::ranges::count(phase_.anchors, Follower::Hit, &Anchor::follows) == 0;
  }

  Instr* startOf(const Item& item) {
    if (!startsInfinite(item)) return identityOf(item);
    const Stage& stage = *item.point.member->stage;
    return b_.literal(Number::ofReal(stage.type, stage.reducer == Max ? -HUGE_VAL : HUGE_VAL));
  }

  /// An extreme that is still the infinity that it started from may have had only NaNs. That is rare, and a
  /// second sweep finds out.
  void restoreNans(const std::vector<Item>& items, std::vector<Instr*>& totals) {
    std::vector<Item> doubted;
    std::vector<Memory*> variables;
    Instr* doubt = b_.truth(false);
    for (size_t i = 0; i < items.size(); ++i) {
      if (!startsInfinite(items[i])) continue;
      doubted.push_back(items[i]);
      variables.push_back(b_.declareVariable("extreme", totals[i], totals[i]->varying));
      doubt = b_.apply(Or, {doubt, b_.apply(Eq, {totals[i], startOf(items[i])})});
    }
    b_.when(b_.any(doubt), [&] {
      chains_ = 1;
      std::vector<Instr*> sums;
      for (const Item& item : doubted) sums.push_back(identityOf(item));
      const auto add = [&](Index block) {
        addTermsOf(doubted, sums, block, [](const Item&) { return true; });
      };
      forEachBlock(reduced_, sums, add, guardOf(tile_, pointsOf(doubted)));
      for (size_t i = 0; i < doubted.size(); ++i) {
        Instr* sum = shop_.teams.reduce(sums[i], doubted[i].point.member->stage->reducer, team_);
        if (!variables[i]->varying) sum = b_.first(sum);
        b_.store(variables[i], 0, b_.apply(Select, {b_.apply(Ne, {sum, sum}), sum, b_.load(variables[i])}));
      }
    });
    auto variable = variables.begin();
    for (size_t i = 0; i < items.size(); ++i) {
      if (startsInfinite(items[i])) totals[i] = b_.load(*variable++);
    }
  }

  static std::vector<Point> pointsOf(const std::vector<Item>& items) {
    std::vector<Point> points;
    points.reserve(items.size());
    for (const Item& item : items) points.push_back(item.point);
    return points;
  }

  void reduceInOrder(const std::vector<Item>& items) {
    const std::vector<Instr*> totals =
        sweepInOrder(tile_, pointsOf(items), phase_.shape, team_, reducedLane_);
    for (size_t i = 0; i < items.size(); ++i) {
      tile_.keep(items[i].point, totals[i], items[i].owned);
      tile_.store(items[i].point, totals[i], items[i].owned);
    }
  }

  void reduceInTurns(const std::vector<Item>& items) {
    const int64_t step = phase_.shape.sumsAtOnce;
    if (step == 0) return reduce(items);
    for (int64_t first = 0; first < std::ssize(items); first += step)
      reduce({items.begin() + first, items.begin() + std::min(first + step, std::ssize(items))});
  }

  void reduce(const std::vector<Item>& items) {
    if (isFixed(phase_.shape.order)) return reduceInOrder(items);
    const auto count = int64_t(items.size());
    const bool splitsChains = shop_.context.device.simd && !phase_.extreme && count > 0;
    chains_ = splitsChains ? std::clamp<int64_t>(kSimdChains / count, 1, reduced_.items()) : 1;
    const int64_t chain = reduced_.extent / reduced_.lanes / chains_ * phase_.shape.writtenOut;
    const auto sumsFloats = [](const Item& item) {
      return item.point.member->stage->reducer == Add && isFloat(item.point.member->stage->type);
    };
    const bool flushes = chain > (count > kSimdChains ? kLongestTiledChain : kLongestChain) &&
                         std::ranges::any_of(items, sumsFloats);

    // The sums of each item's chains, and then what has been flushed from them.
    std::vector<Instr*> sums;
    for (int64_t i = 0; i < count * (chains_ + (flushes ? 1 : 0)); ++i)
      sums.push_back(startOf(items[i % count]));
    std::vector<Point> points = pointsOf(items);
    for (auto& [anchor, product] : products_.sums())
      points.insert(points.end(), {product.leftPoint(0, 0, 0), product.leftPoint(0, 1, 0)});
    Instr* guard = products_.maySkipBlocks() && phase_.kept.empty() ? guardOf(tile_, points) : nullptr;
    // A GPU flushes by predicates, which would be branches on a CPU, and take registers for the totals.
    const bool inRounds = flushes && shop_.context.device.simd;
    const int64_t period = int64_t(1) << std::bit_width(uint64_t(reduced_.blocks())) / 2;
    const int64_t rounds = inRounds ? reduced_.extent / reduced_.tile() / period : 0;
    const auto addBlock = [&](Index block) {
      products_.beginBlock(block);
      makeKept(block);
      addTerms(items, sums, block);
      if (flushes && !inRounds && !block.isConstant())
        flush(items, sums, b_.negative((block + 1) % period + -1));
      products_.endBlock();
    };
    b_.setGuard(guard);
    b_.carry(rounds, sums, [&](Index round) {
      b_.carry(period, sums, [&](Index block) { addBlock(round * period + block); });
      flush(items, sums, b_.truth(true));
    });
    forEachBlock(reduced_, sums, addBlock, guard, rounds * period);
    for (int64_t i = count; i < int64_t(sums.size()); ++i) {
      sums[i % count] = b_.apply(items[i % count].point.member->stage->reducer, {sums[i % count], sums[i]});
    }
    sums.resize(count);
    finish(items, sums);
  }

  void makeKept(Index block) {
    for (int64_t term = 0; term < reduced_.items(); ++term) {
      const Index position = reduced_.position(block, reducedLane_, term);
      if (position.least() >= reduced_.extent) continue;
      for (const Member* map : phase_.kept) {
        for (int slot = 0; slot < int(tile_.slots.size()); ++slot) {
          Point point = tile_.pointOf(*map, slot).with(map->innerBits(), position);
          point.item = block * reduced_.items() + term;
          Instr *value = tile_.evaluate(map->stage->body, point),
                *owned = b_.negative(position + -reduced_.extent);
          tile_.keep(point, value, owned);
          tile_.store(point, value, owned);
        }
      }
    }
  }

  void flush(const std::vector<Item>& items, std::vector<Instr*>& sums, Instr* due) {
    const size_t flushed = items.size() * chains_;
    for (size_t i = 0; i < flushed; ++i) {
      const Item& item = items[i % items.size()];
      if (item.point.member->stage->reducer != Add) continue;
      Instr*& total = sums[flushed + i % items.size()];
      total = b_.apply(Select, {due, b_.apply(Add, {total, sums[i]}), total});
      sums[i] = b_.apply(Select, {due, identityOf(item), sums[i]});
    }
  }

  /// Adds one block's terms to the items that `wanted` picks. `rewrite` may change each term first.
  void addTermsOf(const std::vector<Item>& items, std::vector<Instr*>& sums, Index block,
                  const std::function<bool(const Item&)>& wanted,
                  const std::function<Expr(int slot, Expr)>& rewrite = {}) {
    for (int64_t term = 0; term < reduced_.items() * phase_.shape.writtenOut; ++term) {
      const Index position = reduced_.position(block, reducedLane_, term / phase_.shape.writtenOut);
      if (position.least() >= reduced_.extent) continue;
      for (size_t i = 0; i < items.size(); ++i) {
        if (!wanted(items[i])) continue;
        const Member& member = *items[i].point.member;
        const Uses writtenOut = phase_.shape.writtenOut > 1 ? axesWrittenOut(member) : Uses();
        Point point = items[i]
                          .point.with(member.stage->reducedBits() & ~writtenOut, position)
                          .with(writtenOut, term % phase_.shape.writtenOut);
        point.item = block * reduced_.items() + term;
        Expr body = tile_.instantiate(member.stage->body, point);
        Instr*& sum = sums[term % chains_ * items.size() + i];
        Instr* next = addTerm(shop_, *member.stage, sum, rewrite ? rewrite(point.slot, body) : body);
        sum = b_.apply(Select, {b_.negative(position + -reduced_.extent), next, sum});
      }
    }
  }

  void addTerms(const std::vector<Item>& items, std::vector<Instr*>& sums, Index block) {
    const std::vector<Instr*> before = followers_.extremes(items, sums);
    addTermsOf(items, sums, block, [](const Item& item) { return item.anchor->follows == Follower::None; });
    for (auto& [anchor, product] : products_.sums()) {
      if (anchor->follows == Follower::None) product.accumulate(block);
    }
    if (!phase_.extreme) return;
    followers_.advance(items, sums, before);
    followers_.addFirstHits(items, sums, block);
    for (const Follower kind : {Follower::Exponential, Follower::Hit}) {
      addTermsOf(
          items, sums, block, [&](const Item& item) { return item.anchor->follows == kind; },
          [&](int slot, Expr term) { return followers_.termSoFar(kind, slot, term); });
    }
    followers_.addWeights(block, before);
  }

  /// Where a team's totals go to local memory, only one lane needs each. So each lane finishes its own,
  /// rather than all that it has a part of. False if the sweep is not of that kind.
  bool finishApart(const std::vector<Item>& items, const std::vector<Instr*>& sums) {
    constexpr int64_t kMostBytes = 4096, kMostParts = 16;
    const Member& member = *phase_.anchors[0].member;
    const Stage& stage = *member.stage;
    const Device& device = shop_.context.device;
    const int64_t lanes = b_.kernel().lanes, width = member.innerSize();
    const int64_t parts = std::min(team_.count, team_.count * team_.stride / (device.ptx ? device.lanes : 1));
    if (device.simd || shop_.context.frugal || phase_.anchors.size() > 1 ||
        tile_.anatomy.factsOf(member).storage != Storage::Local || tile_.slots.size() > 1 ||
        tile_.layout.team < lanes || inner_.blocks() > 1 || parts < 2 || parts > kMostParts ||
        parts * roundUp(width, 4) * bytesOf(stage.type) > kMostBytes)
      return false;
    std::vector<Partial> partials;
    for (Instr* sum : sums) partials.push_back({sum, stage.reducer});
    const int64_t agreed = shop_.teams.reduceInWarps(partials, team_), pitch = roundUp(width, 4);
    Memory* memory = shop_.teams.partsFor(stage.type, parts * pitch);
    for (int64_t i = 0; i < std::ssize(items); ++i) {
      const Index position = inner_.position(0, innerLane_, i);
      b_.store(memory,
               reducedLane_ / agreed * pitch +
                   within(position / inner_.vector, pitch / inner_.vector) * inner_.vector +
                   i % inner_.vector,
               partials[i].value,
               b_.both(b_.negative(position + -width), b_.negative(reducedLane_ % agreed + -1)));
    }
    b_.barrier();
    for (int64_t first = 0; first < width; first += lanes) {
      const Index position = b_.laneId() + first;
      std::vector<Instr*> values;
      for (int64_t part = 0; part < parts; ++part)
        values.push_back(b_.load(memory, within(position, width) + part * pitch));
      Instr *total = shop_.teams.combine(std::move(values), stage.reducer),
            *owned = b_.negative(position + -width);
      const Point point = tile_.pointOf(member, 0).with(member.innerBits(), position);
      tile_.keep(point, total, owned);
      tile_.store(point, total, owned);
    }
    return true;
  }

  void finish(const std::vector<Item>& items, std::vector<Instr*>& sums) {
    if (finishApart(items, sums)) return;
    if (phase_.extreme) followers_.settle(items, sums);
    std::vector<Partial> partials;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!followers_.isExtreme(items[i]))
        partials.push_back({sums[i], items[i].point.member->stage->reducer});
    }
    shop_.teams.reduce(partials, team_);
    auto next = partials.begin();
    for (size_t i = 0; i < items.size(); ++i) {
      if (!followers_.isExtreme(items[i])) sums[i] = (next++)->value;
    }
    restoreNans(items, sums);
    for (size_t i = 0; i < items.size(); ++i) {
      const auto& [point, anchor, owned] = items[i];
      Instr* total = sums[i];
      if (anchor->follows == Follower::Exponential) total = followers_.validated(total, point.slot);
      tile_.keep(point, total, owned);
      tile_.store(point, total, owned);
    }
    for (auto& [anchor, product] : products_.sums()) {
      for (int half = 0; half < 2; ++half) {
        std::vector<Instr*> totals(tile_.columnsOf(*anchor->member).items());
        for (int64_t i = 0; i < std::ssize(totals); ++i) {
          totals[i] = product.total(half, i);
          if (anchor->follows != Follower::None) totals[i] = followers_.finished(totals[i], product, half);
        }
        products_.keep(*anchor->member, half, totals, team_);
      }
    }
  }

  RowTile& tile_;
  Workshop& shop_;
  KernelBuilder& b_;
  const Phase& phase_;
  const Spread &inner_, &reduced_;
  Index innerLane_, reducedLane_;
  Team team_;
  SweepProducts products_;
  Followers followers_;
  int64_t chains_ = 1;
};

}  // namespace

void emitSweep(RowTile& tile, MatrixUnitUse& unit, const Phase& phase) {
  SweepEmitter(tile, phase).run(unit);
}

void forEachItem(RowTile& tile, const Member& member, const SweepShape& shape,
                 const std::function<void(const Point&, Instr*)>& visit) {
  const Phase phase{.anchors = {{&member}}, .shape = shape};
  SweepEmitter(tile, phase).forEachItem([&](const Item& item) { visit(item.point, item.owned); });
}

Instr* addTerm(Workshop& shop, const Stage& stage, Instr* sum, Expr term) {
  const bool first =
      sum->kind == Instr::Kind::Literal && sum->number == Number::identityOf(stage.reducer, stage.type);
  if (first) return shop.evaluate(term);
  // An extreme so far is the likelier never to be NaN; see `simplifyExtremes`.
  if (stage.reducer == Min || stage.reducer == Max)
    return shop.builder.apply(stage.reducer, {shop.evaluate(term), sum});
  if (!stage.body->is(Operator::Product) || !term->is(Operator::Product))
    return shop.builder.apply(stage.reducer, {sum, shop.evaluate(term)});
  return shop.builder.apply(Fma, {shop.evaluate(term->operands[0]), shop.evaluate(term->operands[1]), sum});
}

Instr* guardOf(RowTile& tile, std::span<const Point> points) {
  KernelBuilder& b = tile.shop.builder;
  Instr* wanted = b.truth(false);
  for (const Point& point : points) {
    const Stage& stage = *point.member->stage;
    Expr guard = stage.body->guard;
    if (!guard || meets(guard->uses, stage.reducedBits())) return nullptr;
    wanted = b.apply(Or, {wanted, tile.evaluate(guard, point)});
  }
  return wanted->kind == Instr::Kind::Literal ? nullptr : wanted;
}

}  // namespace xir
