#include "dispatch.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "xirrt/error.h"

namespace xir {
namespace {

using Binding = Dispatch::Binding;

/// Half of what lavapipe allows, which leaves room for the loops of helper functions.
constexpr int64_t kFewTrips = 1 << 15;
constexpr int64_t kWidestAccess = 16;

std::vector<Binding> bindingsOf(const Kernel& kernel) {
  std::set<const Memory*> used;
  forEachInstr(kernel.body, [&](const Instr& instr) { used.insert(instr.memory); });
  std::vector<Binding> bindings;
  for (const Memory* memory : kernel.parameters()) {
    if (!used.contains(memory)) continue;
    auto binding = std::ranges::find(bindings, memory->buffer, &Binding::buffer);
    if (binding == bindings.end()) binding = bindings.insert(binding, {memory->buffer});
    binding->written |= memory->written;
    binding->memories.push_back(memory);
  }
  return bindings;
}

int64_t bytesIn(const Binding& binding) {
  return binding.memories[0]->size * bytesOf(binding.memories[0]->type);
}

/// Of one lane, in all its loops.
int64_t mostTrips(const Block& block) {
  constexpr int64_t kTripsOfLongDivision = 65;
  int64_t trips = 0;
  for (const Instr* instr : block) {
    int64_t own = mostTrips(instr->body);
    if (instr->kind == Instr::Kind::Loop) own = saturatingMul(instr->bound + 1, saturatingAdd(own, 1));
    const bool divides = instr->kind == Instr::Kind::Quotient || instr->kind == Instr::Kind::Remainder;
    trips = saturatingAdd(trips, divides && !isNarrow(instr->index) ? kTripsOfLongDivision : own);
  }
  return trips;
}

}  // namespace

Gathering gatherBuffers(Kernel& kernel, int64_t mostBuffers, const std::function<int()>& shared) {
  std::vector<Binding> bindings = bindingsOf(kernel);
  const int64_t excess = std::ssize(bindings) + (kernel.reports ? 1 : 0) - mostBuffers;
  if (excess <= 0) return {};
  std::ranges::stable_sort(bindings, {}, [](const Binding& b) { return bytesIn(b) * (b.written ? 2 : 1); });
  bindings.resize(excess + 1);

  Gathering gathering;
  std::map<const Memory*, int64_t> moved;
  for (const Binding& binding : bindings) {
    const int64_t start = gathering.bytes, bytes = bytesIn(binding);
    gathering.bytes += roundUp(bytes, kWidestAccess);
    gathering.before.push_back({.from = binding.buffer, .to = shared(), .bytes = bytes, .toOffset = start});
    if (binding.written)
      gathering.after.push_back(
          {.from = shared(), .to = binding.buffer, .bytes = bytes, .fromOffset = start});
    for (const Memory* old : binding.memories) {
      Memory& memory = kernel.memories[old->id];
      memory.size += moved[old] = start / bytesOf(memory.type);
      memory.buffer = shared();
    }
  }
  forEachInstr(kernel.body, [&](Instr& instr) {
    if (const auto by = moved.find(instr.memory); by != moved.end()) instr.index = instr.index + by->second;
  });
  return gathering;
}

bool hasLongLoops(const Kernel& kernel) { return mostTrips(kernel.body) > kFewTrips; }

Dispatch dispatchOf(const Kernel& kernel, const std::string& label) {
  const auto isVast = [](const Memory& memory) { return memory.size * bytesOf(memory.type) > INT32_MAX; };
  if (kernel.groups > INT32_MAX || std::ranges::any_of(kernel.memories, isVast))
    throw xirrt::Error(
        fmt::format("the kernel for {} is too large for WebGPU: an array must be under 2 GiB", label));
  return {bindingsOf(kernel), ceilDiv(std::max<int64_t>(kernel.groups, 1), kMostGroupsAlong),
          kernel.reports && hasLongLoops(kernel)};
}

std::string fingerprint(const Dispatch& dispatch, const Kernel& kernel) {
  std::string text = fmt::to_string(dispatch.rows > 1 ? kernel.groups : 0);
  for (const Binding& binding : dispatch.bindings) {
    for (const Memory* memory : binding.memories) text += fmt::format(" {}", memory->id);
    text += binding.written ? '!' : ';';
  }
  return text;
}

}  // namespace xir
