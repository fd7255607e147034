#include <numeric>

#include "opencl/driver.h"
#include "support.h"

namespace xirrt::test {
namespace {

Longs longsOf(Session& session, int output = 0) { return itemsOf<int64_t>(session.output(output)); }

/// y = x + k, by way of a scratch buffer, so that x is dead before y is written.
Maker twoSteps(int64_t items) {
  Maker maker = adder(items);
  const int x = 0, k = 1, y = 2, middle = maker.scratch(items);
  maker.target().steps = {maker.launch("add", items, {buffer(x), buffer(k), buffer(middle)}),
                          maker.launch("add", items, {buffer(middle), buffer(k), buffer(y)})};
  return maker;
}

/// Large enough for a CPU device to share it with the host.
constexpr int64_t kLarge = 1 << 16;

}  // namespace

TEST_CASE("state is carried from run to run, until it is bound anew") {
  Session session = adder().open();
  session.carry(0, 0);
  session.advance(1, 10);
  CHECK(call(session, {{1, 2, 3}, {0}}) == Longs{1, 2, 3});
  session.run(3);
  CHECK(longsOf(session) == Longs{61, 62, 63});
  session.bind(1, longs({-1}));
  session.run(2);
  CHECK(longsOf(session) == Longs{69, 70, 71});
  CHECK(call(session, {{0, 0, 0}}) == Longs{19, 19, 19});
  CHECK(session.runs() == 7);
}

TEST_CASE("a carried value takes two buffers, or one if it can be updated in place") {
  const bool inPlace = GENERATE(false, true);
  Session session = (inPlace ? twoSteps(100) : adder(100)).open();
  session.carry(0, 0);
  call(session, {Longs(100, 5), {1}});
  session.run(999);
  CHECK(longsOf(session) == Longs(100, inPlace ? 2005 : 1005));
  CHECK(session.report().deviceBytes == 2 * 800 + 8);  // In place, the second is `middle`.
}

TEST_CASE("no run writes to the caller's arrays") {
  Session session = (GENERATE(false, true) ? twoSteps(kLarge) : adder(kLarge)).open();
  const bool carried = GENERATE(false, true);
  if (carried) session.carry(0, 0);
  session.advance(1, 1);
  const Array first = longs(Longs(kLarge, 7));
  session.bind(0, first);
  session.bind(1, longs({1}));
  std::vector<Array> outputs;
  Longs wanted;
  for (int i = 0; i < 5; ++i) {
    session.run();
    outputs.push_back(session.output(0));
    wanted.push_back(outputs.back().items<int64_t>().back());
  }
  CHECK(std::ranges::count(first.items<int64_t>(), 7) == kLarge);
  CHECK(std::ranges::adjacent_find(wanted, std::greater_equal()) == wanted.end());
  for (size_t i = 0; i < outputs.size(); ++i)
    CHECK(std::ranges::count(outputs[i].items<int64_t>(), wanted[i]) == kLarge);
}

TEST_CASE("the caller may write to an output, and to an input that was copied") {
  Session session = adder(kLarge).open();
  if (GENERATE(false, true)) session.carry(0, 0);
  const Array input = longs(Longs(kLarge, 7));
  session.bind(0, input, Binding::Copy);
  session.bind(1, longs({0}));
  std::ranges::fill(input.items<int64_t>(), -1);
  for (int i = 0; i < 3; ++i) {
    session.run();
    const Array output = session.output(0);
    CHECK(std::ranges::count(output.items<int64_t>(), 7) == kLarge);
    std::ranges::fill(output.items<int64_t>(), -1);
  }
}

TEST_CASE("an input that was carried from a shared array outlives that array's binding") {
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("new", kLarge), kLarge);
  maker.output(maker.input("old", kLarge), kLarge);
  Session session = maker.open();
  session.carry(0, 1);
  const Array items = longs(Longs(kLarge, 7));
  session.bind(0, items);
  session.bind(1, items);
  session.run();
  session.bind(0, longs(Longs(kLarge, 8)));
  std::ranges::fill(items.items<int64_t>(), -1);
  session.run();
  const Array old = session.output(1);
  CHECK(std::ranges::count(old.items<int64_t>(), 7) == kLarge);
}

TEST_CASE("large arrays reach a distant device, and come back, through the pinned ring") {
  constexpr int64_t kItems = (16 << 20) + 12'345;
  opencl::Hardware hardware = opencl::findHardware().at(0);
  hardware.cpu = false;
  hardware.distant = true;
  const Device device{.load = [&](const Bundle& bundle, const LoadOptions& options) {
    return opencl::load(hardware, bundle, options);
  }};
  Maker maker("");
  maker.target().modules.clear();
  maker.output(maker.input("x", kItems), kItems);
  Session session(maker.finish(), device);
  const Array input(Type{Scalar::I64, {kItems}});
  std::iota(input.items<int64_t>().begin(), input.items<int64_t>().end(), INT64_MIN + 1);
  session.bind(0, input);
  session.run();
  const Array output = session.output(0);
  const bool same = asChars(output.bytes()) == asChars(input.bytes());
  CHECK(same);
}

}  // namespace xirrt::test
