#include "generator.h"

#include <algorithm>

#include "scope.h"

namespace xir::property {

Case generate(uint64_t seed, const GeneratorOptions& options) {
  Context context{Random(seed), options};
  context.mayFail = context.random.percent(30);
  context.specials = context.random.percent(25) && options.specials;
  context.idiomatic = context.random.percent(25);
  const double budget = options.scale * context.random.among({40, 600, 5000, 20000});
  Scope scope(context, nullptr, std::max<int64_t>(static_cast<int64_t>(budget), 8));
  scope.grow(context.idiomatic ? context.random.between(1, 3) : context.random.between(2, 14));
  scope.chooseOutputs();
  return {std::move(scope.program()), std::move(context.inputs)};
}

}  // namespace xir::property
