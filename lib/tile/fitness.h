// An f32 is split into two tf32 pieces, and a product into three. That is as accurate as a plain loop only
// for operands of moderate size, so each tile tests its operands or its totals, and on failure is done again
// plainly.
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
  /// Whether any lane of the work-group met operands that the pieces cannot stand for.
  Instr* failed();

 private:
  Workshop& shop_;
  Memory* greatest_;
  std::array<Memory*, 2> least_;
};

}  // namespace xir
