#include "xirrt/array.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <numeric>

#include "xirrt/host_memory.h"

namespace xirrt {
namespace {

constexpr std::array<std::string_view, 5> kScalarNames = {"bool", "i32", "i64", "f32", "f64"};

/// The widest OpenCL vector, so that a CPU device can read an array where it lies.
constexpr std::align_val_t kAlignment{128};
constexpr size_t kHugePage = 2 << 20;

/// Touching fresh small pages takes several times as long as most work on their items.
std::shared_ptr<std::byte> allocate(size_t bytes) {
  requireHostMemory(static_cast<int64_t>(bytes));
  const bool huge = bytes >= 2 * kHugePage;
  const std::align_val_t alignment = huge ? std::align_val_t{kHugePage} : kAlignment;
  auto* items = static_cast<std::byte*>(::operator new(bytes, alignment));
  if (huge) ::madvise(items, bytes, MADV_HUGEPAGE);
  return {items, [alignment](std::byte* freed) { ::operator delete(freed, alignment); }};
}

}  // namespace

std::string_view nameOf(Scalar scalar) { return kScalarNames[static_cast<size_t>(scalar)]; }

std::optional<Scalar> scalarNamed(std::string_view name) {
  const auto* found = std::ranges::find(kScalarNames, name);
  if (found == kScalarNames.end()) return std::nullopt;
  return static_cast<Scalar>(found - kScalarNames.begin());
}

int64_t countOf(std::span<const int64_t> shape) {
  // Unsigned, because the lengths before a zero may have a product that wraps.
  return static_cast<int64_t>(
      std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies<uint64_t>()));
}

std::string Type::str() const { return fmt::format("{} [{}]", nameOf(scalar), fmt::join(shape, " ")); }

Array::Array(Type type) : type_(std::move(type)), storage_(allocate(type_.bytes())) {}

}  // namespace xirrt
