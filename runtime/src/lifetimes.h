// When, within one run, a target's buffers are in use.
#pragma once

#include <vector>

#include "xirrt/manifest.h"

namespace xirrt {

class Lifetimes {
 public:
  explicit Lifetimes(const Target& target);

  /// Whether a run has finished with one buffer before it touches the other. Outputs are needed to the end.
  bool endsBefore(int earlier, int later) const { return last_[earlier] < first_[later]; }

 private:
  void use(int buffer, int time);
  void note(const Step& step, int time);

  std::vector<int> first_, last_;  ///< In half steps of the target, where a loop is one step.
};

}  // namespace xirrt
