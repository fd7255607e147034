// Builds a group's kernel: its phases in turn, and the loops around them.
#include <fmt/format.h>

#include <algorithm>

#include "lookahead.h"
#include "rowwise.h"
#include "sweep.h"

namespace xir {
namespace {

using enum Operator;

/// Trips between two looks at the status buffer, and at whether the state still changes.
constexpr int64_t kTripsPerPoll = 1024, kTripsPerLook = 8;

class PhaseEmitter {
 public:
  PhaseEmitter(RowTile& tile, MatrixUnitUse& unit)
      : tile_(tile), shop_(tile.shop), b_(tile.shop.builder), unit_(unit) {}

  void emit(const std::vector<Phase>& phases) {
    for (const Phase& phase : phases) {
      const Member& first = *phase.anchors[0].member;
      if (phase.kind == Phase::Kind::Loop) {
        emitLoop(phase);
      } else if (phase.kind == Phase::Kind::Values) {
        forEachItem(tile_, first, {}, [&](const Point& point, Instr*) {
          tile_.store(point, shop_.evaluate(tile_.itemAt(point)), nullptr);
        });
      } else if (tile_.anatomy.strategy() == Strategy::Staged && first.stage->isReduction()) {
        emitStagedContraction(tile_, first);
      } else if (phase.shape.rowwise) {
        for (const Anchor& anchor : phase.anchors) emitRowwise(tile_, *anchor.member, phase.shape);
      } else {
        emitSweep(tile_, unit_, phase);
      }
    }
  }

 private:
  /// Fills `member` from its source, which has the same axes.
  void copySource(const Member& member, const SweepShape& shape) {
    const Stage& stage = *member.stage;
    Expr source = shop_.exprs.read(stage.source, flatten(shop_.exprs.axes(stage.axes), stage.axes));
    forEachItem(tile_, member, shape, [&](const Point& point, Instr* owned) {
      tile_.keep(point, tile_.evaluate(source, point), owned);
    });
    if (!member.isSmall() && tile_.layout.team > 1) b_.barrier();
  }

  void emitLoop(const Phase& loop) {
    const Member &state = *loop.anchors[0].member, &result = *loop.anchors[1].member;
    const Stage& stage = *result.stage;
    tile_.allocate(state);
    tile_.allocate(result);
    copySource(state, loop.shape);
    const auto trip = [&](Index counter) {
      tile_.setCounter(stage.depth, counter);
      if (stage.count) leaveWhenDone(result, counter);
      emit(loop.body);
      // No lane may overwrite what this trip has made while another still reads it.
      if (tile_.layout.team > 1) b_.barrierAfterLoads(localMemoriesOf(state, result));
      copySource(result, loop.shape);
    };
    if (mayRest(loop)) {
      const int64_t period = kTripsPerLook;
      const int64_t spare = stage.trips % period;
      const auto round = [&](Index number) {
        b_.loop(period - 1, [&](Index step) {
          // Written out, a CPU's trips would be interleaved until they spill.
          if (tile_.layout.simd) b_.unrollLoop(1);
          trip(number * period + step + spare);
        });
        const std::vector<Instr*> before = bitsOf(state);
        b_.loop(
            1, [&](Index) { trip(number * period + (spare + period - 1)); }, true);
        const std::vector<Instr*> after = bitsOf(state);
        Instr* changed = b_.truth(false);
        for (size_t i = 0; i < after.size(); ++i)
          changed = b_.apply(Or, {changed, b_.apply(Ne, {before[i], after[i]})});
        b_.breakIf(b_.apply(Not, {b_.any(changed)}));
      };
      b_.loop(spare, trip, true);
      b_.loop(stage.trips / period, round, true);
    } else {
      b_.loop(stage.trips, trip, stage.count != nullptr);
    }
    tile_.setCounter(stage.depth, std::nullopt);
    if (!result.stored) return;
    forEachItem(tile_, result, loop.shape, [&](const Point& point, Instr* owned) {
      tile_.store(point, shop_.evaluate(tile_.itemAt(point)), owned);
    });
  }

  std::unordered_set<const Memory*> localMemoriesOf(const Member& state, const Member& result) const {
    std::unordered_set<const Memory*> memories;
    for (const Member& member : std::span(&state, &result)) {
      if (tile_.anatomy.factsOf(member).storage == Storage::Local)
        memories.insert(shop_.evaluate.memoryOf(member.stage));
    }
    return memories;
  }

  void leaveWhenDone(const Member& result, Index counter) {
    const Member& update = *tile_.anatomy.memberOf(result.stage->source);
    const auto runs = [&](int slot) {
      return b_.apply(Lt, {b_.position(Scalar::I64, counter),
                           tile_.evaluate(result.stage->count, tile_.pointOf(result, slot))});
    };
    Instr* wanted = b_.truth(false);
    for (int slot = 0; slot < int(tile_.slots.size()); ++slot) wanted = b_.apply(Or, {wanted, runs(slot)});
    b_.breakIf(b_.apply(Not, {b_.any(wanted)}));
    if (update.stage->key.empty() || !shop_.context.hasChecks) return;
    // After a failure the count may be nonsense, and the loop endless.
    b_.when(b_.negative((counter + 1) % kTripsPerPoll + -1), [&] {
      Instr* settled = b_.truth(true);
      for (int slot = 0; slot < int(tile_.slots.size()); ++slot) {
        Instr* finished = b_.apply(Not, {b_.any(runs(slot))});
        Instr* passed = b_.settled(leastKey(tile_.pointOf(update, slot), runs(slot)));
        settled = b_.apply(And, {settled, b_.apply(Or, {finished, passed})});
      }
      // Teams share barriers, so all those of a work-group leave together.
      const bool shares = !shop_.context.device.simd && tile_.layout.team > 1;
      b_.breakIf(shares ? shop_.teams.reduce(settled, And, {b_.kernel().lanes}) : settled);
    });
  }

  /// The key of a trip. The lanes of a vector leave together, and so go by the least of those that still run.
  std::vector<Instr*> leastKey(const Point& update, Instr* runs) {
    std::vector<Instr*> key;
    for (Expr expression : update.member->stage->key) {
      Instr* own = key.emplace_back(tile_.evaluate(expression, update));
      if (!shop_.context.device.simd || !own->varying) continue;
      Instr* never = b_.literal(Number::identityOf(Min, own->type));
      key.back() = shop_.teams.reduce(b_.apply(Select, {runs, own, never}), Min, {b_.kernel().lanes});
      runs = b_.apply(And, {runs, b_.apply(Eq, {own, key.back()})});
    }
    return key;
  }

  /// A loop that can keep its state as it is, and never looks at its counter, has ended once a trip changes
  /// nothing.
  bool mayRest(const Phase& loop) const {
    const Member& state = *loop.anchors[0].member;
    const Stage& result = *loop.anchors[1].member->stage;
    if (result.count || tile_.layout.team > 1 || !state.isSmall() || result.trips < 2 * kTripsPerLook)
      return false;
    bool keeps = false, counts = false;
    for (const Member* member = &state; member->stage != &result; ++member) {
      // The body is emitted more than once, so it may not hold a loop of its own.
      counts |= meets(member->stage->loops, counterBit(result.depth)) ||
                (member != &state && member->stage->kind == Stage::Kind::State);
      shop_.exprs.forEachNode({&member->stage->body, 1}, [&](Expr e) {
        keeps |=
            e->is(Select) && (e->operands[1]->stage == state.stage || e->operands[2]->stage == state.stage);
      });
    }
    return keeps && !counts;
  }

  std::vector<Instr*> bitsOf(const Member& state) {
    Memory* memory = shop_.evaluate.memoryOf(state.stage);
    std::vector<Instr*> bits(memory->size);
    for (int64_t i = 0; i < memory->size; ++i) {
      bits[i] = b_.load(memory, i);
      if (isFloat(memory->type))
        bits[i] = b_.apply(Bits, memory->type == Scalar::F32 ? Scalar::I32 : Scalar::I64, {bits[i]});
    }
    return bits;
  }

  RowTile& tile_;
  Workshop& shop_;
  KernelBuilder& b_;
  MatrixUnitUse& unit_;
};

/// A tile with f32 products tries the fastest way first: halves, then pieces, then a plain loop.
void emitTile(Workshop& shop, const Anatomy& anatomy, const Layout& layout, Index number) {
  KernelBuilder& b = shop.builder;
  MatrixUnitUse unit(b);
  const auto emit = [&](const Layout& its) {
    RowTile tile(shop, anatomy, its, number);
    PhaseEmitter(tile, unit).emit(orderPhases(tile, !unit.plain));
    shop.evaluate.forget();
  };
  const std::vector<Member>& members = anatomy.group().members;
  const bool splits = std::ranges::any_of(members, [&](const Member& member) {
    return anatomy.factsOf(member).product && member.stage->type == Scalar::F32;
  });
  if (!splits) return emit(layout);
  Instr* unfit = b.truth(true);
  if (std::ranges::any_of(members, [](const Member& member) { return member.halves != nullptr; })) {
    FitnessTest& test = unit.fitness.emplace(shop);
    unit.halves = true;
    if (const Member* sole = anatomy.soleContraction()) {
      RowTile tile(shop, anatomy, layout, number);
      HalvedProduct(tile, *sole).notePackedGaps(test);
      unfit = test.failed();
      b.when(b.apply(Not, {unfit}), [&] { emit(layout); });
    } else {
      emit(layout);
      unfit = test.failed();
    }
    unit.halves = false;
  }
  const Layout safer = withoutHalves(layout, anatomy, shop.context.device);
  b.when(unfit, [&] {
    FitnessTest& test = unit.fitness.emplace(shop);
    emit(safer);
    unit.plain = true;
    b.when(test.failed(), [&] { emit(safer); });
  });
}

std::string describe(const Anatomy& anatomy, const Layout& layout, const Device& device) {
  constexpr size_t kMostLoopsNamed = 4;
  const Group& group = anatomy.group();
  const char* lanes = device.simd ? "vector lanes" : "lanes";
  std::string text =
      layout.slowAxes.any()
          ? fmt::format("Tiles of {} by {}, with {} by {} items in each of {} {}.", layout.slow.tile(),
                        layout.fast.tile(), layout.slow.items(), layout.fast.items(), layout.lanes(), lanes)
          : fmt::format("Rows: {}. Rows in a tile: {}. {} on a row: {}.", group.rowCount(),
                        layout.fast.tile(), device.simd ? "Vector lanes" : "Lanes", layout.team);
  if (anatomy.strategy() == Strategy::Staged)
    text += fmt::format(" Operands pass through local memory, {} terms at a time.", layout.chunk);
  if (anatomy.strategy() == Strategy::Matrix) text += " Products run on the matrix unit.";
  const auto relays = [&](const Member& member) { return chooseSweep(anatomy, layout, member).relays(); };
  if (const auto relayed = std::ranges::find_if(group.members, relays); relayed != group.members.end())
    text += fmt::format(" The terms of %{} are relayed, to be added in order.", relayed->stage->origin.name);
  std::vector<std::string_view> loops, local;
  for (const Member& member : group.members) {
    if (member.halves)
      text += fmt::format(" %{} is in f16 pieces where its operands allow.", member.stage->origin.name);
    if (anatomy.factsOf(member).storage == Storage::Local) local.push_back(member.stage->origin.name);
    if (member.stage->kind == Stage::Kind::Result) loops.push_back(member.stage->origin.name);
  }
  for (const std::string_view name : std::span(loops).first(std::min(loops.size(), kMostLoopsNamed)))
    text += fmt::format(" The loop of %{} runs inside.", name);
  if (loops.size() > kMostLoopsNamed) text += fmt::format(" So do {} more.", loops.size() - kMostLoopsNamed);
  if (local.size() == 1) text += fmt::format(" %{} stays in local memory.", local[0]);
  if (local.size() > 1)
    text += fmt::format(" %{} and {} more stay in local memory.", local[0], local.size() - 1);
  return text;
}

}  // namespace

void tileGroups(const TileContext& context, std::span<const Group> groups, Tiled& tiled) {
  struct Side {
    Anatomy anatomy;
    Layout layout;
    int64_t groups() const { return ceilDiv(layout.tiles(), layout.serial); }
  };
  Kernel& kernel = tiled.kernel;
  std::vector<Side> sides;
  for (const Group& group : groups) {
    Anatomy anatomy(context.pool.exprs, group, group.strategy);
    Layout layout = chooseLayout(context.pool.exprs, anatomy, context.device, context.schedule);
    if (context.frugal) layout.columnSums = 0;
    sides.push_back({std::move(anatomy), layout});
    kernel.lanes = std::max(kernel.lanes, int(layout.lanes()));
    kernel.resident = std::max(kernel.resident, int(layout.resident));
  }
  kernel.simd = context.device.simd;
  kernel.groups = 0;
  for (Side& side : sides) {
    side.layout.fast.lanes *= kernel.lanes / side.layout.lanes();
    kernel.groups += side.groups();
    tiled.notes.push_back(describe(side.anatomy, side.layout, context.device));
  }
  kernel.claims =
      sides.size() == 1 && sides[0].layout.staysCached && kernel.groups > 1 && kernel.groups <= kMostClaims;
  if (const int64_t asked = context.schedule.choiceFor(groups[0].principal().origin.name).workGroup;
      !kernel.simd && asked > kernel.lanes) {
    tiled.notes.push_back(
        fmt::format("The work-group of {} that was asked for is lowered to {}.", asked, kernel.lanes));
  }

  Workshop shop(context, kernel);
  KernelBuilder& b = shop.builder;
  int64_t first = 0;
  for (const Side& side : sides) {
    const Index own = b.groupId() + -first;
    b.when(b.both(b.apply(Not, {b.negative(own)}), b.negative(own + -side.groups())), [&] {
      const Index group =
          sides.size() == 1 ? own
                            : b.variable(b.position(Scalar::I32, within(own, side.groups())), side.groups());
      b.loop(side.layout.serial, [&](Index turn) {
        emitTile(shop, side.anatomy, side.layout, group * side.layout.serial + turn);
        if (kernel.simd && !side.anatomy.soleContraction()) prefetchNextTile(b);
        if (side.layout.serial > 1 && kernel.localBytes() > 0) b.barrier();
      });
    });
    first += side.groups();
  }
}

}  // namespace xir
