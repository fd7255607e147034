#include "graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "bounds.h"
#include "xir/interp/interpreter.h"
#include "xir/ir/ops.h"
#include "xir/ir/typing.h"

namespace xir::xetal {
namespace {

constexpr size_t kMostValues = size_t{1} << 20;
/// Items computed at compile time, for one value and for the whole program.
constexpr double kMostWork = 1 << 22, kMostWorkInAll = 1 << 26;
constexpr size_t kMostSpent = size_t{256} << 20;
/// Nested loops that are each tried as a region, and then written out, multiply their attempts.
constexpr int kMostAbandoned = 1 << 16;
constexpr int64_t kMostFoldedOperand = 1024;

double workOf(const Program& program, const Value& value) {
  constexpr double kOverhead = 16;
  const auto operand = [&](int i) -> const Type& { return program.values[value.operands[i]].type; };
  const auto items = static_cast<double>(value.type.count());
  if (value.op == Op::Reduce) return static_cast<double>(operand(0).count());
  if (value.op == Op::Matmul) return items * static_cast<double>(operand(0).shape.back());
  if (!value.body) return items;
  if (value.mode == RegionMode::RepeatDynamic) return kMostWorkInAll;
  double trip = 0;
  for (const Value& inner : value.body->values) trip += kOverhead + workOf(*value.body, inner);
  return trip * (value.mode == RegionMode::Each ? items : static_cast<double>(value.numbers[0]));
}

/// Whether the schedule's `order` has a say in the bits.
bool dependsOnOrder(const Value& value) {
  return isFloat(value.type.scalar) && (value.op == Op::Reduce || value.op == Op::Matmul ||
                                        (value.op == Op::Map && value.fn >= Fn::Pow && value.fn <= Fn::Cos));
}

std::string shortly(const Place& place) {
  return fmt::format("{}:{}:{}", place.file->shortName, place.position.line, place.position.column);
}

}  // namespace

Graph::Branch::~Branch() {
  graph_.predicate_ = predicate_;
  graph_.contexts_.resize(contexts_);
}

void Graph::Branch::assume(ValueId condition) {
  const ValueId outer = graph_.predicate_;
  graph_.predicate_ =
      outer < 0 ? condition : graph_.add({.op = Op::Map, .operands = {outer, condition}, .fn = Fn::And});
  graph_.contexts_.push_back(++graph_.lastContext_);
}

bool Graph::isOpen(int context) const {
  return std::binary_search(contexts_.begin(), contexts_.end(), context);
}

std::string Graph::diagnostic(std::string_view problem) const {
  std::string text = diagnosticAt(
      site.place, fmt::format("{}{}{}", site.primitive, site.primitive.empty() ? "" : ": ", problem));
  const Place& from = site.place.file->isLibrary ? site.caller : site.root;
  if (from.file != site.place.file || from.position.line != site.place.position.line)
    text += '\n' + diagnosticAt(from, "reached from here", "note");
  return text;
}

std::string Graph::failure(std::string_view problem) const {
  const bool called = site.place.file != site.caller.file && site.place.file->isLibrary;
  return fmt::format("{}{}: {}{}{}", shortly(site.place),
                     called ? ", called from " + shortly(site.caller) : "", site.primitive,
                     site.primitive.empty() ? "" : ": ", problem);
}

void Graph::setType(Value& value) const {
  try {
    value.type = inferType(all_, value);
  } catch (const TypeError& error) {
    // What is left to XIR's rules is its limits. Its names for the operation and operands would only confuse.
    const std::string_view rule = std::string_view(error.what()).substr(titleOf(value).size() + 2);
    fail(rule.substr(0, rule.find("; %")));
  }
}

ValueId Graph::add(Value value) {
  setType(value);
  const bool folds = !value.operands.empty() && !value.body && value.type.count() <= kFewItems &&
                     !dependsOnOrder(value) && std::ranges::all_of(value.operands, [&](ValueId id) {
                       return all_.values[id].op == Op::Const && count(id) <= kMostFoldedOperand;
                     });
  if (!folds) return append(std::move(value));
  Array items;
  try {
    items = compute(value);
  } catch (const Error&) {
    return append(std::move(value));  // The run will report it, if it gets this far.
  }
  return constant(items);
}

ValueId Graph::addUnfolded(Value value) {
  setType(value);
  return append(std::move(value));
}

void Graph::spend(size_t bytes) {
  spent_ += bytes;
  if (spent_ > kMostSpent)
    fail(fmt::format("the program unfolds into more than {} MiB of names, texts and static lists",
                     kMostSpent >> 20));
}

ValueId Graph::append(Value value) {
  spend(value.message.size());
  if (nodes_.size() == kMostValues)
    fail(fmt::format("the program unfolds into more than {} values", kMostValues));
  const auto id = static_cast<ValueId>(nodes_.size());
  Node node{.knowledge = value.op == Op::Input ? Knowledge::Dynamic : Knowledge::Pending,
            .place = site.place};
  for (const ValueId operand : value.operands)
    if (nodes_[operand].knowledge == Knowledge::Dynamic) node.knowledge = Knowledge::Dynamic;
  node.checks = value.body ? holdsCheck(value) : !value.message.empty();
  if ((node.checks || value.body) && predicate_ >= 0) value.predicates = {predicate_};
  value.position = (site.place.file->isLibrary ? site.caller : site.place).position;
  if (value.op != Op::Const && value.op != Op::Iota) scope_.values.push_back(id);
  bounds_.push_back(lowerBound(all_, bounds_, value));
  nodes_.push_back(node);
  all_.values.push_back(std::move(value));
  return id;
}

ValueId Graph::constant(const Array& items) {
  const auto make = [&] { return append({.type = items.type(), .op = Op::Const, .items = items}); };
  if (!items.type().shape.empty()) return make();
  uint64_t bits = 0;
  std::memcpy(&bits, items.bytes().data(), items.bytes().size());
  const std::pair key(items.type().scalar, bits);
  const auto found = singles_.find(key);
  return found != singles_.end() ? found->second : singles_[key] = make();
}

ValueId Graph::named(ValueId id, std::string_view name, Claim claim) {
  if (all_.values[id].op == Op::Const && rank(id) == 0) {
    if (claim < Claim::Result || claim <= nodes_[id].claim) return id;
    id = append(all_.values[id]);
  }
  if (claim <= nodes_[id].claim) return id;
  spend(name.size());
  nodes_[id].claim = claim;
  all_.values[id].name = name.substr(name.find(':') + 1);
  return id;
}

Array Graph::compute(const Value& value) const {
  if (value.op == Op::Const && value.items.type() == value.type) return value.items;
  Program single;
  for (const ValueId id : value.operands) {
    const Value& operand = all_.values[id];
    single.values.push_back({.type = operand.type,
                             .op = Op::Const,
                             .items = operand.op == Op::Const ? operand.items : *nodes_[id].items});
  }
  single.outputs = {static_cast<ValueId>(single.values.size())};
  Value& copy = single.values.emplace_back(value);
  // Where the predicate is false, nothing reads the value.
  copy.predicates.clear();
  for (size_t i = 0; i < copy.operands.size(); ++i) copy.operands[i] = static_cast<ValueId>(i);
  return interpret(single, {})[0];
}

/// Its operands are settled.
void Graph::settle(ValueId id) {
  Node& node = nodes_[id];
  for (const ValueId operand : all_.values[id].operands) {
    if (nodes_[operand].knowledge <= node.knowledge) continue;
    node.knowledge = nodes_[operand].knowledge;
    node.failure = nodes_[operand].failure;
  }
  if (node.knowledge != Knowledge::Pending) return;
  const double work = workOf(all_, all_.values[id]);
  if (work > kMostWork || (work_ + work > kMostWorkInAll && work > kFewItems)) {
    node.knowledge = Knowledge::Costly;
    return;
  }
  work_ += work;
  try {
    node.items = &items_.emplace_back(compute(all_.values[id]));
    node.knowledge = Knowledge::Known;
    node.checks = false;
  } catch (const Error& error) {
    node.knowledge = Knowledge::Failed;
    node.failure = &failures_.emplace_back(error.what());
  }
}

const Array* Graph::known(ValueId id) {
  const auto pending = [&](ValueId other) { return nodes_[other].knowledge == Knowledge::Pending; };
  for (std::vector<ValueId> stack = {id}; !stack.empty();) {
    const ValueId next = stack.back();
    const size_t size = stack.size();
    if (pending(next)) std::ranges::copy_if(all_.values[next].operands, std::back_inserter(stack), pending);
    if (stack.size() > size) continue;
    stack.pop_back();
    if (pending(next)) settle(next);
  }
  return nodes_[id].items;
}

Array Graph::need(ValueId id, std::string_view what) {
  if (const Array* items = known(id)) {
    spend(items->bytes().size());
    return *items;
  }
  const Node& node = nodes_[id];
  const std::string problem = fmt::format("{} must be known at compile time, but ", what);
  if (node.knowledge == Knowledge::Dynamic) failNotStatic(problem + "depends on run-time data");
  fail(problem + (node.failure ? "fails: " + *node.failure : "takes too much work to find"));
}

Graph::Scope Graph::trace(const Type& input, const std::function<ValueId(ValueId)>& body) {
  if (abandoned_ >= kMostAbandoned)
    fail(fmt::format("loops are written out more than {} times", kMostAbandoned));
  const Level level(regions_);
  const Branch branch(*this);
  predicate_ = -1;
  contexts_.push_back(++lastContext_);
  Scope outer = std::exchange(scope_, {});
  try {
    if (regions_ > kMaxNesting) failNotStatic(fmt::format("loops nest more than {} deep", kMaxNesting));
    scope_.output = body(addUnfolded({.type = input, .op = Op::Input}));
  } catch (...) {
    ++abandoned_;
    scope_ = std::move(outer);
    throw;
  }
  return std::exchange(scope_, std::move(outer));
}

}  // namespace xir::xetal
