// A compiled case with its expected results: run on a device, or kept in a folder for a machine that has only
// the runtime.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xirrt/session.h"

namespace xir::property {

/// A failure's text, or outputs with a bound on each item's error.
struct Expectation {
  std::optional<std::string> failure;
  std::vector<xirrt::Array> outputs, radii;
  bool exact = false;  ///< Every bit must agree, but for a NaN's.
};

struct Trial {
  std::shared_ptr<const xirrt::Bundle> bundle;
  std::vector<xirrt::Array> inputs;
  Expectation expected;
};

/// What a run gave: a failure's text, or outputs.
struct Outcome {
  std::optional<std::string> failure;
  std::vector<xirrt::Array> outputs;
};

/// How the outcome departs from what is expected, if it does.
std::optional<std::string> findMismatch(const Outcome& outcome, const Expectation& expected);

class TrialRunner {
 public:
  TrialRunner(xirrt::Device device, xirrt::LoadOptions options)
      : device_(std::move(device)), options_(std::move(options)) {}

  const std::string& deviceName() const { return device_.name; }
  /// Runs twice in one session, since a run must leave nothing behind that changes the next.
  std::optional<std::string> run(const Trial& trial);

 private:
  xirrt::Device device_;
  xirrt::LoadOptions options_;
  /// Open until the next is, which saves making the device's context again.
  std::unique_ptr<xirrt::Session> session_;
};

/// The mismatch that `attempt` gives, or what it throws: a refusal to compile or load is a fault as well.
std::optional<std::string> faultOf(const std::function<std::optional<std::string>()>& attempt);

/// As `input-1.npy` and so on.
void writeArrays(const std::filesystem::path& folder, const std::string& stem,
                 std::span<const xirrt::Array> arrays);
void writeTrial(const std::filesystem::path& folder, const Trial& trial);
Trial readTrial(const std::filesystem::path& folder);

}  // namespace xir::property
