#include "xir/llvm/backend.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <future>

#include "kernels.h"

namespace xir::backend {
namespace {

using Catch::Contains;
using testing::kHopper;
using testing::kPortable;

std::string ptxOf(std::string_view body) {
  return toPtx(
      fmt::format("kernel void k(global float* x, global float4* v, global double* d) {{ {} }}", body));
}

TEST_CASE("SPIR-V keeps the group size and forbids contraction") {
  const std::string text = disassembleSpirv(toSpirv(kPortable));
  CHECK_THAT(text, Contains("OpEntryPoint Kernel") && Contains("\"reverse\"") && Contains("\"unfused\""));
  CHECK_THAT(text, Contains("LocalSize 4 1 1") && Contains("ContractionOff") && !Contains(" mad "));
}

TEST_CASE("one condition may choose between constant vectors") {
  CHECK_THAT(disassembleSpirv(toSpirv(
                 "kernel void k(global int4* x, int c) { *x = c ? (int4)(1, 2, 3, 4) : (int4)(0); }")),
             Contains("OpSelect %v4uint"));
}

TEST_CASE("LLVM IR is for SPIR") {
  CHECK_THAT(toLlvm(kPortable), Contains("spir64") && Contains("spir_kernel void @reverse"));
}

TEST_CASE("faults become errors that give the cause") {
  CHECK_THROWS_WITH(toSpirv("kernel void k() {\n  oops;\n}"), Contains("kernels.cl:2:3") && Contains("oops"));
  CHECK_THROWS_WITH(disassembleSpirv("not a module at all!"), Contains("invalid SPIR-V"));
  CHECK_THROWS_WITH(toPtx("void absent(); kernel void k() { absent(); }"),
                    Contains("nothing defines absent"));
}

TEST_CASE("PTX contracts only fma") {
  CHECK_THAT(ptxOf("x[0] = x[0] * x[1] + x[2]; d[0] = d[0] * d[1] - d[2];"),
             Contains("mul.rn.f32") && Contains("add.rn.f32") && Contains("mul.rn.f64") &&
                 Contains("sub.rn.f64") && !Contains("fma"));
  CHECK_THAT(ptxOf("v[0] = fma(v[0], v[1], v[2]); d[0] = fma(d[0], d[1], d[2]);"),
             Contains("fma.rn.f32") && Contains("fma.rn.f64") && !Contains("mul."));
}

TEST_CASE("PTX rounds division and square root correctly, and keeps subnormals") {
  CHECK_THAT(ptxOf("x[0] = sqrt(x[0]) / x[1];"),
             Contains("sqrt.rn.f32") && Contains("div.rn.f32") && !Contains(".ftz"));
}

TEST_CASE("PTX reaches the special-function unit") {
  CHECK_THAT(
      ptxOf("v[0] = exp(v[0]) + rsqrt(v[1]) + native_recip(v[2]) + native_log2(v[3]);"),
      Contains("ex2.approx") && Contains("rsqrt.approx") && Contains("rcp.approx") && Contains("lg2.approx"));
}

TEST_CASE("PTX holds the library's functions inline") {
  CHECK_THAT(ptxOf("x[0] = pow(sin(x[0]), log(x[1])); d[0] = pow(cos(d[0]), exp(d[1]));"),
             !Contains(".func"));
}

TEST_CASE("a shuffle stays ahead of the branch that uses it") {
  const std::string ptx = ptxOf(R"(
      float y;
      __asm__("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=f"(y) : "f"(x[get_local_id(0)]));
      if (get_local_id(0) == 0) x[0] = y;)");
  REQUIRE_THAT(ptx, Contains("bra"));
  CHECK(ptx.find("shfl.sync") < ptx.find("bra"));
}

TEST_CASE("PTX is for Hopper") {
  CHECK_THAT(toPtx(kHopper), Contains(".target sm_90a") && Contains(".reqntid 128, 1, 1") &&
                                 Contains("[204800]") && Contains("wgmma.mma_async") && !Contains(".local"));
}

TEST_CASE("the group size bounds the lane number") {
  CHECK_THAT(toPtx(R"(kernel __attribute__((reqd_work_group_size(64, 1, 1))) void k(global int* x) {
                        if (get_local_id(0) >= 64) x[0] = 1;
                      })"),
             !Contains("st.global"));
}

TEST_CASE("a long source, which takes its built-ins from the header, gives the same code") {
  const std::string padded = std::string(kPortable) + std::string(1 << 20, ' ');
  CHECK(toPtx(padded) == toPtx(kPortable));
  CHECK_THAT(disassembleSpirv(toSpirv(padded)), Contains("OpAtomicIAdd") && Contains(" fma "));
}

TEST_CASE("threads compile at once to the same bytes") {
  const auto compile = [] { return toSpirv(kPortable) + toPtx(kPortable); };
  auto other = std::async(std::launch::async, compile);
  const std::string mine = compile();
  CHECK(mine == other.get());
}

}  // namespace
}  // namespace xir::backend
