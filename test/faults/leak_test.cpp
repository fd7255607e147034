// Does each thing many times through the C API, and compares what the process holds before and after.
// XIR_RERUNS sets how many.
#include <malloc.h>
#include <xirrt.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>
#include <utility>

#include "shim.h"

namespace {

struct Held {
  long heap, residentPages, files, handles;
};

/// A driver's own thread may free a context, of some 300 kB, just after its session is closed.
long settledHeap() {
  for (size_t last = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    const struct mallinfo2 heap = ::mallinfo2();
    if (const size_t now = heap.uordblks + heap.hblkhd; std::exchange(last, now) == now)
      return static_cast<long>(now);
  }
}

Held held() {
  const long heap = settledHeap();
  long pages = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  return {heap, resident, std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}),
          shim::liveHandles()};
}

long reruns() {
  const char* text = std::getenv("XIR_RERUNS");
  return text ? std::stol(text) : 4000;
}

/// `work` does the thing that many times, and says whether all went as it should.
void requireNoLeak(const std::string& what, long times, const std::function<bool(long)>& work) {
  // Less than the smallest block for every other rerun of the default.
  constexpr long kSlackBytes = 64 << 10;
  REQUIRE(work(std::min(times, 4000L)));  // Pools and caches fill.
  Held before = held();
  REQUIRE(work(times));
  Held after = held();
  if (after.heap - before.heap >= kSlackBytes) {
    // On a busy machine a driver's pool may take one more step. A leak grows again, and by more.
    before.heap = after.heap;
    times *= 2;
    REQUIRE(work(times));
    after = held();
  }
  std::cout << times << ' ' << what << ": heap " << std::showpos << after.heap - before.heap
            << " bytes, resident " << after.residentPages - before.residentPages << " pages\n"
            << std::noshowpos;
  CHECK(after.heap - before.heap < kSlackBytes);
  CHECK(after.files == before.files);
  CHECK(after.handles == before.handles);
}

auto oneByOne(const auto& work) {
  return [=](long times) {
    while (times-- > 0)
      if (!work()) return false;
    return true;
  };
}

constexpr int32_t kState[] = {1, 2, 3}, kInside = 1, kOutside = 3;

xirrt_status open(const std::string& device, xirrt_session** session) {
  xirrt_program* program = nullptr;
  xirrt_load_file(XIR_COUNT, &program);
  const xirrt_status status = xirrt_open(program, device.c_str(), session);
  xirrt_free_program(program);
  return status;
}

xirrt_status runAt(xirrt_session* session, int32_t at) {
  const xirrt_status bound = xirrt_bind(session, 1, XIRRT_I32, &at, 1);
  return bound == XIRRT_OK ? xirrt_run(session, 1) : bound;
}

bool call(xirrt_session* session) {
  int32_t next[3] = {};
  return xirrt_bind(session, 0, XIRRT_I32, kState, 3) == XIRRT_OK && runAt(session, kInside) == XIRRT_OK &&
         xirrt_read(session, 0, XIRRT_I32, next, 3) == XIRRT_OK && next[2] == 4;
}

void rerunOn(const std::string& device) {
  REQUIRE(xirrt_add_device(xirrt_interpreter()) == XIRRT_OK);
  xirrt_session* session = nullptr;
  const xirrt_status opened = open(device, &session);
  if (opened == XIRRT_NO_DEVICE && device == "webgpu:0") {
    WARN("skipped: " << xirrt_message());
    return;
  }
  REQUIRE(opened == XIRRT_OK);
  const auto fail = [=] { return runAt(session, kOutside) == XIRRT_CHECK_FAILED; };
  requireNoLeak("calls on " + device, reruns(), oneByOne([=] { return call(session); }));
  requireNoLeak("failing calls on " + device, reruns(), oneByOne(fail));
  REQUIRE((xirrt_carry(session, 0, 0) == XIRRT_OK && call(session)));
  requireNoLeak("carried runs on " + device, reruns(),
                [=](long times) { return xirrt_run(session, times) == XIRRT_OK; });
  xirrt_close(session);

  // A driver takes a thousand times as long over a session as over a run.
  requireNoLeak("sessions on " + device, reruns() / (device == "interp" ? 10 : 500), oneByOne([&] {
                  xirrt_session* brief = nullptr;
                  const bool right = open(device, &brief) == XIRRT_OK && call(brief);
                  xirrt_close(brief);
                  return right;
                }));
  CHECK(shim::liveHandles() == 0);
}

}  // namespace

TEST_CASE("OpenCL leaks nothing") { rerunOn("opencl:0"); }
TEST_CASE("WebGPU leaks nothing") { rerunOn("webgpu:0"); }
TEST_CASE("the interpreter leaks nothing") { rerunOn("interp"); }
