#include "xirrt/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "landing.h"
#include "xirrt/convert.h"
#include "xirrt/ports.h"

namespace xirrt {
namespace {

/// Bursts grow until they last this long, which makes their waits cheap and bounds the work lost to a
/// failure.
constexpr std::chrono::milliseconds kLongBurst{10};

bool isSingleInteger(const Type& type) { return isInteger(type.scalar) && type.count() == 1; }

void requireType(const Port& port, const Array& array, std::string_view what) {
  if (array.type() == port.type) return;
  throw Error(
      fmt::format("{} %{} is {}, but the array is {}", what, port.name, port.type.str(), array.type().str()));
}

}  // namespace

Session::Session(std::shared_ptr<const Bundle> bundle, const Device& device, const LoadOptions& options)
    : bundle_(std::move(bundle)),
      landing_(std::make_shared<Landing>(manifest().outputs,
                                         device.distant ? options.downloads : std::vector<int>())),
      executor_(device.load(*bundle_, options)),
      target_(report().target),
      inputs_(manifest().inputs.size()) {}

void Session::bind(int input, const Array& array, Binding binding) {
  const Port& port = portAt(manifest().inputs, input, "input");
  requireType(port, array, "input");
  if (port.type.scalar == Scalar::Bool &&
      std::ranges::any_of(array.items<uint8_t>(), [](uint8_t item) { return item > 1; }))
    throw Error(fmt::format("input %{} is {}, but an item is neither 0 nor 1", port.name, port.type.str()));
  beginBinding(input);
  executor_->upload(input, array, binding);
  inputs_[input].bound = true;
  if (isSingleInteger(port.type))
    inputs_[input].value = convertItems(array, Scalar::I64, "").items<int64_t>()[0];
}

void Session::bindBuffer(int input, NativeBuffer buffer) {
  portAt(manifest().inputs, input, "input");
  beginBinding(input);
  executor_->adopt(input, buffer);
  inputs_[input].bound = true;
}

void Session::unbind(int input) {
  portAt(manifest().inputs, input, "input");
  beginBinding(input);
  executor_->release(input);
}

/// The input counts as unbound meanwhile, since a failed upload may leave part of an array behind.
void Session::beginBinding(int input) {
  carryIfDue();
  hasOutputs_ = false;
  inputs_[input] = {};
}

const Port& Session::steadyInput(int input) const {
  const Port& port = portAt(manifest().inputs, input, "input");
  if (std::ranges::count(links_, input, &Link::input) > 0)
    throw Error(fmt::format("input %{} is already carried", port.name));
  if (std::ranges::count(counters_, input, &Counter::input) > 0)
    throw Error(fmt::format("input %{} already advances", port.name));
  return port;
}

void Session::carry(int output, int input) {
  const Port &from = portAt(manifest().outputs, output, "output"), &to = steadyInput(input);
  if (from.type != to.type || from.deviceScalar != to.deviceScalar) {
    throw Error(fmt::format("output %{} is {}, so it cannot be carried to input %{}, which is {}", from.name,
                            from.type.str(), to.name, to.type.str()));
  }
  carryIfDue();
  links_.push_back({output, input});
}

void Session::advance(int input, int64_t step) {
  const Port& port = steadyInput(input);
  if (!isSingleInteger(port.type))
    throw Error(
        fmt::format("input %{} is {}, but only a single integer can advance", port.name, port.type.str()));
  counters_.push_back({input, step});
}

void Session::run(int64_t times) {
  if (const auto unbound = std::ranges::find(inputs_, false, &Input::bound); unbound != inputs_.end()) {
    throw Error(
        fmt::format("input %{} {}", manifest().inputs[unbound - inputs_.begin()].name,
                    unbound->lost ? "was lost when the device failed; bind it again" : "is not bound"));
  }
  for (const Counter& counter : counters_)
    if (!inputs_[counter.input].value)
      throw Error(fmt::format("input %{} advances, so it cannot be a device's buffer",
                              manifest().inputs[counter.input].name));
  if (times < 1) return;
  if (!inputsChange()) return void(runBurst(times));
  while (times > 0) {
    const auto start = std::chrono::steady_clock::now();
    const int64_t runs = runBurst(std::min(times, burst_));
    if (runs == burst_ && std::chrono::steady_clock::now() - start < kLongBurst) burst_ *= 2;
    times -= runs;
  }
}

// A failure is seen only at the end of a burst, when later runs have replaced its inputs. Runs are
// deterministic, so going through the burst again from its first inputs, one run at a time, finds it.
int64_t Session::runBurst(int64_t most) {
  hasOutputs_ = false;
  changeInputs();
  std::optional<std::vector<Input>> first;
  if (most > 1 && inputsChange()) first = inputs_;
  const auto [runs, passed] = tryRuns(most);
  if (passed) {
    noteRun();
    hasOutputs_ = true;
    runs_ += runs;
    return runs;
  }
  if (!first) throw CheckFailed(executor_->diagnose());
  inputs_ = std::move(*first);
  for (int64_t i = 0; i < runs; ++i) runBurst(1);
  return runs;
}

/// Gives the number of runs, and whether all their checks passed.
std::pair<int64_t, bool> Session::tryRuns(int64_t most) {
  try {
    if (most > 1 && inputsChange()) executor_->checkpoint();
    executor_->start();
    int64_t runs = 1;
    for (; runs < most && std::ranges::all_of(counters_, [&](auto& c) { return nextValue(c).has_value(); });
         ++runs) {
      noteRun();
      changeInputs();
      executor_->start();
    }
    return {runs, executor_->finish()};
  } catch (...) {
    abandonRuns();
    throw;
  }
}

/// Nobody knows how far the queued runs got, and to go on from there would give wrong results unseen.
void Session::abandonRuns() {
  carryDue_ = false;
  for (const Link& link : links_) inputs_[link.input] = {.lost = true};
  for (const Counter& counter : counters_) inputs_[counter.input] = {.lost = true};
  try {
    executor_->finish();
  } catch (const Error&) {
    // The first fault is the one to report.
  }
}

void Session::noteRun() {
  carryDue_ = !links_.empty();
  for (const Counter& counter : counters_) inputs_[counter.input].stepDue = true;
}

void Session::carryIfDue() {
  if (!std::exchange(carryDue_, false)) return;
  hasOutputs_ = false;
  try {
    executor_->carry(links_);
  } catch (...) {
    abandonRuns();
    throw;
  }
}

void Session::changeInputs() {
  carryIfDue();
  for (const Counter& counter : counters_) {
    Input& input = inputs_[counter.input];
    if (!input.stepDue) continue;
    const Port& port = manifest().inputs[counter.input];
    const std::optional<int64_t> next = nextValue(counter);
    if (!next) {
      throw Error(fmt::format("input %{} is {}, and advancing it by {} overflows {}", port.name, *input.value,
                              counter.step, nameOf(port.deviceScalar)));
    }
    const Array wide(Type{Scalar::I64, port.type.shape});
    wide.items<int64_t>()[0] = *next;
    executor_->upload(counter.input, convertItems(wide, port.type.scalar, ""), Binding::Share);
    input = {true, next};
  }
}

std::optional<int64_t> Session::nextValue(const Counter& counter) const {
  int64_t next = 0;
  if (__builtin_add_overflow(*inputs_[counter.input].value, counter.step, &next)) return std::nullopt;
  if (manifest().inputs[counter.input].deviceScalar == Scalar::I32 && !std::in_range<int32_t>(next))
    return std::nullopt;
  return next;
}

const Port& Session::finishedOutput(int index) const {
  const Port& port = portAt(manifest().outputs, index, "output");
  if (!hasOutputs_) throw Error(fmt::format("output %{} has no value until a run succeeds", port.name));
  return port;
}

Array Session::output(int index) {
  finishedOutput(index);
  if (std::optional<Array> items = executor_->handOver(index, links_)) return *items;
  Array items = landing_->take(index);
  executor_->download(index, items);
  return items;
}

std::vector<Array> Session::outputs() {
  std::vector<Array> all(manifest().outputs.size());
  for (int i = 0; i < std::ssize(all); ++i) all[i] = output(i);
  return all;
}

void Session::read(int index, const Array& into) {
  requireType(finishedOutput(index), into, "output");
  executor_->download(index, into);
}

NativeBuffer Session::outputBuffer(int index) {
  finishedOutput(index);
  return executor_->outputBuffer(index);
}

void Session::copyOutput(int index, NativeBuffer to) {
  finishedOutput(index);
  executor_->copyOutput(index, to);
}

}  // namespace xirrt
