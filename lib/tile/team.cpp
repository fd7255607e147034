#include "team.h"

#include <algorithm>

namespace xir {
namespace {

/// The most values that a lane reads in one round, and the items of one type that all may write in it.
constexpr int64_t kRadix = 16;
constexpr int64_t kScratchItems = 512;

}  // namespace

Instr* TeamReducer::reduce(Instr* value, Operator reducer, Team team) {
  Partial partial{value, reducer};
  reduce({&partial, 1}, team);
  return partial.value;
}

int64_t TeamReducer::reduceInWarps(std::span<Partial> partials, Team team) {
  const int64_t lanes = builder_.kernel().lanes;
  const int64_t shuffled = device_.simd ? lanes : device_.ptx ? std::min(lanes, device_.lanes) : 1;
  Team agreed{1, team.stride};
  while (agreed.count < team.count && agreed.count * team.stride < shuffled) agreed.count *= 2;
  for (int64_t near = 1; near < agreed.count; near *= 2) {
    // A vector may be several registers, and the far lanes first leave only one to work on.
    const int64_t distance = device_.simd ? agreed.count / 2 / near : near;
    for (auto& [value, reducer] : partials)
      value = builder_.apply(reducer, {value, builder_.shuffle(value, int(distance * team.stride))});
  }
  return agreed.count;
}

void TeamReducer::reduce(std::span<Partial> partials, Team team) {
  const int64_t lanes = builder_.kernel().lanes;
  Team agreed{reduceInWarps(partials, team), team.stride};
  while (agreed.count < team.count) {
    const int64_t count = std::min(team.count / agreed.count, kRadix);
    const auto batch =
        size_t(std::max<int64_t>(1, (frugal_ ? lanes : kScratchItems) / (lanes / agreed.count)));
    for (size_t first = 0; first < partials.size(); first += batch) {
      reduceThroughMemory(partials.subspan(first, std::min(batch, partials.size() - first)), agreed, count);
    }
    agreed.count *= count;
  }
  if (team.count < lanes) return;
  for (Partial& partial : partials) partial.value = builder_.first(partial.value);
}

Memory* TeamReducer::grown(Memory*& memory, Scalar type, int64_t items) {
  if (!memory) memory = builder_.declare({.space = Memory::Space::Local, .type = type, .name = "partials"});
  memory->size = std::max(memory->size, items);
  return memory;
}

Instr* TeamReducer::fromNeighbour(Instr* value, int64_t distance) {
  KernelBuilder& b = builder_;
  if (distance == 0) return value;
  if (device_.ptx) return b.neighbour(value, distance);
  Memory* scratch = scratchFor(value->type, b.kernel().lanes);
  b.barrier();
  b.store(scratch, b.laneId(), value);
  b.barrier();
  return b.load(scratch,
                b.laneId() / device_.lanes * device_.lanes + (b.laneId() + distance) % device_.lanes);
}

void TeamReducer::reduceThroughMemory(std::span<Partial> partials, Team agreed, int64_t count) {
  KernelBuilder& b = builder_;
  const Index lane = b.laneId();
  const int64_t slots = b.kernel().lanes / agreed.count;
  const Index above = lane / (agreed.stride * agreed.count), below = lane % agreed.stride;
  Instr* speaks = b.negative(lane / agreed.stride % agreed.count + -1);
  // The last round's readers must be done.
  if (!scratch_.empty() || b.depth() > 0) b.barrier();
  std::map<Scalar, int64_t> used;
  std::vector<int64_t> starts;
  for (const Partial& partial : partials) {
    const Scalar type = partial.value->type;
    starts.push_back(std::exchange(used[type], used[type] + slots));
    b.store(scratchFor(type, used[type]), above * agreed.stride + below + starts.back(), partial.value,
            speaks);
  }
  b.barrier();
  for (size_t i = 0; i < partials.size(); ++i) {
    std::vector<Instr*> values(count);
    for (int64_t other = 0; other < count; ++other) {
      values[other] = b.load(scratch_[partials[i].value->type],
                             (above / count * count + other) * agreed.stride + below + starts[i]);
    }
    partials[i].value = combine(std::move(values), partials[i].reducer);
  }
}

Instr* TeamReducer::combine(std::vector<Instr*> values, Operator reducer) {
  for (size_t half = values.size() / 2; half > 0; half /= 2) {
    for (size_t j = 0; j < half; ++j) values[j] = builder_.apply(reducer, {values[j], values[j + half]});
  }
  return values[0];
}

}  // namespace xir
