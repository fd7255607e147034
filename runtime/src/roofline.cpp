#include "xirrt/roofline.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "kernel_cache.h"
#include "xirrt/session.h"

namespace xirrt {
namespace {

constexpr int kWorkGroup = 64;

/// A kernel `probe(from, to)`, and what each of its work-items does.
struct Probe {
  std::string source;
  int64_t bytes;  ///< In each of the two buffers.
  double amount;  ///< Of bytes moved, or of operations.
  int64_t mostItems;
  bool fp64 = false;
};

Probe copying() {
  return {R"(kernel void probe(global const uint4* from, global uint4* to) {
               to[get_global_id(0)] = from[get_global_id(0)];
             })",
          16, 32, 1 << 24};
}

/// Six chains of 64 bytes hide a multiply-add's latency, and fit in the registers of CPUs and GPUs alike.
Probe multiplying(Scalar scalar) {
  constexpr int kChains = 6, kBytes = 64, kTrips = 1024;
  const bool fp64 = scalar == Scalar::F64;
  const int lanes = kBytes / bytesOf(scalar);
  const std::string source = fmt::format(
      R"({0}
         kernel void probe(global const {1}{2}* from, global {1}{2}* to) {{
           const {1}{2} seed = clamp(from[get_global_id(0)], ({1})0.25f, ({1})0.75f);
           const {1} k = 1 - ({1})1 / get_global_size(0);
           {1}{2} a = seed, b = seed + 1, c = seed + 2, d = seed + 3, e = seed + 4, f = seed + 5;
           for (int i = 0; i < {3}; ++i)
             a = a * k + k, b = b * k + k, c = c * k + k, d = d * k + k, e = e * k + k, f = f * k + k;
           to[get_global_id(0)] = a + b + c + d + e + f;
         }})",
      fp64 ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable" : "", fp64 ? "double" : "float", lanes, kTrips);
  return {source, kBytes, 2.0 * kChains * lanes * kTrips, 1 << 20, fp64};
}

/// Runs the kernel there and back, so that neither buffer stays on pages that were never written.
std::shared_ptr<const Bundle> bundleOf(const Probe& probe, int64_t items) {
  const auto launch = [&](int from, int to) {
    return Step{Launch{.groups = items / kWorkGroup, .arguments = {{.index = from}, {.index = to}}}};
  };
  const Buffer buffer{.bytes = items * probe.bytes};
  const auto bundle = std::make_shared<Bundle>();
  bundle->files["probe.cl"] = probe.source;
  bundle->manifest.targets.push_back({.name = "gpu",
                                      .needsFp64 = probe.fp64,
                                      .modules = {{.source = "probe.cl"}},
                                      .kernels = {{.name = "probe", .workGroup = kWorkGroup}},
                                      .buffers = {buffer, buffer},
                                      .steps = {launch(0, 1), launch(1, 0)}});
  return bundle;
}

/// The size grows until a launch is long enough, so that a slow device or a simulator is spared the largest.
double rateOf(const Probe& probe, const Device& device, const std::string& cacheFolder) {
  constexpr double kLongEnough = 0.01;
  constexpr int kRuns = 4, kGrowth = 16;
  double rate = 0, seconds = 0;
  try {
    for (int64_t items = probe.mostItems >> 12; items <= probe.mostItems && seconds < kLongEnough;
         items *= kGrowth) {
      Session session(bundleOf(probe, items), device, {.profile = true, .cacheFolder = cacheFolder});
      session.run(kRuns);
      const std::span warm = std::span(session.report().timeline).subspan(2);
      seconds = std::ranges::min(warm, {}, &Interval::seconds).seconds;
      rate = seconds > 0 ? probe.amount * static_cast<double>(items) / seconds : 0;
    }
  } catch (const Error&) {
    return 0;  // The device lacks f64, or the memory.
  }
  return rate;
}

}  // namespace

Roofline measureRoofline(const Device& device, const std::string& cacheFolder) {
  const Probe copy = copying(), f32 = multiplying(Scalar::F32), f64 = multiplying(Scalar::F64);
  const KernelCache cache(cacheFolder);
  const std::string key = KernelCache::keyOf({copy.source, f32.source, device.name, device.details});
  Roofline roofline;
  if (std::istringstream(cache.find(key).value_or("")) >> roofline.bytes >> roofline.flopsF32 >>
      roofline.flopsF64)
    return roofline;
  roofline = {rateOf(copy, device, cacheFolder), rateOf(f32, device, cacheFolder),
              rateOf(f64, device, cacheFolder)};
  // A device that was only short of memory gets another try.
  if (roofline.bytes > 0 && roofline.flopsF32 > 0)
    cache.store(key, fmt::format("{} {} {}", roofline.bytes, roofline.flopsF32, roofline.flopsF64));
  return roofline;
}

}  // namespace xirrt
