#include "xir/kernel/builder.h"

#include <algorithm>

namespace xir {
namespace {

using Kind = Instr::Kind;

Scalar typeFor(int64_t extent) { return extent <= INT32_MAX ? Scalar::I32 : Scalar::I64; }
bool isTruth(const Instr* value, bool truth) {
  return value->kind == Kind::Literal && (value->number.whole != 0) == truth;
}

}  // namespace

size_t KernelBuilder::Identity::operator()(const Instr* instr) const {
  size_t hash = size_t(instr->kind) | size_t(instr->op) << 8 | size_t(instr->type) << 16;
  for (const Instr* arg : instr->args) hash = mixHash(hash, arg->id);
  hash = mixHash(mixHash(hash, instr->index.hash()), instr->memory ? instr->memory->id : -1);
  return mixHash(mixHash(mixHash(hash, instr->bound), instr->number.bits()),
                 instr->guard ? instr->guard->id : -1);
}

bool KernelBuilder::Identity::operator()(const Instr* a, const Instr* b) const {
  return a->kind == b->kind && a->op == b->op && a->type == b->type && a->args == b->args &&
         a->guard == b->guard && a->index == b->index && a->bound == b->bound && a->number == b->number &&
         a->memory == b->memory;
}

KernelBuilder::KernelBuilder(Kernel& kernel, IndexPool& indices)
    : kernel_(kernel), indices_(indices), blocks_{&kernel.body} {}

Instr* KernelBuilder::pure(Instr instr, int leastDepth) {
  const auto reusable = [&]() -> Instr* {
    const auto known = known_.find(&instr);
    if (known == known_.end()) return nullptr;
    if ((*known)->depth >= 0) return *known;
    known_.erase(known);
    return nullptr;
  };
  if (Instr* known = reusable()) return known;
  if (guard_ && (instr.kind == Kind::Apply || instr.kind == Kind::Load)) {
    instr.guard = guard_;
    if (Instr* known = reusable()) return known;
    leastDepth = std::max(leastDepth, guard_->depth);
  }
  instr.depth = instr.kind <= Kind::HostCounter ? 0 : std::max(leastDepth, floor_);
  kernel_.forEachOperand(instr, [&](const Instr* operand) {
    instr.depth = std::max(instr.depth, operand->depth);
    instr.varying |=
        operand->varying && instr.kind != Kind::First && !(instr.kind == Kind::Any && kernel_.simd);
  });
  Instr* made = kernel_.create(std::move(instr));
  if (made->kind != Kind::Literal) blocks_[made->depth]->push_back(made);
  known_.insert(made);
  return made;
}

Instr* KernelBuilder::effect(Instr instr) {
  instr.depth = depth();
  return blocks_.back()->emplace_back(kernel_.create(std::move(instr)));
}

Index KernelBuilder::variable(Instr* value, int64_t extent) {
  return indices_.variable({Variable::Kind::Kernel, value->id, extent});
}

Index KernelBuilder::groupId() {
  return variable(pure({.kind = Kind::GroupId, .type = typeFor(kernel_.groups), .name = "group"}),
                  kernel_.groups);
}

Index KernelBuilder::laneId() {
  return variable(pure({.kind = Kind::LaneId, .name = "lane", .varying = true}), kernel_.lanes);
}

Index KernelBuilder::hostCounter(int depth, int64_t trips) {
  return variable(pure({.kind = Kind::HostCounter, .type = typeFor(trips), .bound = depth, .name = "trip"}),
                  trips);
}

Index KernelBuilder::affine(Index index) {
  const auto isPlain = [](const Term& term) { return term.atom->kind == Atom::Kind::Variable; };
  if (std::ranges::all_of(index.terms(), isPlain)) return index;
  Index result = index.constant();
  for (const auto& [atom, factor] : index.terms()) {
    if (atom->kind == Atom::Kind::Variable) {
      result = result + indices_.variable(atom->variable) * factor;
      continue;
    }
    const bool bounds = atom->kind == Atom::Kind::Within;
    const bool divides = atom->kind == Atom::Kind::Quotient;
    // Division is unsigned, so the dividend is raised by whole divisors until it cannot be negative.
    const int64_t raise = bounds ? 0 : std::max<int64_t>(0, -floorDiv(atom->operand.least(), atom->bound));
    const int64_t extent = atom->greatest + 1 + (divides ? raise : 0);
    Instr* value = pure({.kind = bounds    ? Kind::Within
                                 : divides ? Kind::Quotient
                                           : Kind::Remainder,
                         .type = typeFor(extent),
                         .index = affine(atom->operand) + raise * atom->bound,
                         .bound = atom->bound});
    result = result + (variable(value, extent) + (divides ? -raise : 0)) * factor;
  }
  return result;
}

Instr* KernelBuilder::literal(Number number) { return pure({.type = number.type, .number = number}); }

Instr* KernelBuilder::position(Scalar type, Index index) {
  if (index.isConstant()) return literal(Number::of(type, index.constant()));
  // Conversions are slow, so neighbouring positions share one.
  if (isFloat(type) && index.constant() != 0 && index.varyingPart().least() >= 0 && index.constant() > 0) {
    return apply(Operator::Add, {position(type, index.varyingPart()), position(type, index.constant())});
  }
  return pure({.kind = Kind::Position, .type = type, .index = affine(index)});
}

Instr* KernelBuilder::negative(Index index) {
  index = signOf(index);
  if (index.isConstant()) return truth(index.constant() < 0);
  return pure({.kind = Kind::Negative, .type = Scalar::Bool, .index = affine(index)});
}

Instr* KernelBuilder::apply(Operator op, std::vector<Instr*> args) {
  const Scalar type = resultOf(op, args.back()->type);
  return apply(op, type, std::move(args));
}

Instr* KernelBuilder::apply(Operator op, Scalar type, std::vector<Instr*> args) {
  if (op == Operator::Select && args[0]->kind == Kind::Literal) return args[isTruth(args[0], true) ? 1 : 2];
  if (op == Operator::Not && args[0]->kind == Kind::Literal) return truth(isTruth(args[0], false));
  if (op == Operator::And || op == Operator::Or) {
    if (args[1]->kind == Kind::Literal) std::swap(args[0], args[1]);
    if (args[0]->kind == Kind::Literal) return isTruth(args[0], op == Operator::And) ? args[1] : args[0];
    if (args[0] == args[1]) return args[0];
  }
  return pure({.kind = Kind::Apply, .op = op, .type = type, .args = std::move(args)});
}

Instr* KernelBuilder::both(Instr* a, Instr* b) { return a && b ? apply(Operator::And, {a, b}) : a ? a : b; }

// Lanes exchange values where they stand: all of them must arrive together.
Instr* KernelBuilder::shuffle(Instr* value, int bits) {
  return pure({.kind = Kind::Shuffle, .type = value->type, .args = {value}, .bound = bits}, depth());
}

Instr* KernelBuilder::neighbour(Instr* value, int64_t distance) {
  return pure({.kind = Kind::Neighbour, .type = value->type, .args = {value}, .bound = distance}, depth());
}

Instr* KernelBuilder::any(Instr* condition) {
  return condition->varying ? pure({.kind = Kind::Any, .type = Scalar::Bool, .args = {condition}})
                            : condition;
}

Instr* KernelBuilder::first(Instr* value) {
  return value->varying ? pure({.kind = Kind::First, .type = value->type, .args = {value}}) : value;
}

Instr* KernelBuilder::settled(std::vector<Instr*> key) {
  kernel_.reports = true;
  return pure({.kind = Kind::Settled, .type = Scalar::Bool, .args = std::move(key), .bound = ++clock_},
              depth());
}

Memory* KernelBuilder::declare(Memory memory) {
  versions_.push_back(0);
  return kernel_.declare(std::move(memory));
}

Memory* KernelBuilder::declareVariable(std::string name, Instr* initial, bool varying) {
  Memory* memory = declare(
      {.space = Memory::Space::Private, .type = initial->type, .name = std::move(name), .varying = varying});
  store(memory, 0, initial);
  return memory;
}

Instr KernelBuilder::access(Kind kind, Memory* memory, Index offset) {
  const Index lane = laneId();
  return {.kind = kind,
          .type = memory->type,
          .index = affine(offset),
          .memory = memory,
          .contiguous = !lane.isConstant() && strideOf(offset, *lane.asVariable()) == 1};
}

Instr* KernelBuilder::load(Memory* memory, Index offset) {
  Instr load = access(Kind::Load, memory, offset);
  load.name = memory->name;
  if (memory->space == Memory::Space::Global) return pure(std::move(load));
  load.bound = std::max(versions_[memory->id], lastChange_);
  load.varying = memory->space == Memory::Space::Private && memory->varying;
  return pure(std::move(load), depth());
}

void KernelBuilder::store(Memory* memory, Index offset, Instr* value, Instr* mask) {
  if (mask && isTruth(mask, false)) return;
  Instr store = access(Kind::Store, memory, offset);
  store.args = {value};
  store.mask = mask && isTruth(mask, true) ? nullptr : mask;
  effect(std::move(store));
  versions_[memory->id] = ++clock_;
}

void KernelBuilder::prefetch(Memory* memory, Index offset) {
  Instr hint = access(Kind::Prefetch, memory, offset);
  kernel_.forEachOperand(hint, [&](const Instr* operand) { hint.varying |= operand->varying; });
  if (!hint.varying) effect(std::move(hint));
}

void KernelBuilder::report(Instr* mask, std::vector<Instr*> key) {
  if (isTruth(mask, false)) return;
  kernel_.reports = true;
  effect({.kind = Kind::Report, .args = std::move(key), .mask = mask});
}

void KernelBuilder::copy(Memory* memory, Index offset, Instr* address, int width, Instr* mask) {
  if (mask && isTruth(mask, false)) return;
  Instr copy = access(Kind::Copy, memory, offset);
  copy.args = {address};
  copy.width = width;
  copy.mask = mask && isTruth(mask, true) ? nullptr : mask;
  effect(std::move(copy));
}

void KernelBuilder::fetch(Memory* memory, Index offset, Instr* address, int64_t items, Instr* signal,
                          Instr* mask) {
  if (isTruth(mask, false)) return;
  Instr fetch = access(Kind::Fetch, memory, offset);
  fetch.args = {address, signal};
  fetch.bound = items;
  fetch.mask = mask;
  effect(std::move(fetch));
}

void KernelBuilder::arrive(int64_t pending) {
  effect({.kind = Kind::Arrive, .bound = pending});
  lastChange_ = ++clock_;
}

void KernelBuilder::stagger(int half) { effect({.kind = Kind::Stagger, .bound = half}); }

void KernelBuilder::barrier() {
  const Block& block = *blocks_.back();
  if (kernel_.lanes > 1 && (block.empty() || block.back()->kind != Kind::Barrier))
    effect({.kind = Kind::Barrier});
}

void KernelBuilder::barrierAfterLoads(const std::unordered_set<const Memory*>& memories) {
  const Block& block = *blocks_.back();
  const auto last = std::ranges::find(block.rbegin(), block.rend(), Kind::Barrier, &Instr::kind);
  bool loads = false;
  forEachInstr({last.base(), block.end()}, [&](const Instr& instr) {
    loads |= instr.kind == Kind::Load && memories.contains(instr.memory);
  });
  if (loads) barrier();
}

void KernelBuilder::multiply(TileProduct product, std::vector<Instr*> left, Memory* right, Index offset,
                             const std::function<void()>& meanwhile) {
  Instr start = access(Kind::Multiply, right, offset);
  start.args = std::move(left);
  start.product = std::make_shared<TileProduct>(std::move(product));
  const auto shared = effect(std::move(start))->product;
  meanwhile();
  effect({.kind = Kind::Await, .product = shared});
  versions_[shared->sums->id] = ++clock_;
}

void KernelBuilder::inside(Instr* owner, const std::function<void()>& body) {
  owner->guard = std::exchange(guard_, nullptr);
  blocks_.push_back(&owner->body);
  owner->depth = depth();
  body();
  for (Instr* instr : owner->body) instr->depth = -1;
  owner->depth = -1;
  blocks_.pop_back();
  // It joins its block last, after whatever was moved out of it.
  blocks_.back()->push_back(owner);
  guard_ = owner->guard;
}

void KernelBuilder::loop(int64_t trips, const std::function<void(Index)>& body, bool ownBlock) {
  if (trips <= 0) return;
  if (trips == 1 && !ownBlock && !guard_) return body(0);
  Instr* loop = kernel_.create({.kind = Kind::Loop, .type = typeFor(trips), .bound = trips});
  lastChange_ = ++clock_;
  loops_.push_back(loop);
  inside(loop, [&] { body(variable(loop, trips)); });
  loops_.pop_back();
}

void KernelBuilder::carry(int64_t trips, std::vector<Instr*>& values,
                          const std::function<void(Index)>& body) {
  if (trips <= 0) return;
  if (trips == 1 && !guard_) return body(0);
  Instr* guard = setGuard(nullptr);
  std::vector<Memory*> variables;
  variables.reserve(values.size());
  for (Instr* value : values) variables.push_back(declareVariable("sum", value));
  const auto fetch = [&] {
    std::ranges::transform(variables, values.begin(), [&](Memory* variable) { return load(variable); });
  };
  setGuard(guard);
  loop(trips, [&](Index trip) {
    fetch();
    body(trip);
    for (size_t i = 0; i < values.size(); ++i) store(variables[i], 0, values[i]);
  });
  setGuard(nullptr);
  fetch();
  setGuard(guard);
}

void KernelBuilder::breakIf(Instr* condition) {
  if (!isTruth(condition, false)) effect({.kind = Kind::Break, .args = {condition}});
}

void KernelBuilder::when(Instr* condition, const std::function<void()>& body) {
  if (isTruth(condition, false)) return;
  if (isTruth(condition, true)) return body();
  const int outer = std::exchange(floor_, depth() + 1);
  inside(kernel_.create({.kind = Kind::If, .args = {condition}}), body);
  floor_ = outer;
}

}  // namespace xir
