#include "landing.h"

#include <algorithm>
#include <new>
#include <system_error>

namespace xirrt {
namespace {

/// The allocator itself reuses a smaller array.
constexpr int64_t kLeastKeptBytes = 4 << 20;
/// A caller often holds one result while asking for the next.
constexpr size_t kMostKept = 2;
constexpr size_t kPageBytes = 4096;

}  // namespace

Landing::Landing(std::span<const Port> outputs, std::vector<int> expected)
    : outputs_(outputs), kept_(outputs.size()) {
  std::erase_if(expected, [&](int output) { return outputs[output].type.bytes() < kLeastKeptBytes; });
  if (expected.empty()) return;
  try {
    preparer_ = std::jthread([this, expected](const std::stop_token& stop) { prepare(expected, stop); });
  } catch (const std::system_error&) {
    // The download will touch the pages.
  }
}

void Landing::prepare(const std::vector<int>& expected, const std::stop_token& stop) {
  try {
    for (const int output : expected) {
      if (stop.stop_requested()) return;
      const auto array = std::make_shared<const Array>(outputs_[output].type);
      kept_[output].push_back(array);
      const std::span<std::byte> bytes = array->bytes();
      for (size_t at = 0; at < bytes.size() && !stop.stop_requested(); at += kPageBytes) bytes[at] = {};
    }
  } catch (const std::bad_alloc&) {
    // `take` will say so, if the run gets that far.
  }
}

Array Landing::take(int output) {
  const Type& type = outputs_[output].type;
  if (type.bytes() < kLeastKeptBytes) return Array(type);
  // A download's many threads touch what is left sooner than this one would.
  preparer_ = {};
  auto& kept = kept_[output];
  auto idle = std::ranges::find_if(kept, [](const auto& array) { return array.use_count() == 1; });
  if (idle == kept.end()) {
    if (kept.size() == kMostKept) kept.erase(kept.begin());
    idle = kept.insert(kept.end(), std::make_shared<const Array>(type));
  }
  return {type, {*idle, (*idle)->bytes().data()}};
}

}  // namespace xirrt
