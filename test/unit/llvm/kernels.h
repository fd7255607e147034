// OpenCL C that uses what generated kernels use.
#pragma once

#include <string_view>

namespace xir::backend::testing {

/// Wide vectors, a local array, barriers, an atomic and a fixed group size.
inline constexpr std::string_view kPortable = R"(
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
static inline float16 affine(float16 x) { return fma(x, (float16)(2.0f), (float16)(1.0f)); }

kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void reverse(global const float* restrict in, global float* restrict out, global int* count) {
  local float16 tile[4];
  const int lane = get_local_id(0);
  tile[lane] = affine(vload16(lane, in));
  barrier(CLK_LOCAL_MEM_FENCE);
  const float16 x = tile[3 - lane];
  vstore16(select(x, -x, x > 64.0f), lane, out);
  bool seen = false;
  #pragma unroll
  for (int i = 0; i < 4; ++i) seen = seen || (double)tile[i].s0 == (double)x.s0;
  if (seen) atomic_add(count, 1);
}

kernel void unfused(global float* x) { x[0] = x[0] * x[1] + x[2]; }
)";

/// One 64x8x16 f16 `wgmma` of ones by twos, at the far end of 200 KB of local memory: every result is 32.
inline constexpr std::string_view kHopper = R"(
static inline ulong descriptor(local const void* tile) {
  return ((ulong)tile >> 4 & 0x3fff) | 8UL << 16 | 16UL << 32;
}

kernel __attribute__((reqd_work_group_size(128, 1, 1))) void product(global float4* out) {
  local ushort pool[102400] __attribute__((aligned(1024)));
  local ushort* a = pool + 100352;
  local ushort* b = a + 1024;
  const uint lane = get_local_id(0);
  for (uint i = lane; i < 1024; i += 128) { a[i] = 0x3c00; b[i] = 0x4000; }
  __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
  barrier(CLK_LOCAL_MEM_FENCE);
  float d[4] = {0};
  __asm__ volatile("wgmma.fence.sync.aligned;" ::: "memory");
  __asm__ volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;"
                   : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor(a)), "l"(descriptor(b)));
  __asm__ volatile("wgmma.commit_group.sync.aligned;");
  __asm__ volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]));
  out[lane] = (float4)(d[0], d[1], d[2], d[3]);
}
)";

}  // namespace xir::backend::testing
