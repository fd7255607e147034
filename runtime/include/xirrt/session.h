// A bundle resident on a device: bind inputs, run any number of times, read outputs. Inputs stay on the
// device until they are bound again. Sessions are independent, and each is used by one thread at a time.
#pragma once

#include <memory>
#include <vector>

#include "xirrt/device.h"

namespace xirrt {

class Session {
 public:
  /// Builds the kernels and allocates the memory. The bundle is a valid one, such as `decodeBundle` gives.
  Session(std::shared_ptr<const Bundle> bundle, const Device& device, const LoadOptions& options = {});

  /// Inputs count from 0. The session may share the array's storage until the input is bound again.
  void bind(int input, const Array& array);

  /// Queues `times` runs and waits once. A failed check is an Error with the program's own message; there are
  /// then no outputs, but the session can run again.
  void run(int64_t times = 1);

  /// Outputs count from 0, and are those of the last run, provided that nothing has been bound since.
  Array output(int index);

  const Manifest& manifest() const { return bundle_->manifest; }
  const Report& report() const { return executor_->report(); }

 private:
  std::shared_ptr<const Bundle> bundle_;
  std::unique_ptr<Executor> executor_;
  std::vector<bool> bound_;
  bool hasOutputs_ = false;
};

}  // namespace xirrt
