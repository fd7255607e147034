// The fixed orders in the interpreter, against sums that are written straight from their definitions.
#include <fmt/core.h>

#include <array>
#include <catch2/catch.hpp>
#include <random>

#include "support.h"
#include "xir/interp/check.h"
#include "xir/math/function.h"
#include "xir/simplify/simplify.h"

namespace xir::test {
namespace {

using Terms = std::span<const float>;

float fourLanes(Terms terms) {
  std::array<float, 4> s{};
  for (size_t p = 0; p < terms.size(); ++p) s[p % 4] += terms[p];
  const size_t r = terms.size();
  return (s[r % 4] + s[(r + 1) % 4]) + (s[(r + 2) % 4] + s[(r + 3) % 4]);
}

float sumOf(Terms terms, Order order) {
  if (order == Order::FourLane || (order == Order::Blocked && terms.size() <= 1024)) return fourLanes(terms);
  if (order == Order::Reference)
    return terms.size() == 1 ? terms[0] : terms[0] + sumOf(terms.subspan(1), order);
  const size_t last = (terms.size() - 1) / 1024 * 1024;
  return sumOf(terms.first(last), order) + fourLanes(terms.subspan(last));
}

Array noise(const Shape& shape) {
  static std::mt19937 random(1);
  const Array result(Type{Scalar::F32, shape});
  for (float& item : result.items<float>()) item = std::normal_distribution<float>()(random);
  return result;
}

std::string resultOf(const std::string& constant, const std::string& operation, Order order) {
  const Program p = program("%a = const " + constant + "\n%r = " + operation + "\noutput %r");
  std::string result = formatArray(interpret(p, {}, order)[0]);
  CHECK(formatArray(fold(p, order).values.back().items) == result);
  return result;
}

}  // namespace

TEST_CASE("sums and matrix products follow each order") {
  const Order order = GENERATE(Order::Reference, Order::FourLane, Order::Blocked);
  const int64_t n = GENERATE(1, 2, 3, 4, 7, 1024, 1025, 3078), rows = 9, columns = 130;
  const Array a = noise({rows, n}), b = noise({n, columns});
  const std::vector<Array> got =
      interpret(program("%a = input " + a.type().str() + "\n%b = input " + b.type().str() +
                        "\n%p = matmul %a %b\n%r = reduce add axis=2 %a\n%c = reduce add axis=1 %b\noutput "
                        "%p\noutput %r\noutput %c"),
                std::vector{a, b}, order);
  const int64_t i = rows - 1;
  const Terms row = a.items<float>().subspan(i * n, n);
  CHECK(got[1].items<float>()[i] == sumOf(row, order));
  for (const int64_t j : {0, 127, 129}) {
    std::vector<float> column, products;
    for (int64_t k = 0; k < n; ++k)
      products.push_back(row[k] * column.emplace_back(b.items<float>()[k * columns + j]));
    CHECK(got[0].items<float>()[i * columns + j] == sumOf(products, order));
    CHECK(got[2].items<float>()[j] == sumOf(column, order));
  }
}

TEST_CASE("with no axis, only the reference order goes axis by axis") {
  CHECK(resultOf("f32 [2 2] 1e20 1 -1e20 1", "reduce add %a", Order::Reference) == "2.0\n");
  CHECK(resultOf("f32 [2 2] 1e20 1 -1e20 1", "reduce add %a", Order::FourLane) == "0.0\n");
  CHECK(resultOf("f32 [2 2] 1e20 1 -1e20 1", "reduce add %a", Order::Blocked) == "0.0\n");
}

TEST_CASE("products follow the order") {
  CHECK(resultOf("f64 [4] 1e300 1e300 1e-300 0", "reduce mul %a", Order::Reference) == "0.0\n");
  CHECK(resultOf("f64 [4] 1e300 1e300 1e-300 0", "reduce mul %a", Order::FourLane) == "nan\n");
  CHECK(resultOf("f64 [2] 3 -2", "reduce mul %a", Order::Blocked) == "-6.0\n");
}

TEST_CASE("zeros keep the signs that the order gives them") {
  CHECK(resultOf("f32 [5] -0.0", "reduce add %a", Order::Reference) == "-0.0\n");
  CHECK(resultOf("f32 [5] -0.0", "reduce add %a", Order::FourLane) == "0.0\n");
  CHECK(resultOf("f32 [3] 0 -0.0 nan", "reduce min %a", Order::Blocked) == "-0.0\n");
  CHECK(resultOf("f32 [3] -0.0 0 nan", "reduce max %a", Order::Blocked) == "0.0\n");
}

TEST_CASE("a fixed order takes its functions from lib/math") {
  // The nearest f32 to this exponential is one step away.
  const float x = 0x1.f30e76p+4F, portable = math::compute(math::Function::Exp, x);
  REQUIRE(portable != std::exp(x));
  CHECK(resultOf(fmt::format("f32 [] {}", x), "map exp %a", Order::Blocked) ==
        formatArray(array(fmt::format("f32 [] {}", portable))));
}

TEST_CASE("a check under a fixed order wants every bit, in the device's types") {
  const auto judge = [](const std::string& got, bool narrowed) {
    return check(program("%x = input f64 [3]\n%y = map mul %x %x\noutput %y"),
                 std::vector{array("f64 [3] 4097 0 nan")}, std::vector{array("f64 [3] " + got)},
                 {.floatsNarrowed = narrowed, .order = Order::Blocked});
  };
  CHECK_THAT(judge("16785409 0 -nan", false).text,
             Catch::Contains("passed") && Catch::Contains("3 of 3 items agree bit for bit"));
  CHECK_FALSE(judge("16785409.000000004 0 nan", false).passed);
  CHECK_THAT(judge("16785409 -0.0 nan", false).text,
             Catch::Contains("failed") && Catch::Contains("got -0.0, expected 0.0"));
  CHECK(judge("16785408 0 nan", true).passed);
  CHECK_FALSE(judge("16785409 0 nan", true).passed);
}

}  // namespace xir::test
