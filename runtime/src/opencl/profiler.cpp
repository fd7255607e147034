#include "profiler.h"

namespace xirrt::opencl {
namespace {

/// About as many as a trace viewer opens in a moment. The totals go on counting.
constexpr size_t kMostIntervals = 200'000;

cl_ulong nanosecondsAt(const Event& event, cl_profiling_info moment) {
  return query<cl_ulong>("clGetEventProfilingInfo", clGetEventProfilingInfo, event.get(), moment);
}

double secondsBetween(cl_ulong start, cl_ulong end) {
  return end > start ? static_cast<double>(end - start) * 1e-9 : 0;
}

}  // namespace

void Profiler::collect(Report& report) {
  for (const auto& [launch, event] : std::exchange(pending_, {})) {
    if (!origin_) origin_ = nanosecondsAt(event, CL_PROFILING_COMMAND_QUEUED);
    const cl_ulong start = nanosecondsAt(event, CL_PROFILING_COMMAND_START);
    const double seconds = secondsBetween(start, nanosecondsAt(event, CL_PROFILING_COMMAND_END));
    ++report.times[launch].count;
    report.times[launch].seconds += seconds;
    if (report.timeline.size() < kMostIntervals)
      report.timeline.push_back({launch, secondsBetween(*origin_, start), seconds});
  }
}

}  // namespace xirrt::opencl
