// The host memory that outputs are downloaded to. Page faults make a download into fresh memory less than
// half as fast as the bus, so a large array is used again once the caller has let go of it.
#pragma once

#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "xirrt/manifest.h"

namespace xirrt {

class Landing {
 public:
  /// The ports outlive this. The first array of each of the `expected` outputs is made in the background.
  Landing(std::span<const Port> outputs, std::vector<int> expected);

  /// An array of the output's type, which nobody else holds.
  Array take(int output);

 private:
  void prepare(const std::vector<int>& expected, const std::stop_token& stop);

  std::span<const Port> outputs_;
  std::vector<std::vector<std::shared_ptr<const Array>>> kept_;  ///< By output, the oldest first.
  std::jthread preparer_;                                        ///< `kept_` is its own while it runs.
};

}  // namespace xirrt
