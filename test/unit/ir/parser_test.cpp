#include <bit>
#include <catch2/catch.hpp>

#include "support.h"
#include "xir/ir/printer.h"
#include "xir/ir/verify.h"

namespace xir::test {

using Catch::Contains;

TEST_CASE("a file reads the same however an editor saved it") {
  const std::string clean =
      "%x = input f64 [2]\n%y = region once %x {\n  %a = input f64 [2]\n  output %a\n}\noutput %y\n";
  CHECK(print(program(clean)) == clean);
  CHECK(
      print(program(
          "\xef\xbb\xbf%x\t=\tinput f64 [2]\r\n\r\n# é\r\n%y = region once %x {\r\n\t%a = input f64 [2]#\r\n"
          "\toutput %a\r\n}\r\noutput %y")) == clean);
  CHECK_THROWS_WITH(program("\xff\xfe%"), Contains("t.xir:1: the file begins as UTF-16, but"));
  CHECK_THROWS_WITH(program(""), Contains("t.xir:1:1: error: the program has no output"));
}

TEST_CASE("a value in hexadecimal text has the position of that text") {
  const Program p =
      program("\n  %r = region once body x2561203d20696f746120693332205b5d0a6f7574707574202561\noutput %r");
  CHECK(p.values[0].position.line == 2);
  CHECK(p.values[0].position.column == 3);
  CHECK(p.values[0].body->values[0].position.line == 2);
}

TEST_CASE("a diagnostic is short and printable whatever the line holds") {
  std::string items;
  for (int i = 0; i < 1000; ++i) items += "12345 ";
  try {
    program("%x = const i64 [2001] " + items + "\x1b[\xff " + items);
    FAIL("the program was accepted");
  } catch (const Error& error) {
    const std::string text = error.what();
    CHECK_THAT(text, Contains("t.xir:1:6023: error: '\\x1b' is not an integer\n  ...12345 "));
    CHECK(text.size() < 300);
    CHECK(text.find_first_of("\x1b\xff") == std::string::npos);
  }
}

TEST_CASE("an f32 whose shortest digits round twice still reads back") {
  Program p = program("%x = const f32 [] 0\noutput %x");
  p.values[0].items.items<float>()[0] = 7.038531e-26F;
  CHECK(std::bit_cast<uint32_t>(program(print(p)).values[0].items.items<float>()[0]) ==
        std::bit_cast<uint32_t>(7.038531e-26F));
}

TEST_CASE("every truncation of a program is accepted or refused with a place") {
  const std::string text =
      "%b = input bool []\n%k = const f32 [2] 1.5 -2e3\n%g = guard %b \"a\\x41\\n\"\n%t = transpose [1] %k\n"
      "%q = predicated %b x726176656c20256b\n%r = region repeat:2 %k {\n%s = input f32 [2]\n"
      "%n = rotate axis=1 1 %s\noutput %n\n}\noutput %r";
  int accepted = 0;
  for (size_t size = 0; size <= text.size(); ++size) {
    try {
      verify(program(text.substr(0, size)));
      ++accepted;
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Catch::StartsWith("t.xir:"));
    }
  }
  CHECK(accepted == 1);
}

TEST_CASE("verify names what a pass has broken") {
  Program p = program("%x = input f64 [2]\n%y = take 1 %x\noutput %y");
  const auto fault = [&] {
    try {
      verify(p);
    } catch (const std::logic_error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  REQUIRE(fault().empty());
  SECTION("type") {
    p.values[1].type.shape = {2};
    CHECK_THAT(fault(), Contains("%y: the type is f64 [2], but should be f64 [1]"));
  }
  SECTION("order") {
    p.values[1].operands = {1};
    CHECK_THAT(fault(), Contains("%y: a use precedes its definition"));
  }
  SECTION("members") {
    p.values[1].numbers.clear();
    CHECK_THAT(fault(), Contains("%y: the members do not fit"));
  }
  SECTION("names") {
    p.values[1].name = "x";
    CHECK_THAT(fault(), Contains("%x is defined twice"));
  }
  SECTION("inputs") {
    p.inputs.clear();
    CHECK_THAT(fault(), Contains("inputs"));
  }
}

}  // namespace xir::test
