#include "landing.h"

#include <algorithm>
#include <new>
#include <system_error>

#include "xirrt/host_memory.h"

namespace xirrt {
namespace {

/// The allocator itself reuses a smaller array.
constexpr int64_t kLeastKeptBytes = 4 << 20;
/// A caller often holds one result while asking for the next.
constexpr size_t kMostKept = 2;
constexpr size_t kPageBytes = 4096;
/// One thread touches a gigabyte in about the time that a GPU takes to start.
constexpr unsigned kMostPreparers = 4;

/// Touches one of so many parts of each array.
void touch(const std::stop_token& stop, const std::vector<std::span<std::byte>>& arrays, size_t part,
           size_t parts) {
  for (const std::span<std::byte> bytes : arrays) {
    const size_t end = bytes.size() / parts * (part + 1);
    for (size_t at = bytes.size() / parts * part; at < end && !stop.stop_requested(); at += kPageBytes)
      bytes[at] = {};
  }
}

}  // namespace

Landing::Landing(std::span<const Port> outputs, const std::vector<int>& expected)
    : outputs_(outputs), kept_(outputs.size()) {
  try {
    std::vector<std::span<std::byte>> arrays;
    int64_t untouched = 0;
    for (const int output : expected) {
      if (outputs[output].type.bytes() < kLeastKeptBytes) continue;
      requireHostMemory(untouched += outputs[output].type.bytes());
      arrays.push_back(
          kept_[output].emplace_back(std::make_shared<const Array>(outputs[output].type))->bytes());
    }
    const size_t parts = std::clamp(std::thread::hardware_concurrency() / 2, 1U, kMostPreparers);
    while (!arrays.empty() && preparers_.size() < parts)
      preparers_.emplace_back(touch, arrays, preparers_.size(), parts);
  } catch (const std::system_error&) {
    // The download will touch the pages.
  } catch (const std::bad_alloc&) {
    // `take` will say so, if the run gets that far.
  }
}

Array Landing::take(int output) {
  const Type& type = outputs_[output].type;
  if (type.bytes() < kLeastKeptBytes) return Array(type);
  // A download's many threads touch what is left sooner than these would.
  preparers_.clear();
  auto& kept = kept_[output];
  auto idle = std::ranges::find_if(kept, [](const auto& array) { return array.use_count() == 1; });
  if (idle == kept.end()) {
    if (kept.size() == kMostKept) kept.erase(kept.begin());
    idle = kept.insert(kept.end(), std::make_shared<const Array>(type));
  }
  return {type, {*idle, (*idle)->bytes().data()}};
}

}  // namespace xirrt
