#include "xir/interp/device.h"

#include <algorithm>
#include <utility>

#include "../peak.h"
#include "xir/interp/interpreter.h"
#include "xir/ir/parser.h"
#include "xirrt/convert.h"

namespace xir {
namespace {

using xirrt::Bundle;
using xirrt::Port;

/// A bundle's program, and a place for each of its arguments.
class Call {
 public:
  explicit Call(const Bundle& bundle) {
    const xirrt::Manifest& manifest = bundle.manifest;
    if (manifest.program.empty()) throw Error("the bundle holds no program for the interpreter");
    program_ = parse(bundle.files.at(manifest.program), manifest.program);
    requireReferences(program_);
    require(program_.inputs.size() == manifest.inputs.size() + manifest.frozen.size());
    arguments_.resize(program_.inputs.size());

    std::vector<bool> frozen(arguments_.size());
    for (const xirrt::FrozenInput& input : manifest.frozen) {
      require(typeOf(program_.inputs[input.position]) == input.type);
      const Array& items = arguments_[input.position] = Array(input.type);
      std::ranges::copy(std::as_bytes(std::span(bundle.files.at(input.file))), items.bytes().begin());
      frozen[input.position] = true;
    }
    std::vector<ValueId> open;
    for (size_t position = 0; position < frozen.size(); ++position) {
      if (frozen[position]) continue;
      positions_.push_back(position);
      open.push_back(program_.inputs[position]);
    }
    require(agree(open, manifest.inputs) && agree(program_.outputs, manifest.outputs));
  }

  void bind(size_t input, const Array& array) { arguments_[positions_[input]] = array; }
  void restore(std::vector<Array> arguments) { arguments_ = std::move(arguments); }
  const Program& program() const { return program_; }
  std::span<const Array> arguments() const { return arguments_; }

 private:
  static void require(bool holds) {
    if (!holds) throw Error("the bundle's program and its manifest disagree about the inputs or outputs");
  }

  const Type& typeOf(ValueId value) const { return program_.values[value].type; }

  bool agree(std::span<const ValueId> values, std::span<const Port> ports) const {
    return std::ranges::equal(values, ports,
                              [&](ValueId value, const Port& port) { return typeOf(value) == port.type; });
  }

  Program program_;
  std::vector<Array> arguments_;
  std::vector<size_t> positions_;  ///< Of the bundle's inputs, among the arguments.
};

class Interpreter final : public xirrt::Executor {
 public:
  explicit Interpreter(const Bundle& bundle) : call_(bundle), order_(bundle.manifest.order) {
    interp::requireRoom(call_.program(), {.order = order_});
  }

  void upload(int input, const Array& array, xirrt::Binding binding) override {
    call_.bind(input, binding == xirrt::Binding::Share ? array : copyOf(array));
  }

  void release(int input) override {
    call_.bind(input, {});
    outputs_.clear();
  }

  /// An output may lie in an input's memory, which is the caller's again once that input is rebound.
  void carry(std::span<const xirrt::Link> links) override {
    if (failure_) return;
    for (const xirrt::Link& link : links) call_.bind(link.input, copyOf(outputs_[link.output]));
  }

  void checkpoint() override { checkpoint_.emplace(call_.arguments().begin(), call_.arguments().end()); }

  void start() override {
    if (failure_) return;
    outputs_.clear();
    try {
      outputs_ = interpret(call_.program(), call_.arguments(), order_);
    } catch (const Error& fault) {
      failure_ = fault.what();
    }
  }

  bool finish() override {
    if (failure_ && checkpoint_) call_.restore(std::move(*checkpoint_));
    checkpoint_.reset();
    finished_ = std::exchange(failure_, std::nullopt);
    return !finished_;
  }

  std::string diagnose() override { return finished_.value(); }

  void download(int output, const Array& into) override {
    std::ranges::copy(outputs_[output].bytes(), into.bytes().begin());
  }

  const xirrt::Report& report() override { return report_; }

 private:
  Call call_;
  Order order_;
  std::vector<Array> outputs_;
  std::optional<std::vector<Array>> checkpoint_;
  std::optional<std::string> failure_, finished_;  ///< Since the last `finish`, and before it.
  xirrt::Report report_{.target = "interp"};
};

}  // namespace

xirrt::Device interpreterDevice() {
  return {
      "interp", "the interpreter", "the reference; needs no driver",
      [](const Bundle& bundle, const xirrt::LoadOptions&) { return std::make_unique<Interpreter>(bundle); }};
}

CheckReport checkOutputs(const Bundle& bundle, std::span<const Array> inputs, std::span<const Array> got,
                         std::optional<double> tolerance) {
  const xirrt::Manifest& manifest = bundle.manifest;
  Call call(bundle);
  for (size_t input = 0; input < inputs.size(); ++input) call.bind(input, inputs[input]);
  return check(call.program(), call.arguments(), got,
               {.tolerance = tolerance,
                .floatsNarrowed = manifest.floatsNarrowed,
                .integersNarrowed = manifest.integersNarrowed,
                .order = manifest.order});
}

}  // namespace xir
