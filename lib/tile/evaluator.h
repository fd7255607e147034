// Turns expressions whose indices are the kernel's own into instructions.
#pragma once

#include <map>

#include "xir/kernel/builder.h"
#include "xir/tile/tile.h"

namespace xir {

class Evaluator {
 public:
  Evaluator(const TileContext& context, KernelBuilder& builder)
      : context_(context), exprs_(context.pool.exprs), builder_(builder) {}

  Instr* operator()(Expr e);
  /// An expression that stands for `value`.
  Expr wrap(Instr* value);
  /// Reads of `stage` now go to `memory`, rather than to its place in device memory.
  void bind(const Stage* stage, Memory* memory) { bound_[stage] = memory; }
  Memory* memoryOf(const Stage* stage) const { return bound_.at(stage); }
  void storeGlobal(const Stage* stage, Index offset, Instr* value, Instr* mask);
  void prefetch(const Stage* stage, Index offset, bool written);
  Instr* addressOf(const Stage* stage, Index offset);
  /// Spells out the operators that OpenCL lacks, or whose namesakes there differ from XIR's at the edges.
  Instr* apply(Operator op, Scalar type, const std::vector<Instr*>& x);
  /// Drops what is known of expressions, for code that computes the same stages again.
  void forget() { values_.clear(); }

 private:
  Instr* compute(Expr e);
  Instr* read(const Stage* stage, Index offset);
  Memory* global(const Place& place, Scalar type, bool written);
  Index resolved(Index index);
  Instr* piece(Operator op, Instr* x);
  Instr* toInteger(Instr* x, Scalar type);
  Instr* divide(Operator op, Instr* a, Instr* b);
  Instr* number(Scalar type, int64_t value) { return builder_.literal(Number::of(type, value)); }

  const TileContext& context_;
  ExprPool& exprs_;
  KernelBuilder& builder_;
  std::unordered_map<Expr, Instr*> values_;
  std::unordered_map<const Stage*, Memory*> bound_;
  std::map<std::tuple<int, Scalar, bool>, Memory*> globals_;
  /// For each type, a stage whose item i is instruction i.
  std::map<Scalar, const Stage*> wrappers_;
};

}  // namespace xir
