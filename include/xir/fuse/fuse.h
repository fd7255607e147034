// Fusion: which stages share a kernel, and which loops the host runs.
#pragma once

#include "xir/fuse/group.h"

namespace xir {

/// A loop whose items depend only on their neighbours, so that one launch can make several trips.
struct Stencil {
  Expr next = nullptr;  ///< An item of the next state, in terms of the state and of stages outside the loop.
  /// For each read of the state, how far it lies from the item, along each axis.
  std::vector<std::pair<Expr, std::vector<int64_t>>> neighbours;
  std::vector<int64_t> radius;
  int64_t steps = 1;                 ///< Trips in each launch.
  std::vector<int64_t> block, team;  ///< Along each axis: the items of a lane, and the lanes of a work-group.

  /// A warp walks down the first axis of its tile, rather than a work-group holding all of it.
  bool slides = false;
  int64_t lanesOnUnit = 0;  ///< That must fit together, which bounds their registers.
  int64_t rowsAtOnce = 1;   ///< That a CPU takes together as it walks.

  /// The axis that a CPU walks down: the first that has neighbours, unless it is the vectors' own.
  std::optional<size_t> walkedAxis() const {
    for (size_t axis = 0; axis + 1 < radius.size(); ++axis) {
      if (radius[axis] > 0) return axis;
    }
    return std::nullopt;
  }
  /// The rows along that axis that are in use together.
  int64_t ringRows() const {
    const std::optional<size_t> axis = walkedAxis();
    return axis ? rowsAtOnce + (steps + 1) * radius[*axis] : 1;
  }

  int64_t kept(size_t axis) const { return tile(axis) - 2 * halo(axis); }
  int64_t tilesAlong(const Stage& state, size_t axis) const { return ceilDiv(state.axes[axis], kept(axis)); }
  int64_t tile(size_t axis) const { return block[axis] * team[axis]; }
  /// The items at each edge of a tile that are spoilt by the end of a launch, rounded up to keep rows
  /// aligned.
  int64_t halo(size_t axis) const { return roundUp(radius[axis] * steps, axis + 1 == radius.size() ? 4 : 1); }
};

/// Warps of a sliding stencil, each with a tile of its own.
inline constexpr int64_t kStripsPerGroup = 2;

/// One launch, or a loop of the host.
struct Step {
  /// Several are independent, and each has its own range of the launch's work-groups.
  std::vector<Group> groups;
  std::vector<const Stage*> call;  ///< A hand-written kernel, and then its results.
  const Stage* result = nullptr;   ///< Of the loop.
  std::string reason;              ///< Why the loop is the host's.
  std::vector<Step> body;
  /// Takes the place of `body`.
  std::optional<Stencil> stencil;

  /// Of all its groups, or of its call.
  std::vector<Member> members() const;
};

/// Cuts long reductions that have too few results to fill the device into partial results and their total.
Graph splitReductions(StagePool& pool, const Graph& graph, const Device& device, const Schedule& schedule);

/// For explicit vectors: gives a stage to each elementary function that a row's reduction and a map of that
/// row share.
Graph shareFunctions(StagePool& pool, const Graph& graph, const Device& device);

/// For explicit vectors: copies the operands of contractions into the order in which their tiles read them.
Graph packOperands(StagePool& pool, const Graph& graph, const Device& device);

/// `graph` gains the stages of `packPieces`.
std::vector<Step> fuse(StagePool& pool, Graph& graph, const Device& device, const Schedule& schedule);

/// Gives each product on the matrix unit whose factors are much shared the steps that split them first.
void packPieces(StagePool& pool, Graph& graph, std::vector<Step>& steps, const Device& device,
                const Schedule& schedule);

/// Moves small launches into earlier ones that they do not depend on.
void placeSideBySide(ExprPool& exprs, std::vector<Step>& steps, const Device& device,
                     const Schedule& schedule);

/// The stencil that the loop of `result` is, if it is one and the device gains by that. `body` holds its
/// stages.
std::optional<Stencil> findStencil(ExprPool& exprs, const Stage& result, std::span<const Stage* const> body,
                                   const Device& device, const KernelChoice& choice);

inline constexpr int64_t kLargestInArena = 256 << 10;

/// Small arrays share a few buffers, and so cost a kernel no arguments of their own.
inline bool fitsArena(const Stage& stage) {
  return stage.bytes() <= kLargestInArena &&
         (stage.kind == Stage::Kind::Compute || stage.kind == Stage::Kind::Constant ||
          stage.kind == Stage::Kind::Result);
}

/// The lanes of an explicit vector of `type`, and the vectors across a contraction's register tile.
inline int64_t simdLanes(const Device& device, Scalar type) {
  return std::max<int64_t>(1, device.lanes * 4 / std::max(4, bytesOf(type)));
}
inline int64_t simdTileVectors(const Device& device) { return std::max<int64_t>(1, device.accumulators / 6); }

std::string print(const std::vector<Step>& steps);

}  // namespace xir
