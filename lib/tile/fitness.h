// An f32 is split into two pieces, and a product into three. That is as accurate as a plain loop only for
// operands of moderate size, so each tile tests its operands or its totals, and on failure is done a safer
// way.
#pragma once

#include "row_tile.h"

namespace xir {

class FitnessTest {
 public:
  explicit FitnessTest(Workshop& shop);

  enum class Side : uint8_t { Left, Right };
  void noteSmall(Side side, std::span<Instr* const> operands);
  void noteLarge(std::span<Instr* const> operands);
  /// An operand that is too large spoils every total that it goes into, and a long sum has fewer of those.
  void noteTotal(Instr* total);
  /// Takes in the least `Operator::Fitness` of some right operands.
  void noteLeast(Instr* fitness);
  /// Takes in the gaps of a line of halves, as a share of its terms.
  void noteGaps(Side side, Instr* share);
  /// Whether any lane of the work-group met operands that the pieces cannot stand for.
  Instr* failed();

 private:
  Instr* rangeFailed(Instr* left, Instr* right);

  Workshop& shop_;
  Memory* greatest_;
  std::array<Memory*, 2> least_, gaps_;
  bool testsRange_ = false, testsGaps_ = false;
};

}  // namespace xir
