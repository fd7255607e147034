// An `each` runs many items at once. That must give what its body gives for each item alone.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "../../../lib/interp/batch.h"
#include "support.h"

namespace xir::test {
namespace {

/// `%i` is the item, `%v` and `%m` depend on it, and `%k` does not. The `operations` end by defining `%r`.
std::string bodyWith(const std::string& operations) {
  return R"(%i = input i64 []
            %k = input i64 [2 3]
            %m = map mul %k %i
            %three = iota i64 [3]
            %v = map sub %i %three
            %two = const i64 [] 2
            %low = map mod %i %two
            %at = map sub %two %low
            %odd = cast bool %low
            )" +
         operations + R"(
            %whole = cast i64 %r
            %flat = ravel %whole
            %filled = reshape [37] %flat
            %weights = iota i64 [37] from=3 step=1000003
            %squares = map mul %weights %weights
            %terms = map mul %filled %squares
            %digest = reduce add %terms
            output %digest
            )";
}

std::string eachOf(const std::string& body, int items) {
  return run(fmt::format(
      "%i = iota i64 [{}]\n%k = iota i64 [2 3]\n%r = region each %i %k {{\n{}}}\noutput %r", items, body));
}

}  // namespace

TEST_CASE("a batch gives what its items give one by one") {
  const std::string operations = GENERATE(
      "%r = map sub %k %m", "%r = select %odd %k %i", "%r = reduce mul axis=2 %m", "%r = reduce max %m",
      "%r = matmul %k %v", "%r = matmul %m %v", "%t = transpose %k\n%r = matmul %m %t",
      "%r = take -2 axis=2 %m", "%r = drop 1 %m", "%r = reshape [4 2] %v", "%r = reshape [2] %m",
      "%r = table sub %v %k", "%r = table idiv %three %m", "%r = table left %v %m", "%r = table right %m %v",
      "%r = table left %k %m", "%r = transpose %m", "%r = rotate axis=2 1 2 %m", "%r = lookup %at %k",
      "%r = lookup axis=2 %at %k", "%p = concat %at %two\n%r = lookup axis=2 %p %k", "%r = lookup %two %m",
      "%r = concat %i %three", "%r = concat axis=2 %k %m", "%r = topk 2 %v",
      "%r = predicated %odd map neg %k", "%r = predicated %odd map idiv %m %low",
      "%even = map not %odd\n%r = predicated %even guard %odd \"odd\"",
      "%r = region repeat:3 %k %i {\n%s = input i64 [2 3]\n%j = input i64 []\n%n = map mul %s %j\noutput "
      "%n\n}",
      "%r = region once %v %k {\n%a = input i64 [3]\n%b = input i64 [2 3]\noutput %b\n}");
  CAPTURE(operations);
  const Program body = program(bodyWith(operations));
  REQUIRE(interp::batched(body, 2, true).has_value());
  constexpr int kItems = 515;
  std::string expected;
  for (int i = 1; i <= kItems; ++i) {
    expected += run(body, {array(fmt::format("i64 [] {}", i)), array("i64 [2 3] 1 2 3 4 5 6")});
    expected.back() = i < kItems ? ' ' : '\n';
  }
  CHECK(eachOf(bodyWith(operations), kItems) == expected);
}

TEST_CASE("a batched f32 product keeps the bits of its order") {
  const Program squares = program(R"(%x = const f32 [2] 4097
                                     %r = region each %x {
                                       %i = input f32 []
                                       %zero = const f32 [2] 0 1
                                       %v = map sub %i %zero
                                       %signs = const f32 [2] 1 -1
                                       %w = map mul %v %signs
                                       %dot = matmul %v %w
                                       output %dot
                                     }
                                     output %r)");
  CHECK(formatArray(interpret(squares, {})[0]) == "8193.0 8193.0\n");
  CHECK(formatArray(interpret(squares, {}, Order::Reference)[0]) == "8192.0 8192.0\n");
}

TEST_CASE("a batch that fails reports its lowest item, though another fails sooner") {
  CHECK(eachOf(bodyWith("%late = map gt %i %two\n%g = guard %late \"late\"\n%r = map idiv %i %low"), 9) ==
        "failed: %r: map idiv: division by zero");
}

}  // namespace xir::test
