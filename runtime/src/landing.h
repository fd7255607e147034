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
  /// The ports outlive this. The first array of each of the `expected` outputs is touched in the background.
  Landing(std::span<const Port> outputs, const std::vector<int>& expected);

  /// An array of the output's type, which nobody else holds.
  Array take(int output);

 private:
  std::span<const Port> outputs_;
  std::vector<std::vector<std::shared_ptr<const Array>>> kept_;  ///< By output, the oldest first.
  std::vector<std::jthread> preparers_;
};

}  // namespace xirrt
