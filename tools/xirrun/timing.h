// The host's clock: the phases of one xirrun, and resident runs timed as a benchmark.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include "xirrt/session.h"

namespace xirrun {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Phase {
  std::string_view name;
  double start = 0, seconds = 0;
  int64_t bytes = 0;  ///< That it moved.
};

/// Phases that follow one another without gaps, from when this was made.
class Phases {
 public:
  /// Ends the phase that began with the last call, and gives it.
  Phase end(std::string_view name, int64_t bytes = 0);
  const std::vector<Phase>& all() const { return phases_; }

 private:
  Stopwatch watch_;
  std::vector<Phase> phases_;
};

/// On a terminal, shows a line that the next call replaces, and that is erased when all are done.
void showProgress(std::string_view what, int64_t done, int64_t all);

/// Shows a terminal the progress of runs, once they have taken long.
class Pace {
 public:
  explicit Pace(int64_t all);
  /// How many runs to make, up to `most`, before the next `show`.
  int64_t next(int64_t done, int64_t most) const;
  void show(int64_t done);

 private:
  int64_t all_;
  bool terminal_;
  Stopwatch watch_;
  double shownAt_ = 0;
};

/// The median of the seconds per run, over bursts of ten runs and one wait.
double benchmark(xirrt::Session& session);

}  // namespace xirrun
