#include "xirrt/session.h"

#include <fmt/format.h>

#include <algorithm>

namespace xirrt {
namespace {

const Port& portAt(const std::vector<Port>& ports, int index, std::string_view what) {
  if (index >= 0 && index < std::ssize(ports)) return ports[index];
  throw Error(fmt::format("there is no {} {}; the program has {}", what, int64_t{index} + 1, ports.size()));
}

}  // namespace

Session::Session(std::shared_ptr<const Bundle> bundle, const Device& device, const LoadOptions& options)
    : bundle_(std::move(bundle)),
      executor_(device.load(*bundle_, options)),
      bound_(manifest().inputs.size()) {}

void Session::bind(int input, const Array& array) {
  const Port& port = portAt(manifest().inputs, input, "input");
  if (array.type() != port.type)
    throw Error(
        fmt::format("input %{} is {}, but the array is {}", port.name, port.type.str(), array.type().str()));
  hasOutputs_ = false;
  // A failed upload may leave part of an array behind.
  bound_[input] = false;
  executor_->upload(input, array);
  bound_[input] = true;
}

void Session::run(int64_t times) {
  if (const auto unbound = std::find(bound_.begin(), bound_.end(), false); unbound != bound_.end())
    throw Error(fmt::format("input %{} is not bound", manifest().inputs[unbound - bound_.begin()].name));
  if (times < 1) return;
  hasOutputs_ = false;
  for (int64_t i = 0; i < times; ++i) executor_->start();
  executor_->wait();
  hasOutputs_ = true;
}

Array Session::output(int index) {
  const Port& port = portAt(manifest().outputs, index, "output");
  if (!hasOutputs_) throw Error(fmt::format("output %{} has no value until a run succeeds", port.name));
  return executor_->download(index);
}

}  // namespace xirrt
