#include "timing.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace xirrun {
namespace {

constexpr double kQuietSeconds = 1, kSecondsPerUpdate = 0.1;

}  // namespace

Phase Phases::end(std::string_view name, int64_t bytes) {
  const double start = phases_.empty() ? 0 : phases_.back().start + phases_.back().seconds;
  return phases_.emplace_back(Phase{name, start, watch_.seconds() - start, bytes});
}

void showProgress(std::string_view what, int64_t done, int64_t all) {
  if (::isatty(STDERR_FILENO) == 0) return;
  // Erases the line, and leaves the cursor at its start.
  fmt::print(stderr, "\x1b[K{}\r", done < all ? fmt::format("{} {} of {}", what, done, all) : "");
}

Pace::Pace(int64_t all) : all_(all), terminal_(::isatty(STDERR_FILENO) != 0) {}

int64_t Pace::next(int64_t done, int64_t most) const {
  if (!terminal_) return most;
  const double paced = done == 0 ? 0 : kSecondsPerUpdate * static_cast<double>(done) / watch_.seconds();
  return std::clamp<int64_t>(static_cast<int64_t>(paced), 1, most);
}

void Pace::show(int64_t done) {
  const double now = watch_.seconds();
  if (all_ == 1 || now < kQuietSeconds || (done < all_ && now - shownAt_ < kSecondsPerUpdate / 2)) return;
  shownAt_ = now;
  showProgress("run", done, all_);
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
