// How floats are summed. `Any` leaves that to the compiler. Each of the others fixes every bit of every
// result, on every device and in the interpreter; docs/reproducibility.md defines them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace xirrt {

enum class Order : uint8_t { Any, Reference, FourLane, Blocked };

/// In the order of `Order`.
inline constexpr std::array<std::string_view, 4> kOrderNames = {"any", "reference", "four-lane", "blocked"};

constexpr std::string_view nameOf(Order order) { return kOrderNames[static_cast<size_t>(order)]; }
constexpr bool isFixed(Order order) { return order != Order::Any; }

/// The terms in each block of `Order::Blocked` but the last.
inline constexpr int64_t kBlockTerms = 1024;

}  // namespace xirrt
