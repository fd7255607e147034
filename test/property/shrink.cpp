#include "shrink.h"

#include <algorithm>
#include <ranges>

#include "builder.h"
#include "xir/interp/interpreter.h"
#include "xir/simplify/simplify.h"

namespace xir::property {
namespace {

using Edit = std::function<void(Program&)>;

/// Every accepted edit lowers this, so shrinking ends.
int64_t weightOf(const Program& program) {
  int64_t weight = std::ssize(program.outputs);
  for (const Value& value : program.values) {
    weight += value.operands.empty() ? 1 : 4 + std::ssize(value.predicates);
    if (value.body)
      weight += weightOf(*value.body) + (value.mode == RegionMode::Repeat ? value.numbers[0] : 0);
  }
  return weight;
}

void makeConstant(Value& value, int item) {
  const Array items = makeArray({value.type.scalar, {}}, [&](int64_t) { return item; });
  value = {.name = value.name, .type = value.type, .op = Op::Const, .items = items};
}

void replaceUses(Program& program, ValueId from, ValueId to) {
  std::ranges::replace(program.outputs, from, to);
  for (Value& value : program.values) std::ranges::replace(value.operands, from, to);
}

/// Edits that keep the types of a program's inputs and outputs, later values first since they free the most.
void addValueEdits(const Program& program, std::vector<Edit>& edits) {
  for (auto id = static_cast<ValueId>(program.values.size()); id-- > 0;) {
    const Value& value = program.values[id];
    if (value.operands.empty()) continue;
    for (int item : {0, 1}) edits.emplace_back([id, item](Program& p) { makeConstant(p.values[id], item); });
    for (ValueId operand : value.operands)
      if (program.values[operand].type == value.type)
        edits.emplace_back([id, operand](Program& p) { replaceUses(p, id, operand); });
    if (!value.predicates.empty())
      edits.emplace_back([id](Program& p) { p.values[id].predicates.pop_back(); });
    if (!value.body) continue;
    if (value.mode == RegionMode::Repeat)
      edits.emplace_back([id](Program& p) { p.values[id].numbers[0] /= 2; });
    std::vector<Edit> inner;
    addValueEdits(*value.body, inner);
    for (Edit& edit : inner)
      edits.emplace_back([id, edit = std::move(edit)](Program& p) {
        Program body = *p.values[id].body;
        edit(body);
        p.values[id].body = std::make_shared<const Program>(std::move(body));
      });
  }
}

/// Makes `id` the only output, and silences every later check.
void endAt(Program& program, ValueId id) {
  for (Value& later : std::span(program.values).subspan(id + 1))
    if (!later.operands.empty()) makeConstant(later, 1);
  program.outputs = {id};
}

/// Turns a computed value into an input that holds the same items, unless the run fails before it.
void supplyAsInput(Case& c, ValueId id) {
  Program prefix = c.program;
  endAt(prefix, id);
  Array items;
  try {
    items = interpret(prefix, c.inputs)[0];
  } catch (const Error&) {
    return;
  }
  Value& value = c.program.values[id];
  value = {.name = value.name, .type = value.type};
  const auto place = std::ranges::lower_bound(c.program.inputs, id);
  c.inputs.insert(c.inputs.begin() + (place - c.program.inputs.begin()), items);
  c.program.inputs.insert(place, id);
}

std::vector<std::function<void(Case&)>> editsOf(const Program& program) {
  std::vector<std::function<void(Case&)>> edits;
  std::vector<ValueId> computed;
  for (ValueId id = 0; id < std::ssize(program.values); ++id)
    if (!program.values[id].operands.empty()) computed.push_back(id);
  for (ValueId id : computed) edits.emplace_back([id](Case& c) { endAt(c.program, id); });
  for (int i = 0; i < std::ssize(program.outputs) && program.outputs.size() > 1; ++i)
    edits.emplace_back([i](Case& c) { c.program.outputs.erase(c.program.outputs.begin() + i); });
  for (const ValueId id : std::views::reverse(computed))
    edits.emplace_back([id](Case& c) { supplyAsInput(c, id); });
  std::vector<Edit> valueEdits;
  addValueEdits(program, valueEdits);
  for (Edit& edit : valueEdits) edits.emplace_back([edit = std::move(edit)](Case& c) { edit(c.program); });
  return edits;
}

/// Drops dead values, unused inputs among them.
void tidy(Case& c) {
  c.program = eliminateDead(std::move(c.program));
  std::vector<bool> used(c.program.values.size());
  for (ValueId id : c.program.outputs) used[id] = true;
  for (const Value& value : c.program.values)
    for (const auto* uses : {&value.operands, &value.predicates})
      for (ValueId id : *uses) used[id] = true;
  for (auto i = static_cast<int>(c.inputs.size()); i-- > 0;) {
    if (used[c.program.inputs[i]]) continue;
    c.program = freeze(std::move(c.program), i, c.inputs[i]);
    c.inputs.erase(c.inputs.begin() + i);
  }
  c.program = eliminateDead(std::move(c.program));
}

}  // namespace

Case shrink(Case start, const std::function<bool(const Case&)>& isFaulty) {
  Case best = std::move(start);
  for (bool improved = true; improved;) {
    improved = false;
    auto edits = editsOf(best.program);
    for (size_t k = 0; k < edits.size();) {
      Case candidate = best;
      edits[k](candidate);
      tidy(candidate);
      if (weightOf(candidate.program) >= weightOf(best.program) || !isFaulty(candidate)) {
        ++k;
        continue;
      }
      best = std::move(candidate);
      edits = editsOf(best.program);
      improved = true;
    }
  }
  return best;
}

}  // namespace xir::property
