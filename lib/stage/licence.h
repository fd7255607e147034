// What the numerics of `order = "any"` let each value of a program do. This is decided once, on the program
// as written, so that a value has the same bits however often it is recomputed.
#pragma once

#include <vector>

#include "xir/ir/program.h"
#include "xir/stage/order.h"

namespace xir {

struct Licence {
  /// Its only use is as a term of one sum, so a product may be contracted into that.
  bool contractible = false;
  /// Every path from it reaches a float sum through only `mul`, `div`, `neg` and `sqrt`.
  bool loose = false;
};

/// One for each value. A fixed order grants none.
std::vector<Licence> licencesOf(const Program& program, Order order);

}  // namespace xir
