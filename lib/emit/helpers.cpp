// The helper functions that OpenCL C kernels call.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "spelling.h"

namespace xir {
namespace {

/// Calls `item` with 0 .. count - 1, and joins what it gives.
template <class Item>
std::string listOf(size_t count, std::string_view separator, Item&& item) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += (i ? std::string(separator) : "") + item(i);
  return text;
}

std::string numbered(size_t count, std::string_view pattern, std::string_view separator = ", ") {
  return listOf(count, separator, [&](size_t i) { return fmt::format(fmt::runtime(pattern), i); });
}

/// Vector `v` of those that interleave the first half of the array `from` with the second, within runs. It is
/// made of whole swizzles, which drivers keep as shuffles. One takes two vectors of at most eight items.
std::string interleaved(const std::string& from, size_t v, size_t run, Scalar type, int lanes) {
  const size_t piece = std::min(lanes, 8);
  const std::string picks = listOf(piece, "", [&](size_t i) {
    return fmt::format("{:x}", i % 2 * piece + i / run * run + v % 2 * run / 2 + i % run / 2);
  });
  const auto swizzle = [&](size_t half) {
    const char* part = lanes <= 8 ? "" : half ? ".hi" : ".lo";
    return fmt::format("(({0})({1}[{2}]{4}, {1}[{3}]{4})).s{5}", typeName(type, int(2 * piece)), from, v / 2,
                       v / 2 + run / 2, part, picks);
  };
  return fmt::format("    ({})({})", typeName(type, lanes), listOf(lanes / piece, ", ", swizzle));
}

}  // namespace

std::string Helpers::define(std::string name, std::string_view definition) {
  definitions_.try_emplace(name, definition);
  return name;
}

// PoCL's own takes the items out one by one. LLVM knows this form, and makes one test of it.
std::string Helpers::any(const std::string& mask, int width) {
  const std::string name = fmt::format("xir_any{}", width);
  std::string body;
  for (int half = width / 2; half > 0; half /= 2)
    body +=
        fmt::format("  const {0} m{1} = m{2}.lo | m{2}.hi;\n", typeName(Scalar::I32, half), half, 2 * half);
  define(name,
         fmt::format("__attribute__((always_inline)) bool {0}(int{1} m{1}) {{\n{2}  return m1 < 0;\n}}\n",
                     name, width, body));
  return fmt::format("{}({})", name, mask);
}

std::string Helpers::isRun(Scalar offset, int lanes, int step) {
  const std::string steps = listOf(lanes, ", ", [&](size_t lane) { return std::to_string(lane * step); });
  const std::string differs = fmt::format("at != at.s0 + ({})({})", typeName(offset, lanes), steps);
  return "!" + any(offset == Scalar::I64 ? converted(differs, Scalar::I32, lanes) : differs, lanes);
}

// The buffer holds a ticket counter, and for each number the launch that last took it and the thread that
// did. A launch uses up a fixed count of tickets, which so tell its own number. The stack's address tells the
// thread. There are as many numbers as work-groups, so one is always left.
std::string Helpers::claim() {
  return define("xir_claim", fmt::format(R"(int xir_claim(volatile global uint* claims, uint groups) {{
  const uint ticket = atomic_inc(claims);
  if (ticket % {0} == groups - 1) atomic_add(claims, {0} - groups);
  const uint launch = ticket / {0} + 1, thread = (uint)((size_t)&ticket >> 16);
  volatile global uint *launches = claims + 1, *threads = launches + groups;
  for (uint i = 0; i < groups; ++i) {{
    if (atomic_or(threads + i, 0) == thread && atomic_xchg(launches + i, launch) != launch) return i;
  }}
  uint i = groups - 1;
  while (atomic_xchg(launches + i, launch) == launch && i > 0) --i;
  atomic_xchg(threads + i, thread);
  return i;
}}
)",
                                         kMostClaims));
}

// OpenCL's own does nothing on PoCL. Only drivers that compile for the processor itself define these names.
std::string Helpers::prefetch() {
  return define("xir_prefetch",
                R"(__attribute__((always_inline)) void xir_prefetch(global const void* array, long bytes) {
#if defined(__x86_64__) || defined(__aarch64__)
  __builtin_prefetch((const void*)((size_t)array + bytes), 0, 2);
#endif
}
)");
}

// Launches have one dimension. Each use has its own number, since a compiler merges tests that are the same.
std::string Helpers::always() {
  return define("XIR_ALWAYS", R"(#ifdef __NV_CL_C_VERSION
#define XIR_ALWAYS(number) (get_group_id(1) != (number))
#else
#define XIR_ALWAYS(number) true
#endif
)");
}

// LLVM would make a select for each part of a conjunction, where the device chains comparisons for nothing.
std::string Helpers::wholeSelect() {
  return define("xir_select", R"(float xir_select(bool condition, float a, float b) {
  float y;
  __asm__("{ .reg .pred p; setp.ne.b32 p, %1, 0; selp.f32 %0, %2, %3, p; }" : "=f"(y) : "r"((int)condition), "f"(a), "f"(b));
  return y;
}
)");
}

// Only bytes may be read and written as another type.
std::string Helpers::packHalves() {
  return define("xir_pack_halves", fmt::format(R"(float xir_pack_halves(float low, float high) {{
  {}
  return as_float(word);
}}
)",
                                               device_.ptx ? R"(uint word;
  __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));)"
                                                           : R"(uchar4 word;
  vstore_half2_rte((float2)(low, high), 0, (private half*)&word);)"));
}

std::string Helpers::halfOf() {
  return define("xir_half", R"(float xir_half(float word, int which) {
  const uchar4 bytes = as_uchar4(word);
  return vload_half(which, (private const half*)&bytes);
}
)");
}

// OpenCL's `fmin` and `fmax` may give either zero. PTX's put -0.0 below +0.0.
std::string Helpers::signedExtreme(Operator op, Scalar type, int width) {
  const std::string real = typeName(type, width), name = fmt::format("xir_{}_{}", nameOf(op), real);
  const std::string body =
      device_.ptx ? fmt::format(
                        "{0} y;\n  __asm__(\"{1}.{2} %0, %1, %2;\" : \"={3}\"(y) : \"{3}\"(a), "
                        "\"{3}\"(b));\n  return y;",
                        real, nameOf(op), nameOf(type), real[0])
                  : fmt::format("return a == b ? as_{0}(as_{1}(a) {2} as_{1}(b)) : f{3}(a, b);", real,
                                typeName(type == Scalar::F32 ? Scalar::I32 : Scalar::I64, width),
                                op == Operator::Min ? '|' : '&', nameOf(op));
  return define(name, fmt::format("__attribute__((always_inline)) {0} {1}({0} a, {0} b) {{\n  {2}\n}}\n",
                                  real, name, body));
}

std::string Helpers::approximate(std::string_view name, std::string_view instruction, int operands) {
  const std::string full = fmt::format("xir_loose_{}", name);
  return define(
      full, fmt::format(
                "float {}({}) {{\n  float y;\n  __asm__(\"{}.f32 {};\" : \"=f\"(y) : {});\n  return y;\n}}\n",
                full, numbered(operands, "float x{}"), instruction, numbered(operands + 1, "%{}"),
                numbered(operands, "\"f\"(x{})")));
}

// The protocol is that of `xirrt::Site`: status[0] is the least next word, and status[1] counts the known
// ones.
std::string Helpers::report(size_t numbers, int lanes) {
  const std::string name = fmt::format("xir_report{}", numbers);
  if (lanes > 1) {
    const std::string each = listOf(lanes, "", [&](size_t lane) {
      return fmt::format("  if (mask.s{0:x}) {1}(status, {2});\n", lane, report(numbers, 1),
                         listOf(numbers, ", ", [&](size_t i) { return fmt::format("k{}.s{:x}", i, lane); }));
    });
    const std::string all = fmt::format("{}_x{}", name, lanes);
    return define(
        all, fmt::format(
                 "__attribute__((noinline)) void {}(volatile global uint* status, int{} mask, {}) {{\n{}}}\n",
                 all, lanes, numbered(numbers, typeName(Scalar::I64, lanes) + " k{}"), each));
  }
  return define(name, fmt::format(R"(__attribute__((noinline)) void {0}(volatile global uint* status, {1}) {{
  const uint words[] = {{{2}}};
  const uint known = status[1];
  if (known >= {3}) return;
  for (uint i = 0; i < known; ++i) {{
    if (words[i] != status[2 + i]) return;
  }}
  atomic_min(status, words[known]);
}}
)",
                                  name, numbered(numbers, "long k{}"),
                                  numbered(numbers, "(uint)(k{0} >> 32), (uint)k{0}"), 2 * numbers));
}

std::string Helpers::settled(size_t numbers) {
  const std::string name = fmt::format("xir_settled{}", numbers);
  return define(name, fmt::format(R"(__attribute__((noinline)) bool {0}(volatile global uint* status, {1}) {{
  const uint words[] = {{{2}}};
  const uint known = status[1];
  for (uint i = 0; i < known && i < {3}; ++i) {{
    if (words[i] != status[2 + i]) return words[i] > status[2 + i];
  }}
  const uint least = atomic_or(status, 0);
  return known < {3} && least != UINT_MAX && words[known] >= least;
}}
)",
                                  name, numbered(numbers, "long k{}"),
                                  numbered(numbers, "(uint)(k{0} >> 32), (uint)k{0}"), 2 * numbers));
}

// Drivers spell `vloadn` item by item, and their optimisers then share the items of overlapping loads.
std::string Helpers::unaligned(Memory::Space space, const std::string& item, int width,
                               const std::string& address) {
  const std::string name = define(
      fmt::format("xir__{}{}", item, width),
      fmt::format("typedef struct __attribute__((packed)) {{ {0}{1} v; }} xir__{0}{1};\n", item, width));
  return fmt::format("(({} {}*)({}))->v", spaceName(space), name, address);
}

// LLVM 15 may misplace items that it merges into wider loads and then repeats, so those are volatile.
std::string Helpers::gather(Memory::Space space, const std::string& item, Scalar offset, int lanes,
                            bool contiguous, bool repeats) {
  const std::string name =
      fmt::format("xir_{}_{}_{}{}_{}{}", contiguous ? "load" : "gather", spaceName(space), item, lanes,
                  typeName(offset), repeats ? "_apart" : "");
  const std::string apart =
      repeats ? fmt::format("  volatile {} const {}* items = base;\n", spaceName(space), item) : "";
  // The arm of a `concat` that is not chosen holds every lane at its end.
  const std::string whole =
      contiguous
          ? fmt::format("  if ({}) return {};\n  if ({}) return base[at.s0];\n", isRun(offset, lanes, 1),
                        unaligned(space, item, lanes, "base + at.s0"), isRun(offset, lanes, 0))
          : "";
  return define(name, fmt::format("__attribute__((always_inline)) {0}{1} {2}({3} const {0}* base, {4} at) "
                                  "{{\n{5}  return ({0}{1})({6});\n}}\n",
                                  item, lanes, name, spaceName(space), typeName(offset, lanes), whole + apart,
                                  numbered(lanes, repeats ? "items[at.s{:x}]" : "base[at.s{:x}]")));
}

// Drivers would interleave the stores of several vectors, which keeps them all live, unless they are
// volatile.
std::string Helpers::scatter(Memory::Space space, const std::string& item, Scalar offset, int lanes) {
  const std::string name =
      fmt::format("xir_store_{}_{}{}_{}", spaceName(space), item, lanes, typeName(offset));
  return define(
      name,
      fmt::format(
          R"(__attribute__((always_inline)) void {0}({1} {2}* base, {3} at, {2}{4} values, int{4} mask) {{
  if (!{8} && {5}) {{
    {7} = values;
    return;
  }}
  for (int i = 0; i < {4}; ++i) {{
    if (((int*)&mask)[i]) (({9}{1} {2}*)base)[(({6}*)&at)[i]] = (({2}*)&values)[i];
  }}
}}
)",
          name, spaceName(space), item, typeName(offset, lanes), lanes, isRun(offset, lanes, 1),
          typeName(offset), unaligned(space, item, lanes, "base + at.s0"), any("~mask", lanes),
          space == Memory::Space::Global ? "volatile " : ""));
}

// Each 16 bytes of a vector hold one lane's run, so that squares turn within them, where shuffles are cheap.
std::string Helpers::turn(bool loads, Scalar type, Scalar offset, int lanes) {
  const size_t run = 16 / bytesOf(type), squares = lanes / run;
  const std::string vector = typeName(type, lanes);
  std::string body;
  // Interleaving the vectors, once for each bit of `run`, transposes them.
  std::string from = loads ? "runs" : "items";
  for (size_t bit = 1; bit < run; bit *= 2) {
    const std::string to = fmt::format("mixed{}", bit);
    const auto mixed = [&](size_t v) { return interleaved(from, v, run, type, lanes); };
    body += fmt::format("  const {} {}[] = {{\n{}}};\n", vector, to, listOf(run, ",\n", mixed));
    from = to;
  }
  const std::string name = fmt::format("xir_turn_{}_{}_{}", loads ? "in" : "out", vector, typeName(offset));
  const auto runOf = [&](size_t lane) {
    return unaligned(Memory::Space::Global, typeName(type), int(run), fmt::format("base + at.s{:x}", lane));
  };
  const auto each = [&](size_t lane) {
    const std::string items =
        listOf(run, "", [&](size_t i) { return fmt::format("{:x}", lane / run * run + i); });
    return fmt::format("  if (mask.s{:x}) {} = {}[{}].s{};\n", lane, runOf(lane), from, lane % run, items);
  };
  if (!loads) {
    return define(name, fmt::format("__attribute__((always_inline)) void {}(global {}* base, {} at, const "
                                    "{}* items, int{} mask) {{\n{}{}}}\n",
                                    name, typeName(type), typeName(offset, lanes), vector, lanes, body,
                                    listOf(lanes, "", each)));
  }
  const std::string runs = listOf(run, ",\n", [&](size_t v) {
    return fmt::format("    ({})({})", vector,
                       listOf(squares, ", ", [&](size_t square) { return runOf(square * run + v); }));
  });
  return define(name, fmt::format("__attribute__((always_inline)) void {0}(global const {1}* base, {2} at, "
                                  "{3}* items) {{\n  const {3} runs[] = {{\n{4}}};\n{5}{6}}}\n",
                                  name, typeName(type), typeName(offset, lanes), vector, runs, body,
                                  numbered(run, "  items[{0}] = " + from + "[{0}];\n", "")));
}

std::string Helpers::shuffle(Scalar type, Exchange exchange) {
  static constexpr std::array kNames = {"xir_shuffle", "xir_from_warp", "xir_from_quad"};
  static constexpr std::array kForms = {"bfly.b32 %0, %1, %2, 0x1f", "idx.b32 %0, %1, %2, 0x1f",
                                        "idx.b32 %0, %1, %2, 0x1c1f"};
  const std::string word = kNames[size_t(exchange)];
  define(word, fmt::format("uint {}(uint x, int lane) {{\n  uint y;\n  __asm__ volatile(\"shfl.sync.{}, "
                           "-1;\" : \"=r\"(y) : \"r\"(x), \"r\"(lane));\n  return y;\n}}\n",
                           word, kForms[size_t(exchange)]));
  const std::string_view body = type == Scalar::Bool ? "{1}(x, lane) != 0"
                                : bytesOf(type) == 4
                                    ? "as_{0}({1}(as_uint(x), lane))"
                                    : "as_{0}((uint2)({1}(as_uint2(x).x, lane), {1}(as_uint2(x).y, lane)))";
  const std::string name = word + "_" + typeName(type);
  return define(name, fmt::format("{0} {1}({0} x, int lane) {{ return {2}; }}\n", typeName(type), name,
                                  fmt::format(fmt::runtime(body), typeName(type), word)));
}

std::string Helpers::copy(Scalar type, int width) {
  const std::string name = "xir_copy_" + typeName(type, width);
  const int bytes = width * bytesOf(type);
  const std::string body =
      device_.ptx
          ? fmt::format(
                R"(__asm__ volatile("{{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.{}.shared.global.L2::256B [%0], [%1], {}; }}"
                   : : "r"((uint)(size_t)to), "l"(from), "r"((int)wanted) : "memory");)",
                bytes == 16 ? "cg" : "ca", bytes)
          : fmt::format("if (wanted) *(local {0}*)to = *(global const {0}*)from;", typeName(type, width));
  return define(
      name, fmt::format("void {0}(local {1}* to, global const {1}* from, bool wanted) {{\n  {2}\n}}\n", name,
                        typeName(type), body));
}

// Without Hopper's bulk copies, a fetch is over before it returns, and the next barrier makes it seen.
std::string Helpers::signal() {
  return define(
      "xir_signal",
      fmt::format("void xir_signal(local long* signal) {{\n{}}}\n",
                  device_.matrix != MatrixUnit::WarpGroup ? "" : R"(  if (get_local_id(0) != 0) return;
  __asm__ volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;" : : "r"((uint)(size_t)signal) : "memory");
)"));
}

std::string Helpers::fetch(Scalar type) {
  const std::string name = "xir_fetch_" + typeName(type);
  return define(name,
                fmt::format("void {0}(local {1}* to, global const {1}* from, int items, local long* signal) "
                            "{{\n  if (get_local_id(0) != 0) return;\n{2}}}\n",
                            name, typeName(type),
                            device_.matrix != MatrixUnit::WarpGroup
                                ? "  for (int i = 0; i < items; ++i) to[i] = from[i];\n"
                                : R"(  __asm__ volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
                   "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                   : : "r"((uint)(size_t)to), "l"(from), "r"((uint)(items * sizeof *to)), "r"((uint)(size_t)signal) : "memory");
)"));
}

std::string Helpers::receive() {
  return define(
      "xir_receive",
      fmt::format(
          "void xir_receive(local long* signal, int parity) {{\n{}}}\n",
          device_.matrix != MatrixUnit::WarpGroup
              ? ""
              : R"(  __asm__ volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }"
                   : : "r"((uint)(size_t)signal), "r"(parity) : "memory");
)"));
}

std::string Helpers::mma(Scalar type, size_t terms) {
  const std::string item = typeName(type);
  std::string body;
  if (type == Scalar::F64 && device_.matrix == MatrixUnit::Warp) {
    for (size_t i = 0; i < 4 * terms; ++i) {
      body += fmt::format(
          R"(  __asm__ volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{%0, %1}}, {{%2}}, {{%3}}, {{%0, %1}};"
                   : "+d"(c{}), "+d"(c{}) : "d"(a{}), "d"(b{}));
)",
          i % 2 * 2, i % 2 * 2 + 1, i, i / 2);
    }
  } else {
    const bool single = type == Scalar::F32;
    const auto registers = [](size_t first, size_t count) {
      return listOf(count, ", ", [&](size_t i) { return fmt::format("%{}", first + i); });
    };
    body = fmt::format(
        R"(  __asm__ volatile("mma.sync.aligned.m16n8k{0}.row.col.{1} {{{2}}}, {{{3}}}, {{{4}}}, {{{2}}};"
                   : {5}
                   : {6}, {7});
)",
        8 * terms, single ? "f32.tf32.tf32.f32" : "f64.f64.f64.f64", registers(0, 4), registers(4, 4 * terms),
        registers(4 + 4 * terms, 2 * terms), numbered(4, single ? "\"+f\"(c{})" : "\"+d\"(c{})"),
        numbered(4 * terms, single ? "\"r\"(as_uint(a{}))" : "\"d\"(a{})"),
        numbered(2 * terms, single ? "\"r\"(as_uint(b{}))" : "\"d\"(b{})"));
  }
  const std::string name = fmt::format("xir_mma{}_{}", 8 * terms, item);
  return define(
      name,
      fmt::format("{0}4 {1}({0}4 c, {2}, {3}) {{\n  {0} {4};\n{5}  return ({0}4)(c0, c1, c2, c3);\n}}\n",
                  item, name, numbered(4 * terms, item + " a{}"), numbered(2 * terms, item + " b{}"),
                  numbered(4, "c{0} = c.s{0}"), body));
}

}  // namespace xir
