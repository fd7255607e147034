#include "timing.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace xirrun {

Phase Phases::end(std::string_view name, int64_t bytes) {
  const double start = phases_.empty() ? 0 : phases_.back().start + phases_.back().seconds;
  return phases_.emplace_back(Phase{name, start, watch_.seconds() - start, bytes});
}

void showProgress(std::string_view what, int64_t done, int64_t all) {
  if (::isatty(STDERR_FILENO) == 0) return;
  // Erases the line, and leaves the cursor at its start.
  fmt::print(stderr, "\x1b[K{}\r", done < all ? fmt::format("{} {} of {}", what, done, all) : "");
}

void repeatRuns(xirrt::Session& session, int64_t times) {
  if (::isatty(STDERR_FILENO) == 0) return session.run(times);
  constexpr double kQuietSeconds = 1, kSecondsPerUpdate = 0.1;
  const Stopwatch watch;
  for (int64_t done = 0; done < times;) {
    const auto paced =
        static_cast<int64_t>(done == 0 ? 0 : kSecondsPerUpdate * static_cast<double>(done) / watch.seconds());
    const int64_t runs = std::clamp<int64_t>(paced, 1, times - done);
    session.run(runs);
    done += runs;
    if (times > 1 && watch.seconds() >= kQuietSeconds) showProgress("run", done, times);
  }
}

double benchmark(xirrt::Session& session) {
  constexpr int kBurst = 10;
  // This is long enough for a GPU's clock to rise, and as long as the benchmarks' peers are given, which
  // matters once a card nears its power limit. A slow program gets a few bursts, and a very slow one only
  // one.
  constexpr double kLeastSeconds = 0.15, kMostSeconds = 5;
  constexpr size_t kEnoughBursts = 5;
  std::vector<double> times;
  const Stopwatch whole;
  do {
    const Stopwatch burst;
    session.run(kBurst);
    times.push_back(burst.seconds() / kBurst);
  } while (whole.seconds() < (times.size() < kEnoughBursts ? kMostSeconds : kLeastSeconds));
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

}  // namespace xirrun
