#include "xirrt/print.h"

#include <cmath>
#include <limits>

#include "support.h"
#include "xirrt/suggest.h"

namespace xirrt::test {

TEST_CASE("a float has its shortest digits, a point and no exponent") {
  CHECK(formatFloat(3) == "3.0");
  CHECK(formatFloat(1.5e-7) == "0.00000015");
  CHECK(formatFloat(-0.0) == "-0.0");
  CHECK(formatFloat(1e23) == "100000000000000000000000.0");
  CHECK(formatFloat(-0x1p63) == "-9223372036854776000.0");
  CHECK(formatFloat(0x1p53 + 2) == "9007199254740994.0");
  CHECK(formatFloat(-HUGE_VAL) == "-inf");
  CHECK(formatFloat(-std::nan("")) == "nan");
  CHECK(formatFloat(-5e-324) == "-0." + std::string(323, '0') + "5");
  CHECK(formatFloat(std::numeric_limits<double>::max()) ==
        "17976931348623157" + std::string(292, '0') + ".0");
  CHECK(formatArray(arrayOf({Scalar::F32, {}}, {0.1})) == "0.10000000149011612\n");
}

TEST_CASE("columns align over the whole array, and blank lines part its planes") {
  CHECK(formatArray(arrayOf({Scalar::Bool, {2}}, {1, 0})) == "1 0\n");
  CHECK(formatArray(arrayOf({Scalar::I32, {2, 1, 2}}, {1, -20, 300, 4})) == "  1 -20\n\n300   4\n");
  CHECK(formatArray(arrayOf({Scalar::I64, {2, 2, 2, 1}}, {1, 2, 3, 4, 5, 6, 7, 8})) ==
        "1\n2\n\n3\n4\n\n\n5\n6\n\n7\n8\n");
  CHECK(formatArray(Array(Type{Scalar::F64, {3, 0}})) == "\n");
}

TEST_CASE("a long text comes in pieces, and its last item widens the first") {
  const Array array(Type{Scalar::F64, {1000, 1}});
  std::ranges::fill(array.items<double>(), 1);
  array.items<double>().back() = -5e-324;
  const std::string widest = formatFloat(-5e-324);
  std::string expected, got;
  for (int row = 1; row < 1000; ++row) expected += std::string(widest.size() - 3, ' ') + "1.0\n";
  printArray(array, [&](std::string_view piece) {
    CHECK(piece.size() < expected.size() / 2);
    got += piece;
  });
  CHECK(got == expected + widest + "\n");
}

TEST_CASE("only a huge array is abridged") {
  CHECK(formatAbridged(longs({1, 2})) == "1 2\n");
  Longs items(20'000);
  items[10'000] = 7;
  CHECK(formatAbridged(longs(items).reshaped({2, 10'000})) ==
        "0 0 0 0 0 0\n7 0 0 0 0 0\n... the first [2 6] of i64 [2 10000]; a pipe or a file gets it all\n");
}

TEST_CASE("control characters are spelled out and other text is kept") {
  CHECK(printable("a\x1b[2J\r\xc2\x9b é£\t{}%s\n") == "a\\x1b[2J\\x0d\\xc2\\x9b é£\t{}%s\n");
  CHECK(printable("\xff\xc3(\xed\xa0\x80\xc0\x80\xc3") == R"(\xff\xc3(\xed\xa0\x80\xc0\x80\xc3)");
  CHECK(std::string(Error(std::string("a\0\x1b", 3)).what()) == R"(a\x00\x1b)");
}

TEST_CASE("a typo finds the nearest name") {
  const std::vector<std::string> names = {"weights", "bias", "x"};
  CHECK(nearestName("wieghts", names) == "weights");
  CHECK(nearestName("BIAS", names) == "bias");
  CHECK_FALSE(nearestName("y", names));
  CHECK_FALSE(nearestName("labels", names));
  CHECK(findKey("2", names, "input") == 1);
  CHECK(findKey("%x", names, "input") == 2);
  CHECK_THROWS_WITH(findKey("bais", names, "input"), "there is no input 'bais'; did you mean 'bias'?");
  CHECK_THROWS_WITH(findKey("0", names, "input"),
                    Contains("the program has 3, numbered from 1: weights, bias, x"));
  // C and Python count from 0.
  CHECK_THROWS_WITH(findKey("labels", names, "input"), Contains("the program has 3: weights, bias, x"));
}

}  // namespace xirrt::test
