// What the passes share: reaching into bodies, renumbering, and making constants.
#pragma once

#include <functional>
#include <span>

#include "xir/ir/program.h"

namespace xir::simplify {

/// Replaces the body of every region in `program` with what `pass` makes of it.
void rewriteBodies(Program& program, const std::function<Program(Program)>& pass);

/// Sends each operand and predicate to its entry in `newIds`.
void renumberUses(Value& value, std::span<const ValueId> newIds);

/// Gives `program` the `values`, where its old value i is now `newIds[i]`. Their uses are already renumbered.
void replaceValues(Program& program, std::vector<Value> values, std::span<const ValueId> newIds);

/// A const with the name, position and type of `value`.
Value constantFor(const Value& value, Array items);

/// Whether all `positions` are within 1..length. XIR refuses a lookup by a literal const that is not, so a
/// pass must not make one.
bool areWithin(const Array& positions, int64_t length);

/// For each value, the shortest axis in which a lookup takes it as positions, if any does.
std::vector<std::optional<int64_t>> findPositionLimits(const Program& program);

}  // namespace xir::simplify
