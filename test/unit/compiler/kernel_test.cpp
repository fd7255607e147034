#include <catch2/catch.hpp>

#include "xir/kernel/builder.h"

namespace xir::test {
namespace {

using Kind = Instr::Kind;
using Catch::Contains;

int64_t countOf(const Block& block, Kind kind) {
  int64_t count = 0;
  forEachInstr(block, [&](const Instr& instr) { count += instr.kind == kind ? 1 : 0; });
  return count;
}

struct Bench {
  Memory* declare(Memory::Space space) { return b.declare({.space = space, .size = 1024}); }
  bool isOutermost(const Instr* instr) const { return std::ranges::count(kernel.body, instr) == 1; }

  IndexPool indices;
  Kernel kernel{.lanes = 32};
  KernelBuilder b{kernel, indices};
  Memory *in = declare(Memory::Space::Global), *out = declare(Memory::Space::Global);
  Index lane = b.laneId();
};

}  // namespace

TEST_CASE_METHOD(Bench, "a value is computed once, and outside the loops that it does not depend on") {
  Instr *invariant = nullptr, *varying = nullptr;
  b.loop(8, [&](Index trip) {
    invariant = b.apply(Operator::Exp, {b.load(in, lane)});
    varying = b.apply(Operator::Add, {invariant, b.load(in, trip)});
    b.store(out, trip * 32 + lane, varying);
  });
  CHECK(isOutermost(invariant));
  CHECK(!isOutermost(varying));
  CHECK(b.apply(Operator::Exp, {b.load(in, lane)}) == invariant);
  CHECK_NOTHROW(verify(kernel));
}

TEST_CASE_METHOD(Bench, "nothing leaves a branch, nor is reused after it") {
  Instr* inside = nullptr;
  b.when(b.negative(lane - 3), [&] { inside = b.load(in, 0); });
  CHECK(!isOutermost(inside));
  CHECK(b.load(in, 0) != inside);
}

TEST_CASE_METHOD(Bench, "a load of changing memory is reused only until a store or a loop") {
  Memory* memory = declare(GENERATE(Memory::Space::Private, Memory::Space::Local));
  Instr* first = b.load(memory, 0);
  CHECK(b.load(memory, 0) == first);
  b.store(memory, lane, first);
  Instr* second = b.load(memory, 0);
  CHECK(second != first);
  b.loop(4, [&](Index) { CHECK(b.load(memory, 0) != second); });
}

TEST_CASE_METHOD(Bench, "a value varies only if an operand does") {
  CHECK(!b.apply(Operator::Exp, {b.load(in, 5)})->varying);
  CHECK(b.apply(Operator::Add, {b.load(in, 5), b.load(in, lane)})->varying);
  CHECK(!b.first(b.load(in, lane))->varying);
}

TEST_CASE_METHOD(Bench, "a dividend is never negative, since division is unsigned") {
  b.store(out, (lane - 7) / 3 + 3, b.load(in, (lane * -5) % 11));
  REQUIRE(countOf(kernel.body, Kind::Quotient) + countOf(kernel.body, Kind::Remainder) == 2);
  for (const Instr* instr : kernel.body) CHECK(instr->index.least() >= 0);
}

TEST_CASE_METHOD(Bench, "neighbouring accesses merge only when they are aligned") {
  const auto [start, accesses] = GENERATE(std::pair(0, 1), std::pair(2, 2), std::pair(1, 2));
  for (int i = 0; i < 4; ++i) b.store(out, lane * 4 + i, b.load(in, lane * 4 + start + i));
  widenAccesses(kernel, 16);
  CHECK(countOf(kernel.body, Kind::Load) == accesses);
  CHECK(countOf(kernel.body, Kind::Store) == 1);
  for (const Instr* instr : kernel.body) CHECK(instr->index.constant() % instr->width == 0);
  CHECK_NOTHROW(verify(kernel));
}

TEST_CASE_METHOD(Bench, "a guard becomes a branch only around work that is worth skipping") {
  const auto [op, branches] = GENERATE(std::pair(Operator::Pow, 1), std::pair(Operator::Add, 0));
  Instr* x = b.load(in, lane);
  b.setGuard(b.negative(lane - 3));
  Instr* y = b.apply(op, {x, x});
  b.setGuard(nullptr);
  b.store(out, lane, y);
  branchOnGuards(kernel);
  CHECK(countOf(kernel.body, Kind::If) == branches);
  CHECK_NOTHROW(verify(kernel));
}

TEST_CASE_METHOD(Bench, "unused values go, with the loops that they leave empty") {
  b.loop(8, [&](Index trip) { b.load(in, trip); });
  b.store(out, lane, b.load(in, lane));
  removeUnused(kernel);
  CHECK(countOf(kernel.body, Kind::Loop) == 0);
  CHECK(countOf(kernel.body, Kind::Load) == 1);
}

TEST_CASE_METHOD(Bench, "the verifier refuses a barrier that some lanes skip") {
  b.when(b.negative(lane - 3), [&] { b.barrier(); });
  CHECK_THROWS_WITH(verify(kernel), Contains("barrier stands where lanes diverge"));
}

TEST_CASE_METHOD(Bench, "the verifier refuses an access that can leave its memory") {
  b.load(in, lane + 1000);
  CHECK_THROWS_WITH(verify(kernel), Contains("can leave its memory"));
}

TEST_CASE_METHOD(Bench, "the verifier refuses a value from a closed block") {
  Instr* inside = nullptr;
  b.loop(8, [&](Index trip) { inside = b.load(in, trip); });
  b.store(out, 0, inside);
  CHECK_THROWS_WITH(verify(kernel), Contains("out of its scope"));
}

TEST_CASE("a fingerprint ignores names and buffers, but not numbers") {
  const auto copying = [](int buffer, int64_t offset) {
    Bench bench;
    bench.kernel.name = bench.in->name = std::to_string(buffer);
    bench.in->buffer = buffer;
    bench.b.store(bench.out, bench.lane, bench.b.load(bench.in, bench.lane + offset));
    return fingerprint(bench.kernel);
  };
  CHECK(copying(1, 0) == copying(2, 0));
  CHECK(copying(1, 0) != copying(1, 1));
}

}  // namespace xir::test
