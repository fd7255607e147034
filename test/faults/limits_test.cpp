// Devices at the edges of what OpenCL allows, and callers' objects that a session cannot use.
#include "mill.h"

namespace xirrt::test {
namespace {

template <class T>
shim::Plan reporting(cl_uint question, const T& answer) {
  shim::Plan plan;
  plan.answer(question, answer);
  return plan;
}

/// Nothing may have been allocated by then.
std::string refusalOf(const Maker& maker, const shim::Plan& plan) {
  const Following following(plan);
  try {
    maker.open();
  } catch (const Error& fault) {
    CHECK_FALSE(shim::record().byFunction.contains("clCreateBuffer"));
    return fault.what();
  }
  return "";
}

/// PoCL reads this as it starts. With two devices, a caller's context has several.
const int kTwoDevices = ::setenv("POCL_DEVICES", "pthread pthread", /*overwrite=*/0);

}  // namespace

TEST_CASE("a device that lacks what the program needs says so before it allocates") {
  Maker maker = adder(100);
  const auto refusal = [&](cl_uint question, const auto& answer) {
    return refusalOf(maker, reporting(question, answer));
  };
  CHECK_THAT(refusal(CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong{1607}),
             Contains("needs 1608 bytes (1.6 kB), but the device has 1607 bytes"));
  CHECK_THAT(refusal(CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong{799}), Contains("one buffer needs 800 bytes"));
  CHECK(refusal(CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong{CL_ULONG_MAX}).empty());
  CHECK_THAT(refusal(CL_DEVICE_MAX_PARAMETER_SIZE, size_t{23}),
             Contains("kernel add has 24 bytes of arguments, but the device allows 23"));
  CHECK_THAT(refusal(CL_DEVICE_VERSION, "OpenCL 1.1 any"), Contains("older than OpenCL 1.2"));
  CHECK_THAT(refusal(CL_KERNEL_LOCAL_MEM_SIZE, cl_ulong{1} << 40),
             Contains("kernel add needs 1099511627776 bytes"));
  CHECK_THAT(refusal(CL_DEVICE_ENDIAN_LITTLE, cl_bool{CL_FALSE}), Contains("big-endian"));
  CHECK_THAT(refusal(CL_DEVICE_SINGLE_FP_CONFIG, cl_device_fp_config{CL_FP_ROUND_TO_ZERO}),
             Contains("lacks IEEE rounding"));
  CHECK_THAT(
      refusalOf(maker, {.failedCall = 1, .function = "clBuildProgram", .code = CL_COMPILER_NOT_AVAILABLE}),
      Contains("the driver has no compiler"));

  shim::Plan embedded = reporting(CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
  embedded.failedCall = 1, embedded.function = "clBuildProgram", embedded.code = CL_BUILD_PROGRAM_FAILURE;
  CHECK_THAT(refusalOf(maker, embedded), Contains("the device has no 64-bit integers"));

  embedded.answers.clear();
  CHECK_THAT(refusalOf(maker, embedded), Contains("the disk with its cache is full"));

  Launch& launch = maker.target().steps[0].launch.value();
  SECTION("f64") {
    maker.target().needsFp64 = true;
    CHECK_THAT(refusal(CL_DEVICE_EXTENSIONS, "cl_khr_icd"), Contains("--float f32"));
  }
  SECTION("32-bit addresses") {
    launch.groups = int64_t{1} << 32;
    CHECK_THAT(refusal(CL_DEVICE_ADDRESS_BITS, cl_uint{32}), Contains("counts them in 32 bits"));
  }
  SECTION("the count of arguments") {
    launch.arguments.resize(256, buffer(0));
    CHECK_THAT(refusal(CL_DEVICE_MAX_PARAMETER_SIZE, size_t{4096}),
               Contains("has 256 arguments, but the device allows 255"));
    shim::Plan narrow = reporting(CL_DEVICE_MAX_PARAMETER_SIZE, size_t{1024});
    narrow.answer(CL_DEVICE_ADDRESS_BITS, cl_uint{32});
    CHECK_THAT(refusalOf(maker, narrow), Contains("has 256 arguments, but the device allows 128"));
  }
  SECTION("the last side of a work-group") {
    launch.groups = 1;
    launch.grid = launch.group = {1, 1, maker.target().kernels[0].workGroup = 128};
    CHECK_THAT(refusal(CL_DEVICE_MAX_WORK_ITEM_SIZES, std::array<size_t, 3>{256, 256, 64}),
               Contains("has work-groups of [1 1 128], but the device allows [256 256 64] at most"));
    CHECK(refusal(CL_DEVICE_MAX_WORK_ITEM_SIZES, std::array<size_t, 3>{64, 64, 128}).empty());
  }
  SECTION("the host's memory, which a CPU device overstates") {
    maker.scratch(int64_t{1} << 47);
    shim::Plan plan = reporting(CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong{CL_ULONG_MAX});
    plan.answer(CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong{CL_ULONG_MAX});
    plan.answer(CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool{CL_TRUE});
    CHECK_THAT(refusalOf(maker, plan), Contains("the host's memory, whose free part is"));
  }
}

TEST_CASE("SPIR-V is for devices of OpenCL 2.1 with 64-bit addresses") {
  shim::Plan plan = reporting(CL_DEVICE_IL_VERSION, "SPIR-V_1.2");
  const auto takesSpirv = [&] {
    const Following following(plan);
    return findDevice("opencl:0").details.find("SPIR-V") != std::string::npos;
  };
  plan.answer(CL_DEVICE_VERSION, "OpenCL 3.0 any");
  CHECK(takesSpirv());
  SECTION("version") { plan.answer(CL_DEVICE_VERSION, "OpenCL 1.2 any"); }
  SECTION("addresses") { plan.answer(CL_DEVICE_ADDRESS_BITS, cl_uint{32}); }
  CHECK_FALSE(takesSpirv());
}

TEST_CASE("a device whose driver fails hides no other") {
  const size_t count = openClDevices().size();
  const Following following({.failedCall = 1, .function = "clGetDeviceInfo"});
  const std::vector<Device> devices = openClDevices();
  REQUIRE(devices.size() == count);
  CHECK(std::ranges::count(devices, "unusable", &Device::name) == 1);
  CHECK_THROWS_WITH(Session(mill(), devices.back()), Contains("unusable: clGetDeviceInfo failed"));
}

TEST_CASE("kernels are cached for one device among the several of a caller's context") {
  const ScratchFolder folder;
  const Caller caller;
  for (const int cached : {0, 1}) {
    Session session(adder().finish(), deviceOfQueue(caller.queue), {.cacheFolder = folder / "cache"});
    CHECK(call(session, {{1, 2, 3}, {1}}) == Longs{2, 3, 4});
    CHECK(session.report().cachedModules == cached);
  }
}

TEST_CASE("a caller's queue or buffer that would give wrong results is refused") {
  Caller caller;
  {
    const Following following(
        reporting(CL_QUEUE_PROPERTIES, cl_command_queue_properties{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}));
    CHECK_THROWS_WITH(deviceOfQueue(caller.queue), Contains("in order"));
  }
  Maker maker = adder();
  maker.target().alignment = 16;
  Session session(maker.finish(), deviceOfQueue(caller.queue), {.cacheFolder = ""});
  const Array items = longs({0, 1, 2, 3});
  CHECK_THROWS_WITH(session.bindBuffer(0, caller.buffer(CL_MEM_USE_HOST_PTR, items.bytes().subspan(8))),
                    Contains("not aligned to 16 bytes"));
  CHECK_THROWS_WITH(
      session.bindBuffer(0, caller.buffer(CL_MEM_WRITE_ONLY | CL_MEM_COPY_HOST_PTR, items.bytes())),
      Contains("CL_MEM_WRITE_ONLY"));
  const Following following(reporting(CL_MEM_TYPE, cl_mem_object_type{CL_MEM_OBJECT_IMAGE1D}));
  CHECK_THROWS_WITH(session.bindBuffer(0, caller.buffers[0]), Contains("no buffer"));
}

TEST_CASE("a caller's buffer must be aligned for its items, whatever the target asks") {
  Caller caller;
  Session session(adder().finish(), deviceOfQueue(caller.queue), {.cacheFolder = ""});
  const Array items = longs({0, 1, 2, 3});
  CHECK_THROWS_WITH(session.bindBuffer(0, caller.buffer(CL_MEM_USE_HOST_PTR, items.bytes().subspan(4))),
                    Contains("not aligned to 8 bytes"));
}

}  // namespace xirrt::test
