#include "fitness.h"

namespace xir {
namespace {

using enum Operator;

/// Below this, an operand's low piece would lose bits, and so would a product of pieces.
constexpr int kLeastExponent = -100;

/// The `Smallness` of 2 to the power `exponent`, without its bits of fraction.
constexpr int64_t rankOf(int exponent) { return exponent + 127 - 128; }

}  // namespace

FitnessTest::FitnessTest(Workshop& shop)
    : shop_(shop),
      greatest_(shop.builder.declareVariable("greatest", shop.builder.literal(Number::of(Scalar::F32, 0)))) {
  for (Memory*& least : least_)
    least = shop.builder.declareVariable("least", shop.builder.literal(Number::of(Scalar::I32, INT32_MAX)));
  for (Memory*& gaps : gaps_)
    gaps = shop.builder.declareVariable("gaps", shop.builder.literal(Number::of(Scalar::F32, 0)));
}

void FitnessTest::noteSmall(Side side, std::span<Instr* const> operands) {
  KernelBuilder& b = shop_.builder;
  testsRange_ = true;
  Instr* least = b.load(least_[size_t(side)]);
  for (Instr* operand : operands)
    least = b.apply(Min, {least, shop_.evaluate.apply(Smallness, Scalar::I32, {operand})});
  b.store(least_[size_t(side)], 0, least);
}

// A NaN passes, and gives NaN on the unit as it would in a plain loop.
void FitnessTest::noteLarge(std::span<Instr* const> operands) {
  KernelBuilder& b = shop_.builder;
  Instr* greatest = b.load(greatest_);
  for (Instr* operand : operands) greatest = b.apply(Max, {greatest, b.apply(Abs, {operand})});
  b.store(greatest_, 0, greatest);
}

void FitnessTest::noteTotal(Instr* total) {
  KernelBuilder& b = shop_.builder;
  const auto real = [&](double value) { return b.literal(Number::ofReal(Scalar::F32, value)); };
  Instr* fits = b.apply(Lt, {b.apply(Abs, {total}), real(kGreatestFit * kGreatestFit)});
  b.store(greatest_, 0, b.apply(Select, {fits, b.load(greatest_), real(2 * kGreatestFit)}));
}

void FitnessTest::noteLeast(Instr* fitness) {
  KernelBuilder& b = shop_.builder;
  testsRange_ = true;
  Memory* least = least_[size_t(Side::Right)];
  b.store(least, 0, b.apply(Min, {b.load(least), fitness}));
}

void FitnessTest::noteGaps(Side side, Instr* share) {
  KernelBuilder& b = shop_.builder;
  testsGaps_ = true;
  b.store(gaps_[size_t(side)], 0, b.apply(Max, {b.load(gaps_[size_t(side)]), share}));
}

Instr* FitnessTest::rangeFailed(Instr* left, Instr* right) {
  KernelBuilder& b = shop_.builder;
  const auto n = [&](int64_t value) { return b.literal(Number::of(Scalar::I32, value)); };
  for (Instr** smallness : {&left, &right})
    *smallness = shop_.evaluate.apply(Idiv, Scalar::I32, {*smallness, n(1 << 24)});
  return b.apply(Or, {b.apply(Lt, {b.apply(Min, {left, right}), n(rankOf(kLeastExponent))}),
                      b.apply(Lt, {b.apply(Add, {left, right}), n(rankOf(kLeastExponent) + rankOf(0))})});
}

Instr* FitnessTest::failed() {
  KernelBuilder& b = shop_.builder;
  std::vector<Partial> worst;
  if (testsRange_) {
    Instr* large = b.apply(Gt, {b.load(greatest_), b.literal(Number::ofReal(Scalar::F32, kGreatestFit))});
    worst = {{b.apply(Select, {large, b.literal(Number::lowest(Scalar::I32)), b.load(least_[0])}), Min},
             {b.load(least_[1]), Min}};
  }
  if (testsGaps_) worst.insert(worst.end(), {{b.load(gaps_[0]), Max}, {b.load(gaps_[1]), Max}});
  shop_.teams.reduce(worst, {b.kernel().lanes});
  Instr* failed = testsRange_ ? rangeFailed(worst[0].value, worst[1].value) : b.truth(false);
  if (!testsGaps_) return failed;
  Instr* gaps = b.apply(Add, {worst.rbegin()[1].value, worst.back().value});
  return b.apply(Or, {failed, b.apply(Gt, {gaps, b.literal(Number::of(Scalar::F32, 1))})});
}

}  // namespace xir
