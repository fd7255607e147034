#include "peak.h"

#include <catch2/catch.hpp>

#include "support.h"

namespace xir::test {
namespace {

/// In arrays of the size of %x, less any small change.
int64_t arraysAtPeak(const std::string& text, const interp::Plain& plain = {}) {
  return peakBytes(program("%x = input f32 [250000]\n%c = input bool []\n%n = input i64 []\n" + text),
                   plain) /
         1'000'000;
}

/// Holds three arrays besides its state.
std::string region(const std::string& head, const std::string& moreInputs = "") {
  return "%r = " + head + " {\n%s = input f32 [250000]\n" + moreInputs +
         "%a = map neg %s\n%b = map abs %s\n%t = map add %a %b\noutput %t\n}\noutput %r";
}

}  // namespace

TEST_CASE("the peak counts live values, and shared storage once") {
  CHECK(arraysAtPeak("output %x") == 0);
  CHECK(arraysAtPeak("%a = map neg %x\n%b = map neg %a\n%d = map neg %b\noutput %d") == 2);
  CHECK(arraysAtPeak("%a = map neg %x\n%b = map neg %a\n%d = map neg %b\noutput %d\noutput %a") == 3);
  CHECK(arraysAtPeak("%a = map neg %x\n%b = reshape [500 500] %a\n%d = cast f32 %b\noutput %d\noutput %a") ==
        1);
  CHECK(arraysAtPeak("%a = map neg %x\n%b = reshape [500 1000] %a\noutput %b") == 3);
  CHECK(arraysAtPeak("%unread = iota i64 [1000000000]\n%a = map neg %x\noutput %a") == 1);
  CHECK(arraysAtPeak("%a = map neg %x\noutput %a", {{.widenFloats = true}}) == 4);
}

TEST_CASE("the peak looks into the regions that are sure to run") {
  CHECK(arraysAtPeak(region("region once %x")) == 3);
  CHECK(arraysAtPeak(region("region repeat:1 %x")) == 3);
  CHECK(arraysAtPeak(region("region repeat:1000000000000 %x")) == 4);
  CHECK(arraysAtPeak(region("region repeat:0 %x")) == 0);
  CHECK(arraysAtPeak(region("region repeat-dynamic %x %n", "%n = input i64 []\n")) == 0);
  CHECK(arraysAtPeak(region("predicated %c region once %x")) == 0);
  const std::string each =
      "%r = region each %v {\n%i = input f32 []\n%m = reshape [500000] %i\n"
      "%t = reduce add %m\noutput %t\n}\noutput %r";
  CHECK(arraysAtPeak("%v = ravel %x\n" + each) == 3);
  CHECK(arraysAtPeak("%v = take 0 %x\n" + each) == 0);
}

TEST_CASE("a predicated value counts if it has storage of its own either way") {
  CHECK(arraysAtPeak("%a = predicated %c map neg %x\noutput %a") == 1);
  CHECK(arraysAtPeak("%a = predicated %c reshape [500 500] %x\noutput %a") == 0);
}

TEST_CASE("a peak beyond 64 bits does not wrap") {
  std::string text, outputs;
  for (const std::string name : {"%a", "%b", "%c", "%d"}) {
    text += name + " = iota i64 [576460752303423488]\n";
    outputs += "output " + name + '\n';
  }
  CHECK(interp::peakBytes(program(text + outputs)) == INT64_MAX);
}

}  // namespace xir::test
