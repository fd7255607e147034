#include "dispatch.h"

#include <fmt/format.h>

#include <algorithm>

#include "xirrt/error.h"

namespace xir {
namespace {

/// Half of what lavapipe allows, which leaves room for the loops of helper functions.
constexpr int64_t kFewTrips = 1 << 15;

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

std::vector<Dispatch::Binding> bindingsOf(const Kernel& kernel) {
  std::vector<Dispatch::Binding> bindings;
  for (const Memory* memory : kernel.parameters()) {
    auto binding = std::ranges::find(bindings, memory->buffer, &Dispatch::Binding::buffer);
    if (binding == bindings.end()) binding = bindings.insert(binding, {memory->buffer});
    binding->written |= memory->written;
    binding->memories.push_back(memory);
  }
  return bindings;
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
  for (const Dispatch::Binding& binding : dispatch.bindings) {
    for (const Memory* memory : binding.memories) text += fmt::format(" {}", memory->id);
    text += binding.written ? '!' : ';';
  }
  return text;
}

}  // namespace xir
