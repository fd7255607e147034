// Fails each call of the driver in turn. The run must give the right result or an Error that names the call,
// and leave nothing behind. After a single fault, the same session must give the right result.
#include <climits>
#include <cstring>
#include <iostream>

#include "mill.h"

namespace xirrt::test {
namespace {

struct Story {
  std::function<Session()> open;
  /// Binds every input, runs, and gives the result.
  std::function<std::string(Session&)> use;
  std::string expected;
};

/// False once the plan's call lies beyond the story's last.
bool tryFault(const Story& story, const shim::Plan& plan) {
  CAPTURE(plan.function, plan.failedCall, plan.forGood);
  const long handles = shim::liveHandles();
  const Following following(plan);
  const std::string& call = shim::record().firstFailed;
  std::optional<Session> session;
  try {
    session.emplace(story.open());
    const bool right = story.use(*session) == story.expected;
    CHECK(right);
  } catch (const Error& fault) {
    // Of many faults, a later one may be what ends the run.
    const std::string named = plan.forGood ? "" : call;
    CHECK_THAT(fault.what(), Contains(named + " failed") && Contains("the host is out of memory"));
    if (named.find("Kernel") != std::string::npos) CHECK_THAT(fault.what(), Contains("for kernel "));
    if (session && !plan.forGood) {
      const bool recovered = story.use(*session) == story.expected;
      CHECK(recovered);
    }
  }
  session.reset();
  CAPTURE(call);
  CHECK(shim::liveHandles() == handles);
  CHECK(shim::record().releasedInUse == 0);
  return !call.empty();
}

void sweep(const Story& story, shim::Plan plan = {}, long most = LONG_MAX) {
  plan.code = CL_OUT_OF_HOST_MEMORY;
  long faults = 0;
  for (const bool forGood : {false, true}) {
    plan.forGood = forGood;
    for (plan.failedCall = 1; plan.failedCall <= most && tryFault(story, plan); ++plan.failedCall) ++faults;
  }
  CHECK(faults > 0);
  std::cout << faults << " faults: " << Catch::getResultCapture().getCurrentTestName() << ' ' << plan.function
            << '\n';
}

std::string inInterpreter(const std::function<std::string(Session&)>& use, Session session = interpreted()) {
  return use(session);
}

Session carrying(Session session) {
  session.carry(0, 0);
  session.advance(1, 1);
  return session;
}

/// The second run fails its check in the middle of a burst, and the session goes on from there.
std::string runIntoFailure(Session& session) {
  session.bind(0, millState());
  session.bind(1, single(6));
  std::string message;
  try {
    session.run(2);
  } catch (const CheckFailed& fault) {
    message = fault.what();
  }
  session.bind(1, single(2));
  session.run(2);
  return message + resultOf(session);
}

}  // namespace

TEST_CASE("a first run, which fills the cache") {
  const ScratchFolder folder;
  const auto open = [&] {
    std::filesystem::remove_all(folder / "cache");
    return Session(mill(), findDevice("opencl:0"), {.cacheFolder = folder / "cache"});
  };
  sweep({open, runOnce, inInterpreter(runOnce)});
}

TEST_CASE("timed runs from the cache, with a carry and a failed check") {
  const ScratchFolder folder;
  const Device device = findDevice("opencl:0");
  const auto open = [&] {
    return carrying({mill(), device, {.profile = true, .cacheFolder = folder / "cache"}});
  };
  const std::string expected = inInterpreter(runIntoFailure, carrying(interpreted()));
  REQUIRE_THAT(expected.substr(0, 100), Contains("index 7 is outside"));
  open();
  sweep({open, runIntoFailure, expected});
}

TEST_CASE("a run in the caller's queue, on the caller's buffers") {
  const ScratchFolder folder;
  Caller caller;
  const Array state = millState();
  cl_mem in = caller.buffer(CL_MEM_COPY_HOST_PTR, state.bytes()),
         out = caller.buffer(CL_MEM_COPY_HOST_PTR, state.bytes());
  const auto use = [&](Session& session) {
    session.bind(0, state);
    session.bindBuffer(0, in);
    session.bind(1, single(1));
    session.run();
    session.copyOutput(0, out);
    return resultOf(session);
  };
  sweep({[&] { return Session(mill(), deviceOfQueue(caller.queue), {.cacheFolder = folder / "cache"}); }, use,
         inInterpreter(runOnce)});
}

TEST_CASE("large transfers to a device with memory of its own") {
  constexpr int64_t kItems = 16 << 20;
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("x", kItems), kItems);
  const Array items({Scalar::I64, {kItems}}), back(items.type());
  std::iota(items.items<int64_t>().begin(), items.items<int64_t>().end(), 1);
  const auto use = [&](Session& session) {
    session.bind(0, items, Binding::Copy);
    session.run();
    std::memset(back.bytes().data(), 0, back.bytes().size());
    session.read(0, back);
    return asChars(back.bytes()) == asChars(items.bytes()) ? "same" : "changed";
  };
  shim::Plan plan{.function = GENERATE("clCreateBuffer", "clEnqueueMapBuffer", "clEnqueueWriteBuffer",
                                       "clEnqueueReadBuffer", "clFlush", "clWaitForEvents")};
  plan.answer(CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool{CL_FALSE});
  sweep({[&] { return maker.open(); }, use, "same"}, plan, 2);
}

TEST_CASE("a large output lands in memory that is used again, but never while the caller has it") {
  constexpr int64_t kItems = 1 << 19;
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("x", kItems), kItems);
  shim::Plan plan;
  plan.answer(CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool{CL_FALSE});
  const Following following(plan);
  std::optional<Session> session = maker.open({.downloads = {0}});
  const auto echo = [&](int64_t item) {
    session->bind(0, longs(Longs(kItems, item)));
    session->run();
    return session->output(0);
  };
  std::vector<Array> held = {echo(0), echo(1), echo(2)};
  const std::byte* const last = held[2].bytes().data();
  held.pop_back();
  const Array decoy(held[0].type());
  held.push_back(echo(2));
  CHECK(held[2].bytes().data() == last);
  session.reset();
  for (int64_t i = 0; i < 3; ++i) CHECK(std::ranges::count(held[i].items<int64_t>(), i) == kItems);
}

TEST_CASE("state that a failed device has left half done must be bound again") {
  Session session = carrying({mill(), findDevice("opencl:0"), {.cacheFolder = ""}});
  runOnce(session);
  const Following following({.failedCall = 2, .function = "clEnqueueNDRangeKernel"});
  CHECK_THROWS_AS(session.run(2), DeviceError);
  CHECK_FALSE(shim::busy());
  CHECK_THROWS_WITH(session.run(), "input %state was lost when the device failed; bind it again");
}

TEST_CASE("nothing reads a lent array once its input is bound again") {
  constexpr int64_t kItems = 1 << 15;
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("lent", kItems), kItems);
  maker.input("last", kItems);
  Caller caller;
  Session session(maker.finish(), deviceOfQueue(caller.queue));
  const Longs items(kItems, 1);
  session.carry(0, 1);
  call(session, {items, items});
  // This first queues the copy that carries the lent array.
  session.bindBuffer(0, caller.buffer(CL_MEM_COPY_HOST_PTR, longs(items).bytes()));
  CHECK_FALSE(shim::busy());
}

TEST_CASE("a fault that shows only in a wait names the kernels that were running") {
  Session session = adder().open();
  const Following following({.failedCall = 1, .function = "clFinish"});
  CHECK_THROWS_WITH(
      call(session, {{1, 2, 3}, {1}}),
      "clFinish failed with OpenCL error -5 (CL_OUT_OF_RESOURCES): a kernel needs more than the "
      "device has, or an earlier one crashed; it waited for kernel add");
}

}  // namespace xirrt::test
