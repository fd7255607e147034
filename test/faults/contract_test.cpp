// What OpenCL leaves undefined, or to the driver, and PoCL lets pass.
#include "mill.h"

namespace xirrt::test {
namespace {

/// Enough for a CPU device to read them where they lie.
constexpr int64_t kItems = 1 << 15;

/// z = x - 2 y.
Maker subtracter() {
  Maker maker(R"(kernel void sub(global const long* x, global const long* y, global long* z) {
    z[get_global_id(0)] = x[get_global_id(0)] - 2 * y[get_global_id(0)];
  })");
  const int x = maker.input("x", kItems), y = maker.input("y", kItems), z = maker.scratch(kItems + 16);
  maker.target().steps = {maker.launch("sub", kItems, {buffer(x), buffer(y), buffer(z)})};
  maker.output(z, kItems);
  return maker;
}

/// It does not keep the array alive, as what a C caller lends does not.
Array sliceOf(const Array& array, int64_t first) {
  return {{Scalar::I64, {kItems}}, {std::shared_ptr<void>(), &array.bytes()[8 * first]}};
}

Array counting(int64_t count) {
  Array items({Scalar::I64, {count}});
  std::iota(items.items<int64_t>().begin(), items.items<int64_t>().end(), 0);
  return items;
}

bool countsDownFrom(int64_t first, const Array& items) {
  return std::ranges::all_of(items.items<int64_t>(), [&](int64_t item) { return item == first--; });
}

}  // namespace

TEST_CASE("no two of a session's buffers lie over the same memory") {
  const Array items = counting(2 * kItems);
  const Following following({});
  Session session = subtracter().open();
  SECTION("inputs") {
    const int64_t shift = GENERATE(int64_t{0}, 1, kItems - 1, kItems);
    for (const int first : {0, 1}) {
      session.bind(first, sliceOf(items, first * shift));
      session.bind(1 - first, sliceOf(items, (1 - first) * shift));
      session.run();
      CHECK(countsDownFrom(-2 * shift, session.output(0)));
      session.unbind(first);
      session.unbind(1 - first);
    }
    CHECK(shim::record().byFunction.contains("clEnqueueWriteBuffer") == (shift % kItems != 0));
  }
  SECTION("an output that is lent back") {
    session.bind(0, sliceOf(items, 0));
    session.bind(1, sliceOf(items, 0));
    session.run();
    std::optional<Array> output = session.output(0);
    std::ranges::copy(sliceOf(items, 3).bytes(), output->bytes().begin());
    session.bind(1, sliceOf(*output, 0));
    output.reset();
    session.run(2);
    CHECK(countsDownFrom(-6, session.output(0)));
  }
  CHECK(shim::record().overlapping == 0);
}

TEST_CASE("nothing reads a lent array once its input is bound again, though a carry has replaced it") {
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("x", kItems), kItems);
  maker.output(maker.input("y", kItems), kItems);
  Session session = maker.open();
  session.carry(0, 1);
  session.carry(1, 0);
  session.bind(0, counting(kItems));
  session.bind(1, counting(kItems), Binding::Copy);
  session.run();
  session.bind(0, counting(kItems));
  CHECK_FALSE(shim::busy());
}

TEST_CASE("a command that ends abnormally is an error, though every wait for the queue succeeds") {
  const auto open = [] { return Session(mill(), findDevice("opencl:0"), {.cacheFolder = ""}); };
  Session session = open();
  const Following following({.terminated = GENERATE("clEnqueueNDRangeKernel", "clEnqueueWriteBuffer")});
  CHECK_THROWS_WITH(runOnce(session), Contains("crashed") && Contains("it waited for kernel "));
  // Its context may be of no more use.
  open();
  CHECK(shim::record().byFunction.contains("clCreateContext"));
}

TEST_CASE("an argument that could not be set is set again, even to what it was") {
  Maker maker = adder();
  Caller caller;
  Session session(maker.finish(), deviceOfQueue(caller.queue), {.cacheFolder = ""});
  call(session, {{1, 2, 3}, {1}});
  const Following following({.failedCall = 1, .function = "clSetKernelArg"});
  session.bindBuffer(0, caller.buffer(CL_MEM_COPY_HOST_PTR, longs({0, 0, 0}).bytes()));
  CHECK_THROWS_AS(session.run(), DeviceError);
  CHECK(call(session, {{4, 5, 6}}) == Longs{5, 6, 7});
}

TEST_CASE("a cached binary is built with the flags that made it") {
  const ScratchFolder folder;
  const Following following({});
  for (const int cached : {0, 1})
    CHECK(adder().open({.cacheFolder = folder / "cache"}).report().cachedModules == cached);
  CHECK(shim::record().buildFlags.size() == 1);
}

TEST_CASE("every code that the runtime's calls may return has a name and a cause") {
  // The others are for images, sub-devices, OpenGL, pipes, separate compilation and reflection.
  const std::set<cl_int> others = {-9, -15, -16, -17, -18, -19, -39, -60, -62, -65, -66, -67, -68, -69, -71};
  for (cl_int code = CL_DEVICE_NOT_FOUND; code >= CL_MAX_SIZE_RESTRICTION_EXCEEDED; --code) {
    if (others.contains(code) || (code < CL_KERNEL_ARG_INFO_NOT_AVAILABLE && code > CL_INVALID_VALUE))
      continue;
    const Following following({.failedCall = 1, .function = "clCreateContext", .code = code});
    CHECK_THROWS_WITH(adder().open(), Contains("error " + std::to_string(code) + " (CL_"));
  }
}

}  // namespace xirrt::test
