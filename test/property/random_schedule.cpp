#include "random_schedule.h"

#include <fmt/core.h>

#include "random.h"

namespace xir::property {

std::string randomSchedule(uint64_t seed) {
  Random random(~seed);
  std::string text;
  const auto maybe = [&](int64_t chance, std::string_view key, std::initializer_list<double> values) {
    if (random.percent(chance)) text += fmt::format("{} = {}\n", key, random.among(values));
  };
  // Small and slow devices give small programs the layouts of large ones, and the slowest pack their factors.
  const auto describeSpeed = [&] {
    if (random.percent(55)) {
      text += "units = 1\nlanes_per_unit = 32\ngigabytes_per_second = 1\n";
      maybe(100, "gigaops_per_second", {5, 0.01});
    }
    maybe(25, "launch_microseconds", {0.00001, 1000});
  };
  if (random.percent(15)) text += "float = \"f32\"\n";
  if (random.percent(10)) text += "int = \"i32\"\n";
  maybe(15, "tile", {2, 4, 8});
  maybe(10, "work_group", {8, 32, 64, 1024});
  for (const std::string_view target : {"gpu", "cpu", "nvidia-sm80", "nvidia-sm90"}) {
    text += fmt::format("[target.{}]\n", target);
    describeSpeed();
    if (target == "gpu" && random.percent(25)) {
      text += "matrix = \"emulated\"\n";
      maybe(50, "local_bytes", {49152});
    } else {
      maybe(25, "local_bytes", {16384});
    }
    if (target != "cpu") maybe(15, "access_bytes", {0, 4, 8});
    maybe(25, "accumulators", {2, 24, 128});
    if (target == "cpu") maybe(30, "lanes", {4, 8});
    if (target == "cpu") maybe(30, "register_lanes", {2, 4, 16});
  }
  text += "[kernel.\"*\"]\n";
  maybe(30, "work_group", {4, 16, 64, 128});
  maybe(40, "team", {1, 2, 4, 8, 32, 128});
  maybe(25, "rows_per_lane", {1, 2, 3});
  maybe(30, "vector", {1, 2, 4});
  maybe(30, "chunk", {1, 2, 4, 8, 64});
  maybe(40, "split", {1, 3, 19});
  maybe(50, "steps", {2, 3, 5});
  maybe(20, "columns", {16, 32, 64, 128});
  maybe(15, "resident", {1, 2, 4});
  text += "[target.webgpu]\n";
  describeSpeed();
  maybe(30, "buffers", {4});
  return text;
}

}  // namespace xir::property
