#include "opencl/target_choice.h"
#include "support.h"

namespace xirrt::test {
namespace {

using opencl::Hardware;
using Names = std::vector<std::string>;

Names ranked(const Hardware& hardware, const Names& held, const std::string& forced = "",
             bool usesMatrixUnit = false) {
  Manifest manifest;
  for (const std::string& name : held)
    manifest.targets.push_back(
        {.name = name, .usesMatrixUnit = usesMatrixUnit && name.starts_with("nvidia")});
  Names names;
  for (const Target* target : opencl::rankTargets(manifest, hardware, forced)) names.push_back(target->name);
  return names;
}

/// Adds a copy of the target, and names the two so that the test device prefers the original.
void addSecondChoice(Maker& maker) {
  const bool gpu = opencl::findHardware().at(0).gpu;
  maker.bundle.manifest.targets.push_back(maker.target());
  maker.bundle.manifest.targets[gpu ? 0 : 1].name = "gpu";
}

}  // namespace

TEST_CASE("targets are ranked by the device") {
  const Names all = {"cpu", "gpu", "nvidia-sm80", "nvidia-sm90", "webgpu"};
  CHECK(ranked({.gpu = true, .computeCapability = 90}, all) ==
        Names{"nvidia-sm90", "nvidia-sm80", "gpu", "cpu"});
  CHECK(ranked({.gpu = true, .computeCapability = 100}, all) == Names{"nvidia-sm80", "gpu", "cpu"});
  CHECK(ranked({.gpu = true, .computeCapability = 75}, all) == Names{"gpu", "cpu"});
  CHECK(ranked({.cpu = true}, all) == Names{"cpu", "gpu"});
  CHECK(ranked({.cpu = true}, all, "gpu") == Names{"gpu"});
  CHECK_THROWS_WITH(ranked({.cpu = true}, {"nvidia-sm80"}),
                    Contains("it holds nvidia-sm80; compile with --target cpu"));
  CHECK_THROWS_WITH(ranked({.cpu = true}, {"cpu"}, "gpu"),
                    "the bundle has no OpenCL target 'gpu'; it holds cpu");
}

TEST_CASE("a weak matrix unit gives way to plain multiply-adds") {
  const Names all = {"cpu", "gpu", "nvidia-sm80"};
  const Hardware weak{.gpu = true, .computeCapability = GENERATE(86, 87, 89, 120, 121)};
  const Hardware strong{.gpu = true, .computeCapability = GENERATE(80, 100)};
  CHECK(ranked(weak, all, "", true) == Names{"gpu", "nvidia-sm80", "cpu"});
  CHECK(ranked(weak, all, "", false) == Names{"nvidia-sm80", "gpu", "cpu"});
  CHECK(ranked(weak, all, "nvidia-sm80", true) == Names{"nvidia-sm80"});
  CHECK(ranked(weak, {"cpu", "nvidia-sm80"}, "", true) == Names{"nvidia-sm80", "cpu"});
  CHECK(ranked(strong, all, "", true) == Names{"nvidia-sm80", "gpu", "cpu"});
}

TEST_CASE("a target must fit the device") {
  Maker maker = adder(100);
  Hardware hardware{
      .computeCapability = 90, .memoryBytes = 1608, .bufferBytes = 800, .localBytes = 48, .workGroup = 64};
  const auto fit = [&] { opencl::checkFit(maker.bundle.manifest, maker.target(), hardware); };
  REQUIRE_NOTHROW(fit());
  SECTION("the arithmetic that a fixed order needs") {
    maker.bundle.manifest.order = Order::Blocked;
    hardware.roundsDivideAndSqrt = hardware.fusesMultiplyAdd = true;
    CHECK_THROWS_WITH(fit(), Contains("'blocked' fixes every bit, but in f32 the device flushes subnormals"));
    hardware.keepsSubnormals = true;
    CHECK_NOTHROW(fit());
    hardware.roundsDivideAndSqrt = hardware.fusesMultiplyAdd = false;
    CHECK_THROWS_WITH(fit(), Contains("division and roots correctly, and has no fused multiply-add"));
  }
  SECTION("f64") {
    maker.target().needsFp64 = true;
    CHECK_THROWS_WITH(fit(), Contains("--float f32"));
  }
  SECTION("memory") {
    hardware.bufferBytes = 799;
    CHECK_THROWS_WITH(fit(), "one buffer needs 800 bytes (800 B), but the device allows 799 bytes (799 B)");
    hardware.memoryBytes = 1000;
    CHECK_THROWS_WITH(fit(), "the program needs 1608 bytes (1.6 kB), but the device has 1000 bytes (1.0 kB)");
  }
  SECTION("work-group") {
    maker.target().kernels[0].workGroup = 1024;
    CHECK_THROWS_WITH(fit(), Contains("kernel add needs work-groups of 1024, but the device allows 64"));
  }
  SECTION("local memory, which NVIDIA understates") {
    maker.target().kernels[0].localBytes = 128;
    CHECK_THROWS_WITH(fit(), Contains("local memory"));
    maker.target().name = "nvidia-sm90";
    CHECK_NOTHROW(fit());
  }
}

TEST_CASE("code that does not load gives way to the next, unless it is forced") {
  Maker maker = adder();
  maker.bundle.files["cpu.ptx"] = std::string(100, 'x');
  maker.target().modules[0].binary = "cpu.ptx";
  Session session = maker.open();
  CHECK(call(session, {{1, 2, 3}, {1}}) == Longs{2, 3, 4});
  CHECK(session.report().codes == std::vector{Code::Source});
  CHECK_THAT(session.report().refusals.at(0), Contains("target cpu: cpu.ptx: "));
  CHECK_THROWS_WITH(maker.open({.code = Code::Binary, .cacheFolder = ""}), Contains("cannot run on"));
  CHECK_THROWS_WITH(maker.open({.code = Code::Spirv, .cacheFolder = ""}), Contains("it has no spirv code"));
}

TEST_CASE("a target that does not load gives way to the next, unless it is forced") {
  Maker maker = adder();
  addSecondChoice(maker);
  std::string cause;
  SECTION("source") {
    maker.bundle.files["bad.cl"] = "kernel void add() { undeclared; }";
    maker.target().modules[0].source = "bad.cl";
    cause = "undeclared";
  }
  SECTION("name") {
    maker.target().kernels[0].name = "absent";
    cause = "clCreateKernel failed for kernel absent";
  }
  SECTION("work-group") {
    maker.target().kernels[0].workGroup = 1 << 20;
    cause = "needs work-groups of 1048576";
  }
  SECTION("memory") {
    maker.scratch(1LL << 50);
    cause = "the program needs 9007199254741048 bytes";
  }
  Session session = maker.open();
  CHECK(call(session, {{1, 2, 3}, {1}}) == Longs{2, 3, 4});
  CHECK(session.report().target == maker.bundle.manifest.targets[1].name);
  CHECK_THAT(session.report().refusals.at(0), Contains(cause));
  CHECK_THROWS_WITH(maker.open({.target = maker.target().name, .cacheFolder = ""}), Contains(cause));
}

TEST_CASE("a driver's error names the call and the kernel") {
  Maker maker = adder();
  maker.target().steps[0].launch.value().arguments.pop_back();
  Session session = maker.open();
  CHECK_THROWS_WITH(call(session, {{1, 2, 3}, {1}}),
                    Contains("clEnqueueNDRangeKernel failed for kernel add") && Contains("arguments"));
}

}  // namespace xirrt::test
