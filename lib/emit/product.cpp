// The three spellings of a tile product: by a warp group, by a warp, and plainly. `TileProduct` gives the
// layout.
#include <fmt/format.h>

#include "spelling.h"

namespace xir {
namespace {

bool usesWarpGroup(const Device& device, const TileProduct& product) {
  return device.matrix == MatrixUnit::WarpGroup && !product.plain && product.sums->type == Scalar::F32;
}

std::string sumOperands(const TileProduct& product, const std::string& sums, char access) {
  std::vector<std::string> operands;
  for (int64_t i = 0; i < product.sums->size; ++i)
    operands.push_back(fmt::format("\"{}f\"({}[{}])", access, sums, i));
  return fmt::to_string(fmt::join(operands, ", "));
}

/// One statement holds the whole product, so that nothing can be scheduled between its instructions.
std::string byWarpGroup(const TileProduct& product, const ProductText& text) {
  const int64_t sums = product.sums->size;
  const auto registers = [](int64_t first, int64_t count) {
    std::vector<std::string> names;
    for (int64_t i = first; i < first + count; ++i) names.push_back(fmt::format("%{}", i));
    return fmt::format("{{{}}}", fmt::join(names, ", "));
  };
  std::string lines = "__asm__ volatile(\"{ .reg .b64 tile; wgmma.fence.sync.aligned;\\n\"\n";
  for (size_t term = 0; term < product.offsets.size(); ++term) {
    lines += fmt::format(
        "  \"add.s64 tile, %{}, {}; wgmma.mma_async.sync.aligned.m64n{}{} {}, {}, tile, {:d}, "
        "1, 1{};\\n\"\n",
        sums + int64_t(text.left.size()), product.offsets[term] / 4, 2 * sums,
        product.halves ? "k16.f32.f16.f16" : "k8.f32.tf32.tf32", registers(0, sums),
        registers(sums + 4 * int64_t(term), 4), term > 0 || product.accumulates, product.halves ? ", 0" : "");
  }
  std::string left;
  for (const std::string& item : text.left) left += fmt::format("\"r\"(as_uint({})), ", item);
  // In units of 16 bytes: the address, the step to the next four terms, and the step to the next eight
  // columns.
  const int64_t strides = product.columns << 16 | int64_t(8) << 32;
  return lines + fmt::format(
                     "  \"wgmma.commit_group.sync.aligned; }}\"\n  : {}\n  : {}\"l\"({}UL | "
                     "(uint)(size_t)({} + {}) >> 4)\n  : \"memory\");\n",
                     sumOperands(product, text.sums, product.accumulates ? '+' : '='), left, strides,
                     text.right, text.offset);
}

/// Terms go outermost, so that no instruction waits for the one before it.
std::string byWarp(Helpers& helpers, const TileProduct& product, const ProductText& text) {
  const Scalar type = product.sums->type;
  const size_t together = type == Scalar::F64 && product.offsets.size() % 2 == 0 ? 2 : 1;
  const std::string sums =
      fmt::format("{0}[4 * t], {0}[4 * t + 1], {0}[4 * t + 2], {0}[4 * t + 3]", text.sums);
  std::string lines;
  for (size_t term = 0; term < product.offsets.size(); term += together) {
    std::vector<std::string> right;
    for (const int64_t offset : std::span(product.offsets).subspan(term, together)) {
      right.push_back(type == Scalar::F32
                          ? fmt::format("right[{}], right[{}]", offset, offset + 4 * product.columns)
                          : fmt::format("right[{0}].s0, right[{0}].s1", offset / 2));
    }
    lines += fmt::format(R"(#pragma unroll
for (int t = 0; t < {0}; ++t) {{
  local const {1}* right = (local const {1}*)({2} + {3}) + t * 32 + get_local_id(0) % 32;
  const {4} c = {5}(({4})({6}), {7}, {8});
  {9}[4 * t] = c.s0, {9}[4 * t + 1] = c.s1, {9}[4 * t + 2] = c.s2, {9}[4 * t + 3] = c.s3;
}}
)",
                         product.sums->size / 4, typeName(type, type == Scalar::F32 ? 1 : 2), text.right,
                         text.offset, typeName(type, 4), helpers.mma(type, together),
                         term > 0 || product.accumulates ? sums : "0",
                         fmt::join(std::span(text.left).subspan(4 * term, 4 * together), ", "),
                         fmt::join(right, ", "), text.sums);
  }
  return lines;
}

std::string plainly(Helpers& helpers, const TileProduct& product, const ProductText& text) {
  const Scalar type = product.sums->type;
  const bool shuffles = helpers.device().ptx;
  // Like the real one, an emulated unit drops the bits that tf32 lacks, and rounds each instruction's sum
  // toward zero.
  const bool truncates = !product.plain && type == Scalar::F32;
  const std::string each = fmt::format("    for (int i = 0; i < {}; ++i) ", product.sums->size);
  const std::string widen =
      fmt::format("    double wide[{}];\n{}wide[i] = {}[i];\n", product.sums->size, each, text.sums);
  const std::string narrow = fmt::format("{}{}[i] = convert_float_rtz(wide[i]);\n", each, text.sums);
  const auto seen = [&](const std::string& item) {
    if (product.halves) return fmt::format("{}({}, step % 2)", helpers.halfOf(), item);
    return truncates ? fmt::format("as_float(as_int({}) & -0x2000)", item) : item;
  };
  const auto left = [&](int half) {
    return seen(shuffles ? fmt::format("{}(left[term * 4 + k / 4 * 2 + {}], k % 4)",
                                       helpers.shuffle(type, Helpers::Exchange::Quad), half)
                         : fmt::format("{}[(get_local_id(0) / 4 * 4 + k % 4) * 4 + k / 4 * 2 + {}]",
                                       exchangeName(type), half));
  };
  const std::string clear = fmt::format("  #pragma unroll\n  for (int i = 0; i < {}; ++i) {}[i] = -0.0f;\n",
                                        product.sums->size, text.sums);
  const std::string exchange = fmt::format(
      "    barrier(CLK_LOCAL_MEM_FENCE);\n    for (int i = 0; i < 4; ++i) {}[get_local_id(0) * 4 + i] = "
      "left[term * 4 + i];\n"
      "    barrier(CLK_LOCAL_MEM_FENCE);\n",
      exchangeName(type));
  return fmt::format(
      R"({{
  const {type} left[] = {{{left}}};
  const int offsets[] = {{{offsets}}};
{clear}  #pragma unroll 1
  for (int term = 0; term < {terms}; ++term) {{
{exchange}{widen}    #pragma unroll 1
    for (int step = 0; step < 8 * {parts}; ++step) {{
      const int k = step / {parts};
      const {sum} upper = {upper}, lower = {lower};
      local const {type}* right = {right} + {offset} + offsets[term] + {place} + get_local_id(0) % 4 * 2 * {run};
      #pragma unroll{unroll}
      for (int i = 0; i < {count}; ++i) {{
        const {sum} item = {item};
        {sums}[i / 2 * 4 + i % 2] = fma(upper, item, {sums}[i / 2 * 4 + i % 2]);
        {sums}[i / 2 * 4 + i % 2 + 2] = fma(lower, item, {sums}[i / 2 * 4 + i % 2 + 2]);
      }}
    }}
{narrow}  }}
}}
)",
      fmt::arg("sum", typeName(truncates ? Scalar::F64 : type)), fmt::arg("widen", truncates ? widen : ""),
      fmt::arg("narrow", truncates ? narrow : ""), fmt::arg("type", typeName(type)),
      fmt::arg("left", fmt::to_string(fmt::join(text.left, ", "))),
      fmt::arg("offsets", fmt::to_string(fmt::join(product.offsets, ", "))),
      fmt::arg("clear", product.accumulates ? "" : clear), fmt::arg("terms", product.offsets.size()),
      fmt::arg("exchange", shuffles ? "" : exchange), fmt::arg("upper", left(0)), fmt::arg("lower", left(1)),
      fmt::arg("right", text.right), fmt::arg("offset", text.offset), fmt::arg("run", termsInRun(type)),
      fmt::arg("place", type == Scalar::F32 ? fmt::format("k / 4 * {} + k % 4", 4 * product.columns)
                                            : "k % 4 * 2 + k / 4"),
      fmt::arg("unroll", shuffles ? "" : " 1"), fmt::arg("count", product.sums->size / 2),
      fmt::arg("parts", product.halves ? 2 : 1),
      fmt::arg("item", seen(fmt::format("right[(i / 2 * 8 + i % 2) * {}]", termsInRun(type)))),
      fmt::arg("sums", truncates ? "wide" : text.sums));
}

}  // namespace

std::string spellMultiply(Helpers& helpers, const TileProduct& product, const ProductText& text) {
  if (product.plain || helpers.device().matrix == MatrixUnit::Emulated)
    return plainly(helpers, product, text);
  return usesWarpGroup(helpers.device(), product) ? byWarpGroup(product, text)
                                                  : byWarp(helpers, product, text);
}

std::string spellAwait(const Device& device, const TileProduct& product, const std::string& sums) {
  if (!usesWarpGroup(device, product)) return {};
  return fmt::format("__asm__ volatile(\"wgmma.wait_group.sync.aligned 0;\"\n  : {}\n  :\n  : \"memory\");\n",
                     sumOperands(product, sums, '+'));
}

}  // namespace xir
