#include <catch2/catch.hpp>

#include "support.h"

namespace xir::test {
namespace {

/// Applies one operation to a few fixed values.
std::string resultOf(const std::string& operation) {
  return run(R"(%m = iota i64 [2 3]
                %v = const i64 [2] 10 20
                %p = const i32 [2] 3 1
                %s = const i64 [] 2
                %c = iota i64 [2 1 3]
                %mask = const bool [2] 0 1
                %r = )" +
             operation + "\noutput %r");
}

}  // namespace

TEST_CASE("each operation moves and combines the right items") {
  CHECK(resultOf("map sub %s %v") == "-8 -18\n");
  CHECK(resultOf("select %mask %s %v") == "10 2\n");
  CHECK(resultOf("reduce add axis=1 %m") == "5 7 9\n");
  CHECK(resultOf("reduce mul axis=2 %m") == "6 120\n");
  CHECK(resultOf("reduce max %c") == "6\n");
  CHECK(resultOf("matmul %v %m") == "90 120 150\n");
  CHECK(resultOf("take -2 axis=2 %m") == "2 3\n5 6\n");
  CHECK(resultOf("drop -2 axis=2 %m") == "1\n4\n");
  CHECK(resultOf("drop 1 %m") == "4 5 6\n");
  CHECK(resultOf("reshape [5] %v") == "10 20 10 20 10\n");
  CHECK(resultOf("table sub %v %v") == " 0 -10\n10   0\n");
  CHECK(resultOf("table left %p %v") == "3 3\n1 1\n");
  CHECK(resultOf("table right %v %p") == "3 1\n3 1\n");
  CHECK(resultOf("transpose 2 3 1 %c") == "1\n4\n\n2\n5\n\n3\n6\n");
  CHECK(resultOf("rotate axis=2 -1 4 %m") == "3 1 2\n6 4 5\n\n2 3 1\n5 6 4\n");
  CHECK(resultOf("rotate axis=2 -9223372036854775808 %m") == "2 3 1\n5 6 4\n");
  CHECK(resultOf("lookup %s %m") == "4 5 6\n");
  CHECK(resultOf("lookup axis=2 %p %m") == "3 1\n6 4\n");
  CHECK(resultOf("concat axis=2 %m %m") == "1 2 3 1 2 3\n4 5 6 4 5 6\n");
  CHECK(resultOf("concat %s %v") == "2 10 20\n");
  CHECK(resultOf("topk 1 axis=1 %m") == "0 0 0\n1 1 1\n");
}

TEST_CASE("f64 folds from the right, first axis first") {
  const std::string values = R"(%t = const f64 [3] 1 1e20 -1e20
                                %ones = const f64 [3] 1
                                %m = const f64 [2 2] 1e20 1 -1e20 1
                                %z = const f64 [1] -0.0
                                %one = take 1 %ones
                                %r = )";
  CHECK(run(values + "reduce add %t\noutput %r") == "1.0\n");
  CHECK(run(values + "matmul %t %ones\noutput %r") == "1.0\n");
  CHECK(run(values + "reduce add %m\noutput %r") == "2.0\n");
  CHECK(run(values + "matmul %z %one\noutput %r") == "-0.0\n");
}

TEST_CASE("f32 sums accumulate in f64") {
  CHECK(run(R"(%t = const f32 [3] 1 1 16777216
               %ones = const f32 [3] 1
               %sum = reduce add %t
               %dot = matmul %t %ones
               output %sum
               output %dot)") == "16777218.0\n16777218.0\n");
}

TEST_CASE("matmul equals its definition across tile edges") {
  CHECK(run(R"(%a = iota i64 [35 5] from=-70
               %b = iota i64 [5 261] step=3
               %fast = matmul %a %b
               %rows = iota i64 [261]
               %columns = iota i64 [35]
               %left = table left %a %rows
               %right = table right %columns %b
               %terms = map mul %left %right
               %slow = reduce add axis=2 %terms
               %differs = map ne %fast %slow
               %count = cast i64 %differs
               %total = reduce add %count
               output %total)") == "0\n");
}

TEST_CASE("a constant that gives only its shape is never made") {
  CHECK(run(R"(%huge = const i64 [1000000000000000] 0
               %none = const f64 [0]
               %t = table left %none %huge
               %r = region once %none %huge {
                 %a = input f64 [0]
                 %b = input i64 [1000000000000000]
                 %u = table right %b %a
                 output %u
               }
               output %t
               output %r)") == "\n\n");
}

TEST_CASE("checks fire as if every value were computed whole, and only then") {
  const std::string values = R"(%zero = const i64 [] 0
                                %none = const i64 [0]
                                %far = iota i64 [3] from=0 step=5
                                %flat = const f64 [2 0]
                                %no = const bool [] 0
                                %r = )";
  const std::string failingBody = " {\n%x = input i64 []\n%q = map mod %x %x\noutput %q\n}";
  const auto outcome = [&](const std::string& operation) {
    return run(values + operation + "\noutput %zero");
  };
  CHECK(outcome("table idiv %far %far") == "failed: %r: table idiv: division by zero");
  CHECK(outcome("lookup %far %far") == "failed: %r: lookup: index 0 is outside 1..3");
  CHECK(outcome("lookup %far %flat") == "failed: %r: lookup: index 0 is outside 1..2");
  CHECK(outcome("region repeat:1 %zero" + failingBody) == "failed: %q: map mod: division by zero");
  CHECK(outcome("map idiv %none %zero") == "0\n");
  CHECK(outcome("region repeat:0 %zero" + failingBody) == "0\n");
  CHECK(outcome("region each %none" + failingBody) == "0\n");
  CHECK(outcome("predicated %no region once %zero" + failingBody) == "0\n");
}

TEST_CASE("inputs must have their declared types") {
  const Program p = program("%x = input f64 [2]\noutput %x");
  CHECK(run(p, {array("f32 [2] 1")}) == "failed: %x is f64 [2], but was given f32 [2]");
  CHECK(run(p) == "failed: the number of inputs must be 1, not 0");
}

}  // namespace xir::test
