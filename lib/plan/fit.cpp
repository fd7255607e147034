#include "fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "dispatch.h"
#include "xirrt/error.h"

namespace xir {
namespace {

using Binding = Dispatch::Binding;

constexpr int64_t kWidestAccess = 16;
/// What a CPU's arrays may take beyond `localBytes`. With the usual 1 MiB of that, this leaves a quarter of a
/// 2 MiB stack to the driver and to spilt registers.
constexpr int64_t kPrivateBytes = 512 << 10;
/// With an item of each type for each of these lanes, a team fits in what `localBudget` leaves it.
constexpr int64_t kFrugalLanes = 256;

/// An array that is indexed only by constants becomes registers.
int64_t stackBytesOf(const Kernel& kernel) {
  std::set<const Memory*> arrays;
  forEachInstr(kernel.body, [&](const Instr& instr) {
    if (instr.memory && instr.memory->space == Memory::Space::Private && !instr.index.isConstant())
      arrays.insert(instr.memory);
  });
  int64_t bytes = kernel.localBytes();
  for (const Memory* array : arrays)
    bytes += array->size * std::max(4, bytesOf(array->type)) * (array->varying ? kernel.lanes : 1);
  return bytes;
}

int64_t bytesTaken(const Kernel& kernel) { return kernel.simd ? stackBytesOf(kernel) : kernel.localBytes(); }
int64_t bytesAllowed(const Device& device) { return device.localBytes + (device.simd ? kPrivateBytes : 0); }

int64_t bytesIn(const Binding& binding) {
  return binding.memories[0]->size * bytesOf(binding.memories[0]->type);
}

/// WGSL binds the shared buffer once. OpenCL passes it for each type, to be read and to be written.
int64_t buffersToGather(const Kernel& kernel, const Device& device) {
  constexpr int64_t kTypes = 5;
  const size_t arguments =
      device.wgsl ? bindingsOf(kernel).size() : kernel.parameters().size() + kernel.hostCounters().size();
  const int64_t excess =
      int64_t(arguments) + (kernel.reports ? 1 : 0) + (kernel.claims ? 1 : 0) - device.buffers;
  return excess <= 0 ? 0 : excess + (device.wgsl ? 1 : 2 * kTypes);
}

}  // namespace

void tileToFit(const TileContext& context, std::span<const Group> groups, Tiled& tiled) {
  tileGroups(context, groups, tiled);
  if (bytesTaken(tiled.kernel) <= bytesAllowed(context.device)) return;
  Device smaller = context.device;
  smaller.maxWorkGroup = std::min(smaller.maxWorkGroup, kFrugalLanes);
  if (smaller.simd) smaller.localBytes /= 2;
  tiled = {};
  tileGroups({context.pool, smaller, context.schedule, context.placeOf, context.hasChecks, true}, groups,
             tiled);
  tiled.notes.emplace_back("A quicker tiling would take too much memory.");
}

void requireRoom(const Kernel& kernel, const Device& device, const std::string& label) {
  if (bytesTaken(kernel) <= bytesAllowed(device)) return;
  throw xirrt::Error(fmt::format("the kernel for {} needs {} bytes of {}, and the target {} allows {}", label,
                                 bytesTaken(kernel), kernel.simd ? "stack" : "local memory", device.name,
                                 bytesAllowed(device)));
}

Gathering gatherBuffers(Kernel& kernel, const Device& device, const std::function<int()>& shared) {
  const int64_t count = buffersToGather(kernel, device);
  if (count == 0) return {};
  std::vector<Binding> bindings = bindingsOf(kernel);
  std::ranges::stable_sort(bindings, {}, [](const Binding& b) { return bytesIn(b) * (b.written ? 2 : 1); });

  Gathering gathering;
  std::map<std::pair<Scalar, bool>, Memory*> wholes;
  std::map<const Memory*, std::pair<Memory*, int64_t>> moved;
  for (const Binding& binding : std::span(bindings).first(count)) {
    const int64_t start = gathering.bytes, bytes = bytesIn(binding);
    gathering.bytes += roundUp(bytes, kWidestAccess);
    gathering.before.push_back({.from = binding.buffer, .to = shared(), .bytes = bytes, .toOffset = start});
    if (binding.written)
      gathering.after.push_back(
          {.from = shared(), .to = binding.buffer, .bytes = bytes, .fromOffset = start});
    for (const Memory* old : binding.memories) {
      Memory* whole = wholes.try_emplace({old->type, old->written}, &kernel.memories[old->id]).first->second;
      moved[old] = {whole, start / bytesOf(old->type)};
      whole->size = moved[old].second + old->size;
      whole->buffer = shared();
      whole->name = "gathered";
    }
  }
  forEachInstr(kernel.body, [&](Instr& instr) {
    const auto place = moved.find(instr.memory);
    if (place == moved.end()) return;
    instr.memory = place->second.first;
    instr.index = instr.index + place->second.second;
  });
  return gathering;
}

}  // namespace xir
