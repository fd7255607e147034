// Orders a group's members into phases. Reductions over the same terms share one sweep.
#pragma once

#include "row_tile.h"

namespace xir {

/// How a reduction that needs a row's extreme can share the sweep that finds it.
enum class Follower : uint8_t {
  None,
  Exponential,  ///< Its terms hold exp(x - max), so what it has summed shrinks as the maximum grows.
  Hit,          ///< Its terms are a constant unless x is the extreme, so a new extreme resets it.
  FirstHit,     ///< The same, where it finds the least position of the extreme.
};

struct Anchor {
  const Member* member = nullptr;
  Follower follows = Follower::None;
  Number miss;                ///< Hit: the constant.
  int64_t firstPosition = 0;  ///< FirstHit: what a hit of the first term gives.
};

struct Phase {
  enum class Kind : uint8_t {
    Values,  ///< Computes a small member that is not kept, so that instructions stand in program order.
    Sweep,
    Loop,  ///< Its anchors are the state and the result.
  };
  Kind kind = Kind::Sweep;
  std::vector<Anchor> anchors;
  SweepShape shape;
  std::vector<const Member*> streamed;  ///< Products that each block must make first.
  std::vector<const Member*>
      kept;  ///< Maps whose items are made and kept just before the terms that read them.
  std::optional<size_t> extreme;  ///< The anchor that others follow.
  std::vector<Phase> body;
};

/// With `mayFollow`, a long row's extreme and the reductions that need it take one sweep.
std::vector<Phase> orderPhases(RowTile& tile, bool mayFollow);

/// Takes exp(x - max) / c apart, giving the exponential and c. c is null for anything else.
std::pair<Expr, Expr> splitDivisor(Expr factor);

}  // namespace xir
