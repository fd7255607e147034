#include "sweep.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <list>
#include <ranges>

#include "ordered.h"

namespace xir {
namespace {

using enum Operator;

/// A float sum starts afresh after this many terms, so that its error grows with the fourth root of their
/// number and not the square root. Register tiles are too full to keep two sums unless they must.
constexpr int64_t kLongestChain = 512, kLongestTiledChain = 8192;
/// Sums that a CPU needs in flight to hide the latency of one addition.
constexpr int64_t kSimdChains = 4;

/// One item of an anchor, as a lane sees it.
struct Item {
  Point point;
  const Anchor* anchor = nullptr;
  Instr* owned = nullptr;
};

class SweepEmitter {
 public:
  SweepEmitter(RowTile& tile, const Phase& phase)
      : tile_(tile),
        shop_(tile.shop),
        b_(tile.shop.builder),
        phase_(phase),
        inner_(phase.shape.inner),
        reduced_(phase.shape.reduced) {
    const bool innerFirst = phase.shape.innerFirst;
    innerLane_ = innerFirst ? tile.teamLane % inner_.lanes : tile.teamLane / reduced_.lanes % inner_.lanes;
    reducedLane_ = innerFirst ? tile.teamLane / inner_.lanes : tile.teamLane % reduced_.lanes;
    team_ = {reduced_.lanes, tile.layout.teamStride() * (innerFirst ? inner_.lanes : 1)};
  }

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
    startProducts(unit, reduces ? reduced_ : inner_);
    std::vector<Instr*> none;
    forEachBlock(inner_, none, [&](Index block) { reduces ? reduce(itemsOf(block)) : map(block); });
    if (pipeline_.staggered) b_.stagger(0);
    if (copies()) b_.arrive(0);
    const auto isShared = [&](const Anchor& anchor) {
      return tile_.anatomy.factsOf(*anchor.member).storage == Storage::Local;
    };
    if (tile_.layout.team > 1 && std::ranges::any_of(phase_.anchors, isShared)) b_.barrier();
  }

 private:
  /// Whole blocks run in a loop that needs no masks, and the last is written out after it.
  void forEachBlock(const Spread& spread, std::vector<Instr*>& carried,
                    const std::function<void(Index)>& body, Instr* guard = nullptr) {
    const int64_t whole = spread.blocks() == 1 ? 0 : spread.extent / spread.tile();
    b_.setGuard(guard);
    b_.carry(whole, carried, body);
    b_.setGuard(nullptr);
    for (int64_t block = whole; block < spread.blocks(); ++block) body(block);
  }

  void startProducts(MatrixUnitUse& unit, const Spread& blocks) {
    const auto accumulates = [&](const Anchor& anchor) {
      const auto& product = tile_.anatomy.factsOf(*anchor.member).product;
      return product && !product->streamed;
    };
    if (phase_.streamed.empty() && std::ranges::none_of(phase_.anchors, accumulates)) return;
    pipeline_.blocks = blocks.blocks();
    pipeline_.depth = unit.plain ? 0 : std::min(tile_.layout.depth, pipeline_.blocks);
    pipeline_.staggered = tile_.layout.staggered && !unit.plain && pipeline_.blocks > 2;
    unit.pool.reset();
    for (const Member* member : phase_.streamed)
      all_.push_back(&streamed_.emplace_back(tile_, unit, *member, pipeline_));
    for (const Anchor& anchor : phase_.anchors) {
      if (!accumulates(anchor)) continue;
      products_.emplace_back(std::piecewise_construct, std::tuple(&anchor),
                             std::forward_as_tuple(tile_, unit, *anchor.member, pipeline_));
      all_.push_back(&products_.back().second);
    }
    for (int64_t block = -pipeline_.depth; block < 0; ++block) {
      for (ProductSweep* product : all_) product->prime(block);
      endBlock();
    }
    for (ProductSweep* product : all_) product->begin();
    // Lanes wait on signals that another has prepared, and may take what others have copied.
    b_.barrier();
    if (!pipeline_.staggered) return;
    awaitCopies();
    b_.stagger(1);
    if (streamed_.size() == 1 && products_.size() == 1)
      streamed_.front().runAheadOf(products_.front().second);
  }

  bool copies() const { return std::ranges::any_of(all_, &ProductSweep::copies); }

  void awaitCopies() {
    if (copies()) b_.arrive(pipeline_.depth - 1);
    if (std::ranges::any_of(all_, &ProductSweep::stages)) b_.publish();
  }

  void endBlock() {
    if (copies()) b_.commit();
  }

  void beginBlock(Index block) {
    awaitCopies();
    for (ProductSweep& product : streamed_) product.produce(block);
    // Fragments have the same names in every block.
    if (!streamed_.empty()) shop_.evaluate.forget();
  }

  std::vector<Item> itemsOf(Index block) {
    std::vector<Item> items;
    for (const Anchor& anchor : phase_.anchors) {
      const Member& member = *anchor.member;
      if (std::ranges::count(products_, &anchor, &Product::first) > 0) continue;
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

  void map(Index block) {
    beginBlock(block);
    const std::vector<Item> items = itemsOf(block);
    std::vector<Instr*> values;
    for (const auto& [point, anchor, owned] : items) {
      const Stage& stage = *point.member->stage;
      const bool onDemand = stage.isReduction() ||
                            (stage.isMap() && tile_.anatomy.factsOf(*point.member).storage == Storage::None);
      values.push_back(shop_.evaluate(onDemand ? tile_.itemAt(point) : tile_.instantiate(stage.body, point)));
    }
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
    endBlock();
  }

  Instr* identityOf(const Item& item) {
    const Stage& stage = *item.point.member->stage;
    return b_.literal(Number::identityOf(stage.reducer, stage.type));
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
      sums.push_back(identityOf(items[i % count]));
    std::vector<Point> points = pointsOf(items);
    for (auto& [anchor, product] : products_)
      points.insert(points.end(), {product.leftPoint(0, 0, 0), product.leftPoint(0, 1, 0)});
    const auto addBlock = [&](Index block) {
      beginBlock(block);
      addTerms(items, sums, block);
      if (flushes && !block.isConstant()) flush(items, sums, block);
      endBlock();
    };
    // Each block asks for the packed tiles that a later one waits for, so then none may be skipped.
    const bool skips = std::ranges::all_of(all_, &ProductSweep::stages);
    forEachBlock(reduced_, sums, addBlock, skips ? guardOf(tile_, points) : nullptr);
    for (int64_t i = count; i < int64_t(sums.size()); ++i) {
      sums[i % count] = b_.apply(items[i % count].point.member->stage->reducer, {sums[i % count], sums[i]});
    }
    sums.resize(count);
    finish(items, sums);
  }

  void flush(const std::vector<Item>& items, std::vector<Instr*>& sums, Index block) {
    const int64_t period = int64_t(1) << std::bit_width(uint64_t(reduced_.blocks())) / 2;
    Instr* due = b_.negative((block + 1) % period + -1);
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
    const std::vector<Instr*> before = extremes(items, sums);
    addTermsOf(items, sums, block, [](const Item& item) { return item.anchor->follows == Follower::None; });
    for (auto& [anchor, product] : products_) {
      if (anchor->follows == Follower::None) product.accumulate(block);
    }
    if (phase_.extreme) addFollowers(items, sums, block, before);
  }

  const Member& extreme() const { return *phase_.anchors[phase_.extreme.value()].member; }

  /// Each slot's extreme so far.
  std::vector<Instr*> extremes(const std::vector<Item>& items, const std::vector<Instr*>& sums) const {
    std::vector<Instr*> values;
    for (size_t i = 0; i < items.size() && phase_.extreme; ++i) {
      if (items[i].point.member == &extreme()) values.push_back(sums[i]);
    }
    return values;
  }

  /// A maximum that can be subtracted from -inf. It is NaN before the first term.
  Instr* finiteMaximum(Instr* maximum) {
    return b_.apply(Max, {maximum, b_.literal(Number::ofReal(
                                       maximum->type, maximum->type == Scalar::F32 ? -FLT_MAX : -DBL_MAX))});
  }
  Instr* decay(Instr* before, Instr* after) {
    return b_.apply(exponential(), {b_.apply(Sub, {finiteMaximum(before), finiteMaximum(after)})});
  }
  Operator exponential() const { return products_.empty() ? Exp : Weight; }

  /// Brings the followers' sums from one extreme to the next.
  void correct(const std::vector<Item>& items, std::vector<Instr*>& sums, std::span<Instr* const> before,
               std::span<Instr* const> after) {
    for (size_t i = 0; i < sums.size(); ++i) {
      const Item& item = items[i % items.size()];
      const int slot = item.point.slot;
      if (item.anchor->follows == Follower::Exponential) {
        sums[i] = b_.apply(Mul, {sums[i], decay(before[slot], after[slot])});
      } else if (item.anchor->follows != Follower::None) {
        Instr* beaten = b_.apply(extreme().stage->reducer == Max ? Gt : Lt, {after[slot], before[slot]});
        sums[i] = b_.apply(Select, {beaten, b_.literal(item.anchor->miss), sums[i]});
      }
    }
  }

  void shareExtremes(const std::vector<Item>& items, std::vector<Instr*>& sums) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i].point.member == &extreme())
        sums[i] = shop_.teams.reduce(sums[i], extreme().stage->reducer, team_);
    }
  }

  /// The first of some distances, in rising order, at which a condition holds; or `miss`.
  Instr* leastHit(std::span<const std::pair<int64_t, Instr*>> hits, Instr* miss) {
    constexpr int64_t kFewHits = 8, kBias = 127;
    if (std::ssize(hits) <= kFewHits || std::ssize(hits) > 4 * kFewHits || hits.back().first >= kBias ||
        reduced_.lanes == 1 || reduced_.vector > kFewHits) {
      for (const auto& [distance, hit] : std::views::reverse(hits))
        miss = b_.apply(Select, {hit, b_.literal(Number::of(miss->type, distance)), miss});
      return miss;
    }
    // Drivers turn a long chain of choices into branches. Each hit adds 2^-distance instead, and the exponent
    // of the sum tells the first.
    const auto real = [&](double value) { return b_.literal(Number::ofReal(Scalar::F32, value)); };
    const auto whole = [&](int64_t value) { return b_.literal(Number::of(Scalar::I32, value)); };
    Instr* marks = real(0);
    for (const auto& [distance, hit] : hits)
      marks = b_.apply(
          Fma, {b_.apply(Select, {hit, real(1), real(0)}), real(std::exp2(-double(distance))), marks});
    Instr* first = b_.apply(Sub, {whole(kBias), b_.apply(ShiftRight, {b_.apply(Bits, {marks}), whole(23)})});
    return b_.apply(Select, {b_.apply(Eq, {marks, real(0)}), miss, b_.apply(Convert, miss->type, {first})});
  }

  /// The least term of a block, where a hit's term is its position.
  Instr* firstHit(const Item& item, Index block, const std::function<Expr(int slot, Expr)>& rewrite) {
    const Stage& stage = *item.point.member->stage;
    const Index start = reduced_.position(block, reducedLane_, 0);
    std::vector<std::pair<int64_t, Instr*>> hits;
    for (int64_t term = 0; term < reduced_.items(); ++term) {
      const Index position = reduced_.position(block, reducedLane_, term);
      if (position.least() >= reduced_.extent) continue;
      Point point = item.point.with(stage.reducedBits(), position);
      point.item = block * reduced_.items() + term;
      Instr* hit = shop_.evaluate(rewrite(point.slot, tile_.instantiate(stage.body->operands[0], point)));
      hits.emplace_back((position - start).constant(),
                        b_.both(hit, b_.negative(position + -reduced_.extent)));
    }
    Instr* distance = leastHit(hits, b_.literal(item.anchor->miss));
    return b_.apply(Min,
                    {b_.apply(Add, {b_.position(stage.type, start + item.anchor->firstPosition), distance}),
                     b_.literal(item.anchor->miss)});
  }

  void addFollowers(const std::vector<Item>& items, std::vector<Instr*>& sums, Index block,
                    const std::vector<Instr*>& before) {
    // A product mixes the terms of its team's lanes, so they must agree on the maximum.
    if (std::ranges::any_of(products_, [](const Product& p) { return p.first->follows != Follower::None; }))
      shareExtremes(items, sums);
    const std::vector<Instr*> after = extremes(items, sums);
    correct(items, sums, before, after);
    const auto withExtreme = [&](bool finite) {
      return [&, finite](int slot, Expr e) {
        Expr read = tile_.itemAt(tile_.pointOf(extreme(), slot));
        Expr running = shop_.evaluate.wrap(finite ? finiteMaximum(after[slot]) : after[slot]);
        e = Rewriter(shop_.exprs, {.node = [&](Expr node) { return node == read ? running : nullptr; }})(e);
        return finite ? shop_.exprs.apply(exponential(), e->operands[0]) : e;
      };
    };
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i].anchor->follows == Follower::FirstHit)
        sums[i] = b_.apply(Min, {sums[i], firstHit(items[i], block, withExtreme(false))});
    }
    for (const Follower kind : {Follower::Exponential, Follower::Hit}) {
      addTermsOf(
          items, sums, block, [&](const Item& item) { return item.anchor->follows == kind; },
          withExtreme(kind == Follower::Exponential));
    }
    for (auto& [anchor, product] : products_) {
      if (anchor->follows == Follower::None) continue;
      std::vector<Instr*> weights;
      for (int64_t i = 0; i < 2 * reduced_.items(); ++i) {
        const Point point = product.leftPoint(block, int(i / reduced_.items()), i % reduced_.items());
        weights.push_back(shop_.evaluate(withExtreme(true)(point.slot, leftFactor(point).first)));
      }
      product.accumulateWeights(block, std::move(weights),
                                std::array{decay(before[0], after[0]), decay(before[1], after[1])});
    }
  }

  std::pair<Expr, Expr> leftFactor(const Point& point) {
    return splitDivisor(tile_.instantiate(tile_.anatomy.factsOf(*point.member).product.value().left, point));
  }

  /// 1, or NaN where the maximum is not finite: then exp(x - max) is NaN for the maximum itself.
  Instr* validity(Instr* maximum) {
    return b_.apply(Add, {b_.apply(Sub, {maximum, maximum}), b_.literal(Number::of(maximum->type, 1))});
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
    if (device.simd || phase_.anchors.size() > 1 || tile_.anatomy.factsOf(member).storage != Storage::Local ||
        tile_.slots.size() > 1 || tile_.layout.team < lanes || inner_.blocks() > 1 || parts < 2 ||
        parts > kMostParts || parts * roundUp(width, 4) * bytesOf(stage.type) > kMostBytes)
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
    if (phase_.extreme) {
      const std::vector<Instr*> own = extremes(items, sums);
      shareExtremes(items, sums);
      correct(items, sums, own, extremes(items, sums));
    }
    const std::vector<Instr*> most = extremes(items, sums);
    std::vector<Partial> partials;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!phase_.extreme || items[i].point.member != &extreme())
        partials.push_back({sums[i], items[i].point.member->stage->reducer});
    }
    shop_.teams.reduce(partials, team_);
    auto next = partials.begin();
    for (const auto& [point, anchor, owned] : items) {
      Instr* total = phase_.extreme && point.member == &extreme() ? most[point.slot] : (next++)->value;
      if (anchor->follows == Follower::Exponential)
        total = b_.apply(Mul, {total, validity(most[point.slot])});
      tile_.keep(point, total, owned);
      tile_.store(point, total, owned);
    }
    for (auto& [anchor, product] : products_) {
      for (int half = 0; half < 2; ++half) finishProduct(*anchor, product, half, most);
    }
  }

  void finishProduct(const Anchor& anchor, ProductSweep& product, int half, const std::vector<Instr*>& most) {
    const Member& member = *anchor.member;
    const Spread columns = tile_.columnsOf(member);
    std::vector<Instr*> totals(columns.items());
    for (int64_t i = 0; i < columns.items(); ++i) {
      totals[i] = product.total(half, i);
      if (anchor.follows == Follower::None) continue;
      totals[i] = b_.apply(Mul, {totals[i], validity(most[half])});
      if (Expr divisor = leftFactor(product.leftPoint(0, half, 0)).second)
        totals[i] = b_.apply(Div, {totals[i], shop_.evaluate(divisor)});
    }
    const bool sole = tile_.anatomy.soleContraction() != nullptr;
    const bool gathered = !sole && member.isSmall();
    for (int64_t i = 0; i < (gathered ? member.innerSize() : columns.items()); ++i) {
      const Index column = sole ? 0 : gathered ? i : columns.position(0, tile_.teamLane, i);
      Point point = tile_.pointOf(member, sole ? int(half * columns.items() + i) : half)
                        .with(member.innerBits(), column);
      point.item = i;
      Instr* total = totals[gathered ? i / (4 * columns.vector) * columns.vector + i % columns.vector : i];
      if (gathered) {
        Instr* holds = b_.negative((tile_.teamLane + -(i / columns.vector)) % 4 + -1);
        total = shop_.teams.reduce(
            b_.apply(Select, {holds, total, b_.literal(Number::identityOf(Add, total->type))}), Add, team_);
      }
      tile_.keep(point, total, nullptr);
      tile_.store(point, total, b_.negative(gathered ? tile_.teamLane + -1 : column + -member.innerSize()));
    }
  }

  using Product = std::pair<const Anchor*, ProductSweep>;

  RowTile& tile_;
  Workshop& shop_;
  KernelBuilder& b_;
  const Phase& phase_;
  const Spread &inner_, &reduced_;
  Index innerLane_, reducedLane_;
  Team team_;
  int64_t chains_ = 1;
  std::list<ProductSweep> streamed_;
  std::list<Product> products_;
  std::vector<ProductSweep*> all_;
  Pipeline pipeline_;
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
