#include "xir/interp/check.h"

#include <catch2/catch.hpp>

#include "support.h"

namespace xir::test {
namespace {

/// Checks what a device might have given for a program of one input and one output.
CheckReport judge(const std::string& text, const std::string& input, const std::string& got,
                  const CheckOptions& options = {}) {
  return check(program(text), std::vector{array(input)}, std::vector{array(got)}, options);
}

/// `%y` is inexact, and as near to `%x` as rounding allows.
std::string rounded(const std::string& shape, const std::string& rest) {
  return "%x = input f32 " + shape + "\n%e = map exp %x\n%y = map log %e\n" + rest;
}

}  // namespace

using Catch::Contains;

TEST_CASE("the tolerance follows the precision of the work") {
  const std::string f64 = "%x = input f64 [2]\n%y = map neg %x\noutput %y";
  CHECK(judge(f64, "f64 [2] 1 2", "f64 [2] -1 -2.000000000001").passed);
  CHECK_FALSE(judge(f64, "f64 [2] 1 2", "f64 [2] -1 -2.000001").passed);
  CHECK(judge(f64, "f64 [2] 1 2", "f64 [2] -1 -2.000001", {.floatsNarrowed = true}).passed);
  CHECK(judge(f64, "f64 [2] 1 2", "f64 [2] -1 -2.1", {.tolerance = 0.1}).passed);
  CHECK(judge(rounded("[]", "%z = cast f64 %y\noutput %z"), "f32 [] 2", "f64 [] 2.000001").passed);
}

TEST_CASE("a small item is judged against its output's RMS") {
  const std::string same = "%x = input f32 [4]\noutput %x";
  CHECK(judge(same, "f32 [4] 0 1000 nan inf", "f32 [4] 0.005 1000 nan inf").passed);
  CHECK_FALSE(judge(same, "f32 [4] 0 1000 nan inf", "f32 [4] 0.01 1000 nan inf").passed);
  CHECK_FALSE(judge(same, "f32 [4] 0 1000 nan inf", "f32 [4] 0 1000 1 inf").passed);
  CHECK_FALSE(judge(same, "f32 [4] 0 1000 nan inf", "f32 [4] 0 1000 nan -inf").passed);
}

TEST_CASE("integers are compared exactly, at the width that the device uses") {
  const std::string twice = "%x = input i64 [2 2]\n%y = map add %x %x\noutput %y";
  CHECK(judge(twice, "i64 [2 2] 4000000000000000000 1 2 3", "i64 [2 2] 8000000000000000001 2 7 6").text ==
        "check failed\n  output 1 (%y): 2 of 4 items agree exactly, 2 differ; the worst is item [2 1]: got "
        "7, expected 4\n");
  CHECK(judge(twice, "i64 [2 2] 2147483647", "i64 [2 2] -2", {.integersNarrowed = true}).passed);
}

TEST_CASE("an argmax may flip only where two items nearly tie") {
  const std::string argmax = rounded("[2 3]", R"(%best = reduce max axis=2 %y
                                                 %places = iota i64 [3]
                                                 %spread = table left %best %places
                                                 %hit = map eq %y %spread
                                                 %all = table right %best %places
                                                 %beyond = const i64 [] 4
                                                 %chosen = select %hit %all %beyond
                                                 %first = reduce min axis=2 %chosen
                                                 output %first)");
  const std::string rows = "f32 [2 3] 1 2 2.0000002  1 3 2";
  const CheckReport flipped = judge(argmax, rows, "i64 [2] 2 2");
  CHECK(flipped.passed);
  CHECK_THAT(flipped.text, Contains("1 of 2 items agree exactly, 1 set apart for a near tie"));
  CHECK_FALSE(judge(argmax, rows, "i64 [2] 3 3").passed);
  CHECK_FALSE(judge(argmax, rows, "i64 [2] 3 4").passed);
}

TEST_CASE("a comparison of inputs is exact, unless narrowing rounds them") {
  const std::string greater = "%x = input f64 [2]\n%r = rotate 1 %x\n%y = map gt %x %r\noutput %y";
  CHECK_FALSE(judge(greater, "f64 [2] 1 1.000000001", "bool [2] 0 0").passed);
  CHECK(judge(greater, "f64 [2] 1 1.000000001", "bool [2] 0 0", {.floatsNarrowed = true}).passed);
}

TEST_CASE("a flipped floor explains one step and no more") {
  const std::string total = rounded("[3]", "%f = cast i64 %y\n%t = reduce add %f\noutput %t");
  CHECK(judge(total, "f32 [3] 1.5 2.0000002 3.5", "i64 [] 5").passed);
  CHECK_FALSE(judge(total, "f32 [3] 1.5 2.0000002 3.5", "i64 [] 4").passed);
  CHECK_FALSE(judge(total, "f32 [3] 1.5 2.5 3.5", "i64 [] 5").passed);
}

TEST_CASE("topk may flip only at its threshold") {
  const std::string top = rounded("[4]", "%t = topk 2 %y\noutput %t");
  CHECK(judge(top, "f32 [4] 3 2 2.0000002 1", "bool [4] 1 1 0 0").passed);
  CHECK_FALSE(judge(top, "f32 [4] 3 2 2.0000002 1", "bool [4] 0 1 1 0").passed);
  CHECK_FALSE(judge(top, "f32 [4] 3 2 1 1.0000001", "bool [4] 1 1 1 0").passed);
}

TEST_CASE("a near tie is followed through lookups and regions") {
  const std::string picked = rounded("[2]", R"(%r = region each %y {
                                                 %item = input f32 []
                                                 %place = cast i64 %item
                                                 %table = const f64 [3] 10 200 3000
                                                 %got = lookup %place %table
                                                 output %got
                                               }
                                               output %r)");
  CHECK(judge(picked, "f32 [2] 2.0000002 3.5", "f64 [2] 10 3000").passed);
  CHECK_FALSE(judge(picked, "f32 [2] 2.0000002 3.5", "f64 [2] 200 200").passed);
}

TEST_CASE("a device must not miss a failure, unless it is a near tie") {
  const std::string guarded = rounded("[]", R"(%two = const f32 [] 2
                                               %over = map gt %y %two
                                               %g = guard %over "too large"
                                               output %x)");
  CHECK_THAT(judge(guarded, "f32 [] 3", "f32 [] 3").text, Contains("check failed") && Contains("too large"));
  CHECK(judge(guarded, "f32 [] 2.0000002", "f32 [] 2.0000002").passed);
  CHECK_FALSE(predict(program(guarded), std::vector{array("f32 [] 2.0000002")}, {}).has_value());
}

}  // namespace xir::test
