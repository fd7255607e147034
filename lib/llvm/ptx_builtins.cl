// Built-ins that take the place of libclc's in PTX. Its native_ functions either cannot be selected for NVPTX
// or are no faster than the exact ones, and its exp and rsqrt ignore the special-function unit.
#define BUILTIN __attribute__((overloadable))

#define LOG2E_HIGH 0x1.715476p0f
#define LOG2E_LOW 0x1.4ae0c0p-26f

// Adding this rounds a small float to an integer, and leaves that integer's biased exponent in the low bits.
#define ROUNDER (0x1.8p23f + 127.0f)

// e^x = 2^n * 2^r. Clamping n to the normal exponents leaves overflow and underflow to the last product.
BUILTIN float exp(float x) {
  // A multiply-add can bound its result to 0..1 for nothing, so n is first found as a share of its range.
  const float share = __nvvm_saturate_f(__builtin_fmaf(x, LOG2E_HIGH / 253.0f, 126.0f / 253.0f));
  const float clamped = __builtin_fmaf(share, 253.0f, ROUNDER - 126.0f);
  const float r = __builtin_fmaf(x, LOG2E_LOW, __builtin_fmaf(x, LOG2E_HIGH, ROUNDER - clamped));
  return __nvvm_ex2_approx_ftz_f(r) * as_float(as_uint(clamped) << 23);
}

BUILTIN float rsqrt(float x) { return __nvvm_rsqrt_approx_f(x); }
BUILTIN float sqrt(float x) { return __builtin_sqrtf(x); }

BUILTIN float native_cos(float x) { return __nvvm_cos_approx_ftz_f(x); }
BUILTIN float native_divide(float x, float y) { return __nvvm_div_approx_ftz_f(x, y); }
BUILTIN float native_exp(float x) { return __nvvm_ex2_approx_ftz_f(x * LOG2E_HIGH); }
BUILTIN float native_exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
BUILTIN float native_log(float x) { return __nvvm_lg2_approx_ftz_f(x) * M_LN2_F; }
BUILTIN float native_log2(float x) { return __nvvm_lg2_approx_ftz_f(x); }
BUILTIN float native_recip(float x) { return __nvvm_rcp_approx_ftz_f(x); }
BUILTIN float native_rsqrt(float x) { return __nvvm_rsqrt_approx_ftz_f(x); }
BUILTIN float native_sin(float x) { return __nvvm_sin_approx_ftz_f(x); }
BUILTIN float native_sqrt(float x) { return __nvvm_sqrt_approx_ftz_f(x); }

#define UNARY(f, T) \
  BUILTIN T f(T x) { return (T)(f(x.lo), f(x.hi)); }
#define BINARY(f, T) \
  BUILTIN T f(T x, T y) { return (T)(f(x.lo, y.lo), f(x.hi, y.hi)); }
#define WIDEN(ARITY, f) ARITY(f, float2) ARITY(f, float4) ARITY(f, float8) ARITY(f, float16)

WIDEN(UNARY, exp)
WIDEN(UNARY, rsqrt)
WIDEN(UNARY, sqrt)
WIDEN(UNARY, native_cos)
WIDEN(BINARY, native_divide)
WIDEN(UNARY, native_exp)
WIDEN(UNARY, native_exp2)
WIDEN(UNARY, native_log)
WIDEN(UNARY, native_log2)
WIDEN(UNARY, native_recip)
WIDEN(UNARY, native_rsqrt)
WIDEN(UNARY, native_sin)
WIDEN(UNARY, native_sqrt)
