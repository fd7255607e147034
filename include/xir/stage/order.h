// The shape of a float sum or product under a fixed order: its terms go in turn to a few chains, each of
// which takes them one by one, and the chains are then joined.
#pragma once

#include <span>

#include "xirrt/order.h"

namespace xir {

using xirrt::kBlockTerms;
using xirrt::Order;

constexpr int64_t chainsOf(Order order) {
  return order == Order::FourLane || order == Order::Blocked ? 4 : 1;
}

/// The total of `chains`, of which number `next` would have taken the next term.
template <class T, class Combine>
T joinChains(std::span<const T> chains, int64_t next, Combine&& combine) {
  if (chains.size() == 1) return chains[0];
  const T first = combine(chains[next % 4], chains[(next + 1) % 4]);
  const T second = combine(chains[(next + 2) % 4], chains[(next + 3) % 4]);
  return combine(first, second);
}

}  // namespace xir
