// What WGSL kernels call. A module gets only the definitions that it uses, so each stands between blank lines,
// and the first name in it that begins with the prefix is the one that it defines. None but the division of
// 64-bit integers has a loop.

// Zero, but the driver cannot know that.
var<private> xir_zero: u32;

fn xir_real(bits: u32) -> f32 { return bitcast<f32>(bits ^ xir_zero); }

// The same number, hidden from a driver that would regroup, contract or fold the arithmetic around it.
fn xir_kept(x: f32) -> f32 { return xir_real(bitcast<u32>(x)); }

fn xir_is_nan(x: f32) -> bool { return (bitcast<u32>(x) << 1u) > 0xff000000u; }

fn xir_is_finite(x: f32) -> bool { return (bitcast<u32>(x) << 1u) < 0xff000000u; }

fn xir_min(a: f32, b: f32) -> f32 { return select(b, a, (a < b) | xir_is_nan(b)); }

fn xir_max(a: f32, b: f32) -> f32 { return select(b, a, (a > b) | xir_is_nan(b)); }

fn xir_exponent(x: f32) -> i32 { return i32((bitcast<u32>(x) >> 23u) & 0xffu); }

fn xir_significand(x: f32) -> i32 { return (bitcast<i32>(x) & 0x7fffff) | 0x800000; }

fn xir_is_normal(exponent: i32) -> bool { return u32(exponent - 1) < 254u; }

// Rounds correctly. The remainder of a near quotient is small, so integers that wrap give it exactly.
fn xir_div(a: f32, b: f32) -> f32 {
  let top = xir_significand(a);
  let bottom = xir_significand(b);
  let lower = i32(top < bottom);
  let inverse = 1.0 / f32(bottom);
  let near = i32(f32(top << u32(lower)) * inverse * 0x1p23f);
  let gap = (top << u32(23 + lower)) - near * bottom;
  let more = i32(floor(f32(gap) * inverse + 0.5));
  let rest = 2 * (gap - more * bottom);
  let quotient = near + more + i32(rest > bottom) - i32(rest < -bottom);
  let exponent = xir_exponent(a) - xir_exponent(b) + 127 - lower;
  let signum = (bitcast<u32>(a) ^ bitcast<u32>(b)) & 0x80000000u;
  let usual = xir_is_normal(xir_exponent(a)) & xir_is_normal(xir_exponent(b)) & xir_is_normal(exponent);
  return select(a / b, bitcast<f32>(signum | u32(((exponent - 1) << 23u) + quotient)), usual);
}

// Rounds correctly, in the same way.
fn xir_sqrt(x: f32) -> f32 {
  let exponent = xir_exponent(x);
  let digits = xir_significand(x) << u32(1 - (exponent & 1));
  let near = i32(sqrt(f32(digits) * 0x1p23f));
  let nearer = near + i32(floor(f32((digits << 23u) - near * near) / f32(2 * near) + 0.5));
  let rest = (digits << 23u) - nearer * nearer;
  let root = nearer + i32(rest > nearer) - i32(rest <= -nearer);
  let usual = xir_is_normal(exponent) & (x > 0.0);
  return select(sqrt(x), bitcast<f32>((((exponent + 125) >> 1u) << 23u) + root), usual);
}

// The first twelve digits, rounded, and the rest.
fn xir_split(x: f32) -> vec2<f32> {
  let high = bitcast<f32>((bitcast<u32>(x) + 0x800u) & 0xfffff000u);
  return vec2(high, xir_kept(x - high));
}

// A multiply-add that keeps the rounding errors of both its steps, by Dekker's product and Knuth's sum.
fn xir_fma(a: f32, b: f32, c: f32) -> f32 {
  let x = xir_split(a);
  let y = xir_split(b);
  let product = xir_kept(a * b);
  let lost = xir_kept(xir_kept(xir_kept(x.x * y.x - product) + x.x * y.y) + x.y * y.x) + x.y * y.y;
  let sum = xir_kept(product + c);
  let part = xir_kept(sum - product);
  let dropped = xir_kept(product - xir_kept(sum - part)) + xir_kept(c - part);
  let rest = xir_kept(xir_kept(dropped) + xir_kept(lost));
  return select(sum, sum + rest, xir_is_finite(rest) & (rest != 0.0));
}

fn xir_mul_high(a: u32, b: u32) -> u32 {
  let inner = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let outer = (a & 0xffffu) * (b >> 16u) + (inner & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (inner >> 16u) + (outer >> 16u);
}

// A 64-bit integer, with its low word first.
alias xir_long = vec2<u32>;

fn xir_widen(x: i32) -> xir_long { return xir_long(u32(x), u32(x >> 31u)); }

fn xir_long_add(a: xir_long, b: xir_long) -> xir_long { return a + b + xir_long(0u, u32(a.x + b.x < a.x)); }

fn xir_long_sub(a: xir_long, b: xir_long) -> xir_long { return a - b - xir_long(0u, u32(a.x < b.x)); }

fn xir_long_mul(a: xir_long, b: xir_long) -> xir_long {
  return xir_long(a.x * b.x, xir_mul_high(a.x, b.x) + a.x * b.y + a.y * b.x);
}

fn xir_long_lt(a: xir_long, b: xir_long) -> bool { return (i32(a.y) < i32(b.y)) | ((a.y == b.y) & (a.x < b.x)); }

fn xir_long_min(a: xir_long, b: xir_long) -> xir_long { return select(b, a, xir_long_lt(a, b)); }

fn xir_long_max(a: xir_long, b: xir_long) -> xir_long { return select(a, b, xir_long_lt(a, b)); }

fn xir_long_within(x: xir_long, last: xir_long) -> xir_long {
  return select(x, last, (i32(x.y) < 0) | xir_long_lt(last, x));
}

// The quotient and then the remainder, of numbers that are not negative.
fn xir_long_divide(a: xir_long, b: xir_long) -> vec4<u32> {
  if ((a.y | b.y) == 0u) { return vec4(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = a;
  var rest = xir_long();
  for (var i = 0; i < 64; i++) {
    rest = xir_long_add(rest, rest) + xir_long(quotient.y >> 31u, 0u);
    let fits = !xir_long_lt(rest, b);
    quotient = xir_long_add(quotient, quotient) + xir_long(u32(fits), 0u);
    rest = select(rest, xir_long_sub(rest, b), fits);
  }
  return vec4(quotient, rest);
}

// Of a whole number that fits.
fn xir_long_of_real(x: f32) -> xir_long {
  let high = floor(abs(x) * 0x1p-32f);
  let size = xir_long(u32(abs(x) - high * 0x1p32f), u32(high));
  return select(size, xir_long_sub(xir_long(), size), x < 0.0);
}

// Rounds once: the digits that are shifted out leave their mark in the last that is kept.
fn xir_real_of_long(x: xir_long) -> f32 {
  let negative = i32(x.y) < 0;
  let size = select(x, xir_long_sub(xir_long(), x), negative);
  let spare = countLeadingZeros(size.y);
  let top = (size.y << spare) | ((size.x >> 1u) >> (31u - spare)) | u32((size.x << spare) != 0u);
  let real = select(f32(top) * bitcast<f32>((159u - spare) << 23u), f32(size.x), size.y == 0u);
  return select(real, -real, negative);
}

// The buffer in which checks report failure.
struct xir_Status { least: atomic<u32>, known: u32, words: array<u32> }

@group(0) @binding(100) var<storage, read_write> xir_status: xir_Status;

// The trips of the host's loops.
@group(0) @binding(101) var<uniform> xir_trips: array<vec4<u32>, 32>;

// Lavapipe allows a lane 65,535 trips in all. After those it ends every loop in its first trip, and says nothing.
fn xir_loops_were_cut() -> bool {
  var trips = 0u;
  loop {
    trips = trips * 3u + 1u;
    if (trips > 1u + xir_zero) { break; }
  }
  return trips == 1u;
}
