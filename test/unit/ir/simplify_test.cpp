#include "xir/simplify/simplify.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "support.h"
#include "xir/ir/printer.h"
#include "xir/ir/verify.h"

namespace xir::test {

TEST_CASE("freezing an input leaves the others in order") {
  const Program p =
      program("%a = input i64 []\n%b = input i64 [2]\n%c = input i64 []\n%d = map sub %c %b\noutput %d");
  const Program frozen = freeze(p, 1, array("i64 [2] 1 3"));
  verify(frozen);
  CHECK(run(frozen, {array("i64 [] 0"), array("i64 [] 10")}) == "9 7\n");
  CHECK_THROWS_WITH(freeze(p, 1, array("i64 [3] 1")), "%b is i64 [2], but was given i64 [3]");
}

TEST_CASE("frozen positions that are out of range fail the run, not the parse") {
  const Program p =
      program("%i_items = input f64 [3]\n%i = input i64 [2]\n%y = lookup %i %i_items\noutput %y");
  const Program frozen = fold(freeze(p, 1, array("i64 [2] 1 7")));
  verify(frozen);
  CHECK(run(program(print(frozen)), {array("f64 [3] 0")}) == "failed: %y: lookup: index 7 is outside 1..3");
}

TEST_CASE("a long chain of diamonds needs no deep stack and no quadratic time") {
  constexpr int kSteps = 30000;
  std::string text = "%v0 = input i64 []\n";
  for (int i = 0; i < kSteps; ++i)
    text +=
        fmt::format("%a{0} = map neg %v{0}\n%b{0} = map neg %v{0}\n%v{1} = map max %a{0} %b{0}\n", i, i + 1);
  const Program p =
      eliminateDead(eliminateCommon(fold(findRanges(program(text + fmt::format("output %v{}", kSteps))))));
  CHECK(p.values.size() == 2 * kSteps + 1);
  CHECK(run(p, {array("i64 [] 5")}) == "5\n");
}

}  // namespace xir::test
