// Random well-typed programs with inputs, for testing one implementation of XIR against another.
//
// They use every operation, type and region mode, on awkward sizes, and some of them fail their checks.
// Floats never overflow and stay away from poles, so that a tight error bound holds for nearly every item. In
// a quarter of the programs, NaNs and infinities come in through the inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "xir/ir/program.h"

namespace xir::property {

struct Case {
  Program program;
  std::vector<Array> inputs;
};

struct GeneratorOptions {
  double scale = 1;          ///< Multiplies the most items in a value, which is about 20,000.
  bool wideIntegers = true;  ///< Whether an input or constant may need more than 32 bits.
  bool specials = true;      ///< Whether NaNs and infinities may reach any operation.
  /// For a comparison of bits, which needs no error bound: floats differ widely in size, some are subnormal
  /// or signed zeros, some overflow, and long sums are common.
  bool exact = false;
};

Case generate(uint64_t seed, const GeneratorOptions& options = {});

}  // namespace xir::property
