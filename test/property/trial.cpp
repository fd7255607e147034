#include "trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "xirrt/array_file.h"
#include "xirrt/print.h"

namespace xir::property {
namespace {

using std::filesystem::path;
using xirrt::Array;

/// The bounds are for the program as written. A compiler may also move factors across a sum and rescale a
/// softmax, which round a few times more.
constexpr double kFloatAllowance = 4;

template <class T>
bool isWithin(T got, T expected, double radius, bool exact) {
  if (exact)
    return got == expected ? std::signbit(got) == std::signbit(expected)
                           : std::isnan(got) && std::isnan(expected);
  if (got == expected || std::isinf(radius) || (std::isnan(got) && std::isnan(expected))) return true;
  const double allowed = std::is_floating_point_v<T> ? kFloatAllowance * radius : radius;
  return radius > 0 && std::abs(static_cast<double>(got) - static_cast<double>(expected)) <= allowed;
}

std::optional<std::string> findWrongItems(const Array& got, const Array& expected,
                                          std::span<const double> radii, bool exact) {
  if (got.type() != expected.type())
    return fmt::format("is {}, not {}", got.type().str(), expected.type().str());
  int64_t wrong = 0, first = 0;
  withType(got.type().scalar, [&]<class T>(T) {
    const std::span<T> a = got.items<T>(), b = expected.items<T>();
    for (int64_t i = 0; i < std::ssize(a); ++i)
      if (!isWithin(a[i], b[i], radii[i], exact) && wrong++ == 0) first = i;
  });
  if (wrong == 0) return std::nullopt;
  return fmt::format("has {} of {} items wrong; item {} is {}, not {} within {:.2g}", wrong, radii.size(),
                     xirrt::formatPosition(got.type().shape, first), formatItem(got, first),
                     formatItem(expected, first), radii[first]);
}

Outcome outcomeOf(xirrt::Session& session, std::span<const Array> inputs) {
  for (int i = 0; i < std::ssize(inputs); ++i) session.bind(i, inputs[i]);
  try {
    session.run();
  } catch (const xirrt::Error& error) {
    return {error.what()};
  }
  Outcome outcome;
  for (int i = 0; i < std::ssize(session.manifest().outputs); ++i)
    outcome.outputs.push_back(session.output(i));
  return outcome;
}

path arrayPath(const path& folder, const std::string& stem, size_t index) {
  return folder / fmt::format("{}-{}.npy", stem, index + 1);
}

std::vector<Array> readArrays(const path& folder, const std::string& stem, std::span<const xirrt::Port> ports,
                              std::optional<xirrt::Scalar> scalar = {}) {
  std::vector<Array> arrays;
  for (const xirrt::Port& port : ports) {
    const path file = arrayPath(folder, stem, arrays.size());
    arrays.push_back(decodeArray(xirrt::mapFile(file), file,
                                 {scalar.value_or(port.type.scalar), port.type.shape}, port.name));
  }
  return arrays;
}

}  // namespace

std::optional<std::string> findMismatch(const Outcome& outcome, const Expectation& expected) {
  if (outcome.failure != expected.failure) {
    const auto describe = [](const std::optional<std::string>& failure) {
      return failure ? fmt::format("the failure '{}'", *failure) : "outputs";
    };
    return fmt::format("expected {}, but got {}", describe(expected.failure), describe(outcome.failure));
  }
  for (size_t i = 0; i < expected.outputs.size(); ++i)
    if (const auto fault = findWrongItems(outcome.outputs.at(i), expected.outputs[i],
                                          expected.radii[i].items<double>(), expected.exact))
      return fmt::format("output {} {}", i + 1, *fault);
  return std::nullopt;
}

std::optional<std::string> TrialRunner::run(const Trial& trial) {
  session_ = std::make_unique<xirrt::Session>(trial.bundle, device_, options_);
  const Outcome first = outcomeOf(*session_, trial.inputs);
  if (auto mismatch = findMismatch(first, trial.expected)) return mismatch;
  const Outcome second = outcomeOf(*session_, trial.inputs);
  const auto sameBits = [](const Array& a, const Array& b) {
    return std::ranges::equal(a.bytes(), b.bytes());
  };
  if (second.failure == first.failure && std::ranges::equal(first.outputs, second.outputs, sameBits))
    return std::nullopt;
  return "a second run differs from the first";
}

std::optional<std::string> faultOf(const std::function<std::optional<std::string>()>& attempt) {
  try {
    return attempt();
  } catch (const std::exception& error) {
    return fmt::format("threw: {}", error.what());
  }
}

void writeArrays(const path& folder, const std::string& stem, std::span<const Array> arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) writeArray(arrayPath(folder, stem, i), arrays[i]);
}

void writeTrial(const path& folder, const Trial& trial) {
  xirrt::writeFile(folder / "case.bundle", encodeBundle(*trial.bundle));
  writeArrays(folder, "input", trial.inputs);
  writeArrays(folder, "expected", trial.expected.outputs);
  writeArrays(folder, "radius", trial.expected.radii);
  if (trial.expected.failure) xirrt::writeFile(folder / "failure.txt", *trial.expected.failure);
}

Trial readTrial(const path& folder) {
  const path file = folder / "case.bundle";
  Trial trial{std::make_shared<const xirrt::Bundle>(xirrt::decodeBundle(xirrt::readFile(file), file))};
  const xirrt::Manifest& manifest = trial.bundle->manifest;
  trial.inputs = readArrays(folder, "input", manifest.inputs);
  if (exists(folder / "failure.txt"))
    trial.expected.failure = xirrt::readFile(folder / "failure.txt");
  else
    trial.expected = {{},
                      readArrays(folder, "expected", manifest.outputs),
                      readArrays(folder, "radius", manifest.outputs, xirrt::Scalar::F64),
                      isFixed(manifest.order)};
  return trial;
}

}  // namespace xir::property
