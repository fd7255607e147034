// An input is a schedule. What the tuner would write of it must read back.
#include "xir/schedule/schedule.h"

#include "fuzz.h"

void fuzz::attempt(std::string_view input) {
  const std::string preamble = xir::preambleOf(xir::parseSchedule(input, "input.toml"));
  promise(surely([&] { return xir::preambleOf(xir::parseSchedule(preamble, "written.toml")); }) == preamble,
          "a written schedule reads back");
}
