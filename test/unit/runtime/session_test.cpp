#include <numeric>

#include "support.h"
#include "xir/interp/device.h"
#include "xirrt/array_file.h"

namespace xirrt::test {
namespace {

/// Swaps the two items of a state, and appends a digit to each, so that the result tells every trip in order.
constexpr const char* kSwap = R"(kernel void swap(global const long* from, global long* to, long digit) {
  to[get_global_id(0)] = from[1 - get_global_id(0)] * 10 + digit;
})";

Step swapLoop(Maker& maker, const Carry& carry, int64_t trips, int digitDepth) {
  return {.loop = Loop{.trips = trips,
                       .carry = carry,
                       .body = {maker.launch(
                           "swap", 2, {buffer(carry.current), buffer(carry.next), counter(digitDepth)})}}};
}

}  // namespace

TEST_CASE("inputs stay resident until they are bound again") {
  Session session = adder().open();
  CHECK(call(session, {{1, 2, 3}, {10}}) == Longs{11, 12, 13});
  CHECK(call(session, {{4, 5, 6}}) == Longs{14, 15, 16});
  session.run(10'000);
  CHECK(itemsOf<int64_t>(session.output(0)) == Longs{14, 15, 16});
  CHECK(session.report().launches == 1);
  CHECK(session.report().deviceBytes == 56);
}

TEST_CASE("a session refuses to be used out of order") {
  Session session = adder().open();
  CHECK_THROWS_WITH(session.bind(2, longs({1})), "there is no input 3; the program has 2");
  CHECK_THROWS_WITH(session.bind(0, longs({1})), "input %x is i64 [3], but the array is i64 [1]");
  CHECK_THROWS_WITH(call(session, {{1, 2, 3}}), "input %k is not bound");
  CHECK_THROWS_WITH(session.output(0), Contains("no value until a run succeeds"));
}

TEST_CASE("large inputs may be rebound between memory, and mapped files of any alignment") {
  constexpr int64_t kItems = 1 << 16;
  const ScratchFolder folder;
  Session session = adder(kItems).open();
  session.bind(1, longs({0}));
  Longs items(kItems);
  for (const std::string name : {"a.bin", "a.xta", "a.npy", ""}) {
    std::iota(items.begin(), items.end(), items.back());
    if (!name.empty()) writeArray(folder / name, longs(items));
    session.bind(0, name.empty() ? longs(items) : readBinding(folder / name, {Scalar::I64, {kItems}}, "x"));
    const bool same = call(session, {}) == items;
    CHECK(same);
  }
}

TEST_CASE("outputs may be empty, inputs or constants") {
  Maker maker = adder(0);
  maker.bundle.files["c"] = rawBytes(Longs{7, 8});
  maker.output(1, 1);
  maker.output(maker.add({.kind = Buffer::Kind::Constant, .bytes = 16, .file = "c"}), 2);
  Session session = maker.open();
  CHECK(call(session, {{}, {5}}).empty());
  CHECK(itemsOf<int64_t>(session.output(1)) == Longs{5});
  CHECK(itemsOf<int64_t>(session.output(2)) == Longs{7, 8});
}

TEST_CASE("narrowed ports keep their declared types, and overflow is an error") {
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("x", 2), 2);
  maker.bundle.manifest.inputs[0].deviceScalar = maker.bundle.manifest.outputs[0].deviceScalar = Scalar::I32;
  Session session = maker.open();
  CHECK(call(session, {{-1, 2}}) == Longs{-1, 2});
  CHECK(session.output(0).type().scalar == Scalar::I64);
  CHECK_THROWS_WITH(call(session, {{0, 1LL << 32}}),
                    "input %x is narrowed on the device: item [2], 4294967296, does not fit i32");
}

TEST_CASE("a loop leaves its last state in its result, and its input untouched") {
  const auto [trips, want] =
      GENERATE(table<int, Longs>({{0, {7, 8}}, {1, {80, 70}}, {2, {701, 801}}, {3, {8012, 7012}}}));
  Maker maker(kSwap);
  const Carry carry = maker.carry(maker.input("x", 2), 2);
  maker.target().steps = {swapLoop(maker, carry, trips, 0)};
  maker.output(carry.result, 2);
  Session session = maker.open();
  CHECK(call(session, {{7, 8}}) == want);
  CHECK(call(session, {}) == want);
}

TEST_CASE("an inner loop runs between the outer one's aliases, for the largest of its counts") {
  const auto [depth, want] = GENERATE(table<int, Longs>({{0, {7000111, 8000111}}, {1, {7012012, 8012012}}}));
  Maker maker(kSwap);
  const Carry outer = maker.carry(maker.input("x", 2), 2);
  Step inner = swapLoop(maker, maker.carry(outer.current, 2, outer.next), 0, depth);
  inner.loop.value().dynamicTrips = {maker.input("n", 3), Scalar::I64, 2};
  maker.target().steps = {{.loop = Loop{.trips = 2, .carry = outer, .body = {inner}}}};
  maker.output(outer.result, 2);
  Session session = maker.open();
  CHECK(call(session, {{7, 8}, {1, 3, 9}}) == want);
  CHECK(call(session, {{7, 8}, {-1, -5, 9}}) == Longs{7, 8});
}

TEST_CASE("a profile adds up a launch over trips and runs") {
  Maker maker(R"(kernel void swap(global const long* from, global long* to, long trip) {
    to[get_global_id(0)] = from[1 - get_global_id(0)] + 1;
  })");
  const Carry carry = maker.carry(maker.input("x", 2), 2);
  maker.target().steps = {swapLoop(maker, carry, 5001, 0)};
  maker.output(carry.result, 2);
  Session session = maker.open({.profile = true, .cacheFolder = ""});
  CHECK(call(session, {{0, 1}}) == Longs{5002, 5001});
  session.run();
  const Report& report = session.report();
  CHECK(report.launches == 5001);
  CHECK(report.times.at(0).count == 10'002);
  CHECK(report.times.at(0).seconds > 0);
  CHECK(report.timeline.size() == 10'002);
  CHECK(std::ranges::is_sorted(report.timeline, {}, &Interval::start));
}

TEST_CASE("the interpreter is a device, and fills in frozen inputs") {
  Maker maker = adder();
  maker.bundle.files["p.xir"] =
      "%x = input i64 [3]\n%w = input i64 [3]\n%k = input i64 [1]\n%y = map idiv %w %x\noutput %y\n";
  maker.bundle.files["w"] = rawBytes(Longs{10, 20, 30});
  maker.bundle.manifest.program = "p.xir";
  maker.bundle.manifest.frozen = {{1, {Scalar::I64, {3}}, "w"}};
  Session session(maker.finish(), xir::interpreterDevice());
  CHECK_THROWS_WITH(call(session, {{1, 0, 1}, {0}}), "%y: map idiv: division by zero");
  CHECK(call(session, {{1, 4, 10}}) == Longs{10, 5, 3});

  const std::vector inputs = {longs({1, 4, 10}), longs({0})};
  CHECK(xir::checkOutputs(maker.bundle, inputs, std::vector{longs({10, 5, 3})}, {}).passed);
  CHECK_FALSE(xir::checkOutputs(maker.bundle, inputs, std::vector{longs({10, 5, 4})}, {}).passed);

  maker.bundle.manifest.frozen[0].position = 2;
  CHECK_THROWS_WITH(Session(maker.finish(), xir::interpreterDevice()), Contains("disagree"));
}

}  // namespace xirrt::test
