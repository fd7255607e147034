// Runs a Program in order: predicates, regions, and the freeing of dead values. What a value is, and what an
// operation does to it, is left to a Semantics; `Plain` is the simplest, and shows what one must provide.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "batch.h"
#include "evaluate.h"
#include "xir/interp/interpreter.h"
#include "xir/ir/ops.h"

namespace xir::interp {

/// The types in which a run holds its values.
struct Widths {
  bool widenFloats = false, narrowFloats = false, narrowIntegers = false;

  Scalar operator()(Scalar declared) const {
    if (widenFloats && declared == Scalar::F32) return Scalar::F64;
    if (narrowFloats && declared == Scalar::F64) return Scalar::F32;
    return narrowIntegers && declared == Scalar::I64 ? Scalar::I32 : declared;
  }
};

struct Plain {
  using Datum = Array;

  Array input(const Value& value, const Array& items) const {
    return convert(items, widths(value.type.scalar));
  }
  Array apply(const Program& program, const Value& value, Operands operands) const {
    return evaluate(program, value, operands, widths(value.type.scalar), order);
  }
  Array zeros(const Type& type) const { return interp::zeros({widths(type.scalar), type.shape}); }
  static Array itemsOf(const Array& vector, int64_t first, const Shape& shape) {
    return interp::itemsOf(vector, first, shape);
  }
  static void setItems(Array& vector, int64_t first, const Array& items) {
    interp::setItems(vector, first, items);
  }
  bool exactProducts() const { return order == Order::Any && !widths.widenFloats; }
  /// How many of a region's trips or items are run.
  static int64_t stepsOf(int64_t count) { return count; }
  /// Gives what `compute` makes of a predicate or a count, which decides how the value is found.
  template <class Compute>
  Array steer(const Array& control, const Program& /*program*/, const Value& /*value*/,
              Compute compute) const {
    return compute(singleInteger(control));
  }

  Widths widths;
  Order order = Order::Any;
};

template <class Semantics>
class Walker {
 public:
  using Datum = typename Semantics::Datum;

  explicit Walker(Semantics semantics) : semantics_(std::move(semantics)) {}

  const Semantics& semantics() const { return semantics_; }

  std::vector<Datum> run(const Program& program, std::span<const Array> inputs) {
    Frame& frame = frameOf(program);
    for (size_t i = 0; i < inputs.size(); ++i)
      frame.slots[program.inputs[i]] = semantics_.input(program.values[program.inputs[i]], inputs[i]);
    computeAll(frame);
    std::vector<Datum> outputs;
    outputs.reserve(program.outputs.size());
    for (ValueId id : program.outputs) outputs.push_back(*frame.slots[id]);
    return outputs;
  }

 private:
  static constexpr ValueId kUnread = -1;
  /// Items of an `each` that run together: enough to hide the dispatch, and few enough to stay in cache.
  static constexpr int64_t kBatch = 512;

  /// No program holds itself as a body, so one frame for each serves every call.
  struct Frame {
    const Program& program;
    std::vector<ValueId> lastReader;  ///< Past the last value for an output.
    std::vector<std::optional<Datum>> slots;
    std::vector<const Datum*> operands;  ///< Of the value in hand.
    std::vector<Datum> results;          ///< Of the last kernel, if it ran to its end.
  };

  Frame& frameOf(const Program& program) {
    if (const auto known = frames_.find(&program); known != frames_.end()) return known->second;
    const auto size = static_cast<ValueId>(program.values.size());
    Frame frame{program, std::vector(size, kUnread), std::vector<std::optional<Datum>>(size)};
    for (ValueId id = 0; id < size; ++id) {
      const Value& value = program.values[id];
      for (ValueId predicate : value.predicates) frame.lastReader[predicate] = id;
      for (int i = 0; i < std::ssize(value.operands); ++i)
        if (readsItems(value, i)) frame.lastReader[value.operands[i]] = id;
    }
    for (ValueId id : program.outputs) frame.lastReader[id] = size;
    return frames_.emplace(&program, std::move(frame)).first->second;
  }

  bool readsItems(const Value& value, int operand) {
    if (value.op != Op::Region) return operand != shapeOnlyOperand(value);
    const bool isCount = value.mode == RegionMode::RepeatDynamic && operand + 1 == std::ssize(value.operands);
    return operand == 0 || isCount || frameOf(*value.body).lastReader[value.body->inputs[operand]] != kUnread;
  }

  void computeAll(Frame& frame) {
    for (ValueId id = 0; id < std::ssize(frame.slots); ++id) {
      const Value& value = frame.program.values[id];
      const bool unread = frame.lastReader[id] == kUnread;
      if (value.op == Op::Input || (unread && (value.op == Op::Const || value.op == Op::Iota))) continue;
      frame.slots[id] = compute(frame, value, value.predicates);
      if (unread) frame.slots[id].reset();
      for (const auto* uses : {&value.operands, &value.predicates})
        for (ValueId used : *uses)
          if (frame.lastReader[used] == id) frame.slots[used].reset();
    }
  }

  Datum compute(Frame& frame, const Value& value, std::span<const ValueId> predicates) {
    if (!predicates.empty())
      return semantics_.steer(*frame.slots[predicates[0]], frame.program, value, [&](int64_t holds) {
        return holds ? compute(frame, value, predicates.subspan(1)) : semantics_.zeros(value.type);
      });
    frame.operands.clear();
    for (ValueId id : value.operands) frame.operands.push_back(frame.slots[id] ? &*frame.slots[id] : nullptr);
    switch (value.op) {
      case Op::Region: return region(frame, value);
      case Op::Kernel: return kernel(frame, value);
      case Op::Result:
        return frame.results.empty() ? semantics_.zeros(value.type)
                                     : std::move(frame.results[value.numbers[0]]);
      default: return semantics_.apply(frame.program, value, frame.operands);
    }
  }

  Datum kernel(Frame& caller, const Value& value) {
    caller.results.clear();
    if (!value.body) requireReferences(caller.program);
    Frame& body = frameOf(*value.body);
    enter(body, caller.operands);
    for (ValueId id : body.program.outputs) caller.results.push_back(*body.slots[id]);
    for (ValueId id : body.program.outputs) body.slots[id].reset();
    return std::move(caller.results[0]);
  }

  Datum region(const Frame& caller, const Value& value) {
    Frame& body = frameOf(*value.body);
    const std::vector<const Datum*>& arguments = caller.operands;
    switch (value.mode) {
      case RegionMode::Once: return call(body, arguments);
      case RegionMode::Each: return each(body, arguments, value.type);
      case RegionMode::Repeat: return repeat(body, arguments, value.numbers[0]);
      case RegionMode::RepeatDynamic: break;
    }
    return semantics_.steer(*arguments.back(), caller.program, value, [&](int64_t count) {
      if (count < 0) failCheck(caller.program, value, count);
      return repeat(body, arguments, count);
    });
  }

  void enter(Frame& body, std::span<const Datum* const> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i)
      if (const ValueId input = body.program.inputs[i]; body.lastReader[input] != kUnread)
        body.slots[input] = *arguments[i];
    computeAll(body);
  }

  Datum call(Frame& body, std::span<const Datum* const> arguments) {
    enter(body, arguments);
    return *std::exchange(body.slots[body.program.outputs[0]], std::nullopt);
  }

  Datum each(Frame& body, std::vector<const Datum*> arguments, const Type& type) {
    const Datum& vector = *arguments[0];
    Datum result = semantics_.zeros(type);
    const auto fill = [&](Frame& frame, int64_t first, const Shape& shape) {
      const Datum items = semantics_.itemsOf(vector, first, shape);
      arguments[0] = &items;
      semantics_.setItems(result, first, call(frame, arguments));
    };
    const int64_t count = Semantics::stepsOf(type.shape[0]);
    for (int64_t first = 0; first < count; first += kBatch) {
      const int64_t width = std::min(kBatch, count - first);
      if (const Program* batch = batchOf(body.program, width)) {
        try {
          fill(frameOf(*batch), first, {width});
          continue;
        } catch (const Error&) {
          // Which failure comes first, if any does, is found item by item.
        }
      }
      for (int64_t i = first; i < first + width; ++i) fill(body, i, {});
    }
    return result;
  }

  const Program* batchOf(const Program& body, int64_t width) {
    const auto [place, fresh] = batches_.try_emplace({&body, width});
    if (fresh && width > 1) place->second = batched(body, width, semantics_.exactProducts());
    return place->second ? &*place->second : nullptr;
  }

  Datum repeat(Frame& body, std::vector<const Datum*> arguments, int64_t count) {
    Datum state = *arguments[0];
    arguments[0] = &state;
    for (int64_t trip = 0; trip < Semantics::stepsOf(count); ++trip) state = call(body, arguments);
    return state;
  }

  Semantics semantics_;
  std::unordered_map<const Program*, Frame> frames_;
  std::map<std::pair<const Program*, int64_t>, std::optional<Program>> batches_;
};

extern template class Walker<Plain>;

}  // namespace xir::interp
