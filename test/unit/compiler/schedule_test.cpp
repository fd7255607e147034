#include "xir/schedule/schedule.h"

#include <catch2/catch.hpp>

namespace xir::test {

TEST_CASE("an empty schedule narrows nothing and chooses nothing") {
  const Schedule schedule = parseSchedule("", "empty.toml");
  CHECK(!schedule.floatsToF32);
  CHECK(!schedule.integersToI32);
  CHECK(schedule.choiceFor("x").workGroup == 0);
  for (const char* name : {"gpu", "cpu", "nvidia-sm80", "nvidia-sm90"}) CHECK(schedule.deviceNamed(name));
  CHECK(!schedule.deviceNamed("tpu"));
}

TEST_CASE("a heading changes only the keys and the target that it names") {
  const Schedule plain, changed = parseSchedule("[target.gpu]\nunits = 3\ngigabytes_per_second = 2.5", "s");
  CHECK(changed.deviceNamed("gpu")->units == 3);
  CHECK(changed.deviceNamed("gpu")->gigabytesPerSecond == 2.5);
  CHECK(changed.deviceNamed("gpu")->localBytes == plain.deviceNamed("gpu")->localBytes);
  CHECK(changed.deviceNamed("cpu")->units == plain.deviceNamed("cpu")->units);
}

TEST_CASE("a value's own choices replace the wildcard's, and the top-level work-group fills in") {
  const Schedule schedule = parseSchedule(
      "work_group = 64\n[kernel.'*']\nteam = 4\n[kernel.y]\nsplit = 3\n[kernel.z]\nwork_group = 8", "s");
  CHECK(schedule.choiceFor("x").team == 4);
  CHECK(schedule.choiceFor("y").team == 0);
  CHECK(schedule.choiceFor("y").split == 3);
  CHECK(schedule.choiceFor("y").workGroup == 64);
  CHECK(schedule.choiceFor("z").workGroup == 8);
}

TEST_CASE("a key from the command line is checked as one from a file is") {
  Schedule schedule = loadSchedule("no-fp64");
  CHECK(schedule.floatsToF32);
  schedule.set("float", "f64");
  schedule.set("tile", "16");
  CHECK(!schedule.floatsToF32);
  CHECK(schedule.tile == 16);
  for (const char* wrong : {"", "12", "-4", "16x", "4.0", "99999999999999999999"}) {
    INFO(wrong);
    CHECK_THROWS_WITH(schedule.set("tile", wrong), "must be a power of two from 0 to 65536");
  }
}

TEST_CASE("a schedule is written as the keys that differ from their defaults") {
  const std::string text =
      "float = \"f32\"\ntile = 8\n"
      "\n[target.gpu]\nlanes = 64\nlaunch_microseconds = 0.25\nmatrix = \"emulated\"\n"
      "\n[target.nvidia-sm90]\nmatrix = \"warp\"\n";
  const Schedule schedule =
      parseSchedule("device = 'a note'\n" + text + "[kernel.y]\nsplit = 3\nteam = 0", "s");
  CHECK(preambleOf(schedule) == text);
  CHECK(linesOf(schedule.choiceFor("y")) == std::vector<std::string>{"split = 3"});
  CHECK(preambleOf(Schedule()).empty());
}

TEST_CASE("no target may be given a matrix unit that its code cannot spell") {
  const auto withUnit = [](const std::string& target, const std::string& unit) {
    return parseSchedule("[target." + target + "]\nmatrix = '" + unit + "'", "s").deviceNamed(target)->matrix;
  };
  CHECK(withUnit("gpu", "emulated") == MatrixUnit::Emulated);
  CHECK(withUnit("nvidia-sm90", "warp") == MatrixUnit::Warp);
  CHECK_THROWS_WITH(withUnit("cpu", "emulated"), Catch::Contains("must be \"none\"\n"));
  CHECK_THROWS_WITH(withUnit("gpu", "warp"), Catch::Contains("must be \"none\" or \"emulated\"\n"));
  CHECK_THROWS_WITH(withUnit("nvidia-sm80", "warp-group"), Catch::Contains("or \"warp\"\n"));
}

}  // namespace xir::test
