// A bundle resident on a device: bind inputs, run any number of times, read outputs. Inputs stay on the
// device until they are bound again. Sessions are independent, and each is used by one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "xirrt/device.h"

namespace xirrt {

class Landing;

/// A run-time check failed. The message is the program's own.
class CheckFailed : public Error {
 public:
  using Error::Error;
};

/// Inputs and outputs count from 0.
class Session {
 public:
  /// Builds the kernels and allocates the memory. The bundle is a valid one, such as `decodeBundle` gives.
  Session(std::shared_ptr<const Bundle> bundle, const Device& device, const LoadOptions& options = {});

  void bind(int input, const Array& array, Binding binding = Binding::Share);
  /// Every run reads the input from the caller's own buffer, which holds items of the port's `deviceScalar`.
  void bindBuffer(int input, NativeBuffer buffer);
  /// Lets go of the array or buffer that the input shares.
  void unbind(int input);

  /// These two say how an input changes after each later run that succeeds, unless it is then bound anew. It
  /// takes the value of an output, or, if it is a single integer, grows by `step`.
  void carry(int output, int input);
  void advance(int input, int64_t step);

  /// Runs `times` times, and waits only now and then. After a failure there are no outputs. If a check
  /// failed, the inputs are those of the first run that failed, so the session can go on from there. If the
  /// device did, those that are carried or advance must be bound again.
  void run(int64_t times = 1);
  /// How many runs have succeeded.
  int64_t runs() const { return runs_; }

  /// An output of the last run, provided that nothing has been bound since. The caller may write to its
  /// items, and no later run does.
  Array output(int index);
  std::vector<Array> outputs();
  /// One, into an array of the output's type.
  void read(int index, const Array& into);
  /// The buffer that begins with that output, until the next `bind` or `run`.
  NativeBuffer outputBuffer(int index);
  /// Queues a copy of the output, as its `deviceScalar`, to the caller's own buffer.
  void copyOutput(int index, NativeBuffer to);

  const Bundle& bundle() const { return *bundle_; }
  const Manifest& manifest() const { return bundle_->manifest; }
  const std::string& target() const { return target_; }
  const Report& report() const { return executor_->report(); }

 private:
  struct Input {
    bool bound = false;
    std::optional<int64_t> value;  ///< Of a single integer that the host gave.
    bool stepDue = false;
    bool lost = false;  ///< Why it is not bound.
  };
  struct Counter {
    int input;
    int64_t step;
  };

  void beginBinding(int input);
  const Port& steadyInput(int input) const;
  const Port& finishedOutput(int index) const;
  int64_t runBurst(int64_t most);
  std::pair<int64_t, bool> tryRuns(int64_t most);
  void abandonRuns();
  bool inputsChange() const { return !links_.empty() || !counters_.empty(); }
  void noteRun();
  void carryIfDue();
  void changeInputs();
  std::optional<int64_t> nextValue(const Counter& counter) const;

  std::shared_ptr<const Bundle> bundle_;
  std::shared_ptr<Landing> landing_;  ///< It starts before the device does.
  std::unique_ptr<Executor> executor_;
  std::string target_;
  std::vector<Input> inputs_;
  std::vector<Link> links_;
  std::vector<Counter> counters_;
  /// Inputs change only when the next run needs them, since an output may be an input's own buffer.
  bool carryDue_ = false;
  bool hasOutputs_ = false;
  int64_t runs_ = 0;
  int64_t burst_ = 2;  ///< Runs on changing inputs between two waits.
};

}  // namespace xirrt
