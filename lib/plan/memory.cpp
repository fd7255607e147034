#include "memory.h"

#include <algorithm>
#include <numeric>

#include "xirrt/file.h"

namespace xir {
namespace {

using BufferKind = xirrt::Buffer::Kind;

/// Arena slots are padded to the widest access, and large ones to a cache line.
int64_t slotFor(const Stage& stage) { return roundUp(stage.size(), stage.size() > 64 ? 32 : 4); }

const Stage* countOf(const Stage& result) { return result.count ? result.count->stage : nullptr; }

}  // namespace

const Stage* updatedBy(const Stage& result) {
  using Parameter = Handwritten::Parameter;
  const Stage& call = *result.arguments[0];
  const std::span<const Parameter> rest = call.kernel->results().subspan(result.input);
  if (rest[0].role != Parameter::Role::InPlace) return nullptr;
  return call.arguments.end()[-std::ranges::count(rest, Parameter::Role::InPlace, &Parameter::role)];
}

MemoryPlan::MemoryPlan(const PlanRequest& request) : request_(request) {
  for (const int64_t bytes : request.inputBytes)
    addBuffer({.kind = BufferKind::Input, .bytes = bytes, .input = int(buffers_.size())});
  whole_.insert(request.graph.outputs.begin(), request.graph.outputs.end());
  std::vector<const Step*> path;
  findLifetimes(request.steps, path);
  for (const Stage* output : request.graph.outputs) lifetimes_.erase(output);
  for (const Stage* stage : request.graph.stages) {
    if (stage->isGiven()) placeGiven(*stage);
    if (const auto lifetime = lifetimes_.find(stage); lifetime != lifetimes_.end())
      deaths_[lifetime->second.second].push_back(stage);
  }
  for (auto& [type, arena] : constants_) {
    buffers_[arena.buffer].bytes = int64_t(arena.contents.size());
    buffers_[arena.buffer].file = request.keep(arena.contents);
  }
  allocate(request.steps);
}

void MemoryPlan::findLifetimes(const std::vector<Step>& steps, std::vector<const Step*>& path) {
  const auto use = [&](const Stage* stage) {
    if (const auto lifetime = lifetimes_.find(stage); lifetime != lifetimes_.end())
      lifetime->second.second = path[lifetime->second.first];
  };
  for (const Step& step : steps) {
    path.push_back(&step);
    const auto define = [&](const Stage* stage) { lifetimes_[stage] = {path.size() - 1, &step}; };
    for (const Member& member : step.members()) {
      member.forEachProducer(use);
      // A host loop's update lives in the loop's own two buffers.
      if (member.stored && member.stage->kind != Stage::Kind::Update) define(member.stage);
    }
    if (!step.call.empty()) whole_.insert(step.call[0]->arguments.begin(), step.call[0]->arguments.end());
    if (step.result) {
      for (const Stage* stage : {step.result->source->loop->source, countOf(*step.result), step.result}) {
        whole_.insert(stage);
        use(stage);
      }
      define(step.result);
      if (step.stencil)
        request_.pool.exprs.forEachNode({&step.stencil->next, 1}, [&](Expr e) { use(e->stage); });
      findLifetimes(step.body, path);
    }
    path.pop_back();
  }
}

int MemoryPlan::addBuffer(xirrt::Buffer buffer) {
  buffers_.push_back(std::move(buffer));
  return int(buffers_.size()) - 1;
}

void MemoryPlan::placeGiven(const Stage& stage) {
  if (stage.kind == Stage::Kind::Input) {
    homes_[&stage] = {stage.input};
    return;
  }
  const std::string_view items = xirrt::asChars(stage.items.bytes());
  if (!goesInArena(stage)) {
    homes_[&stage] = {
        addBuffer({.kind = BufferKind::Constant, .bytes = stage.bytes(), .file = request_.keep(items)})};
    return;
  }
  Arena& arena = constants_[stage.type];
  if (arena.buffer < 0) arena.buffer = addBuffer({.kind = BufferKind::Constant});
  homes_[&stage] = {arena.buffer, int64_t(arena.contents.size()) / bytesOf(stage.type), true};
  arena.contents += items;
  arena.contents.append((slotFor(stage) - stage.size()) * bytesOf(stage.type), '\0');
}

/// The smallest free buffer that is large enough, unless that would waste most of it; else the largest,
/// grown.
int MemoryPlan::takeBuffer(int64_t bytes) {
  auto free = freeBuffers_.lower_bound(bytes);
  if (free == freeBuffers_.end() || free->first / 8 > bytes) {
    if (free == freeBuffers_.begin()) return addBuffer({.bytes = bytes});
    --free;
  }
  const int buffer = free->second;
  freeBuffers_.erase(free);
  buffers_[buffer].bytes = std::max(buffers_[buffer].bytes, bytes);
  return buffer;
}

void MemoryPlan::allocate(const Stage& stage) {
  if (!goesInArena(stage)) {
    homes_[&stage] = {takeBuffer(stage.bytes())};
    return;
  }
  Arena& arena = scratch_[stage.type];
  if (arena.buffer < 0) arena.buffer = addBuffer({});
  int64_t& bytes = buffers_[arena.buffer].bytes;
  if (const auto free = arena.free.find(slotFor(stage)); free != arena.free.end()) {
    homes_[&stage] = {arena.buffer, arena.free.extract(free).mapped(), true};
  } else {
    homes_[&stage] = {arena.buffer, roundUp(bytes / bytesOf(stage.type), std::gcd(slotFor(stage), 32)), true};
    bytes = (homes_[&stage].offset + slotFor(stage)) * bytesOf(stage.type);
  }
}

void MemoryPlan::release(const Stage& stage) {
  const Home home = homes_.at(&stage);
  if (home.inArena) {
    scratch_[stage.type].free.emplace(slotFor(stage), home.offset);
  } else {
    freeBuffers_.emplace(buffers_[home.buffer].bytes, home.buffer);
  }
}

void MemoryPlan::allocateLoop(const Step& step) {
  const Stage &result = *step.result, &update = *result.source, &state = *update.loop;
  allocate(result);
  const xirrt::Carry carry{.initial = bufferOf(state.source),
                           .current = addBuffer({.kind = BufferKind::Alias}),
                           .next = addBuffer({.kind = BufferKind::Alias}),
                           .result = bufferOf(&result),
                           .spare = takeBuffer(result.bytes()),
                           .bytes = result.bytes()};
  carries_[&result] = carry;
  homes_[&state] = {carry.current};
  homes_[&update] = {carry.next};
  allocate(step.body);
  freeBuffers_.emplace(buffers_[carry.spare].bytes, carry.spare);
}

/// A result in place takes over its argument's buffer, if nothing else needs that.
void MemoryPlan::allocateCall(const Step& step) {
  for (const Stage* result : std::span(step.call).subspan(1)) {
    const Stage* source = updatedBy(*result);
    if (std::ranges::count(step.call[0]->arguments, source) == 1 && std::erase(deaths_[&step], source) > 0) {
      homes_[result] = homes_.at(source);
    } else {
      allocate(*result);
    }
  }
}

// What a step writes is placed before what it reads is released, so no kernel overwrites its own operands.
void MemoryPlan::allocate(const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    if (step.result) allocateLoop(step);
    if (!step.call.empty()) allocateCall(step);
    for (const Group& group : step.groups) {
      for (const Member& member : group.members) {
        if (member.stored && member.stage->kind != Stage::Kind::Update) allocate(*member.stage);
      }
    }
    for (const Stage* stage : deaths_[&step]) release(*stage);
  }
}

Place MemoryPlan::placeOf(const Stage* stage) const {
  const Home& home = homes_.at(stage);
  if (!home.inArena) return {home.buffer, 0, stage->size(), stage->origin.name};
  return {home.buffer, home.offset, buffers_[home.buffer].bytes / bytesOf(stage->type),
          stage->isGiven() ? "constants" : "scratch"};
}

}  // namespace xir
