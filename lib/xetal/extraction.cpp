// Turns one scope of the graph into a Program: drops what is dead, passes in what a body uses from outside,
// and gives every value a name of its own.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph.h"
#include "xir/ir/ops.h"

namespace xir::xetal {

class Graph::Extraction {
 public:
  Extraction(const Graph& graph, const Scope& scope, std::span<const ValueId> outputs)
      : graph_(graph), members_(scope.values) {
    used_.insert(outputs.begin(), outputs.end());
    for (size_t i = members_.size(); i-- > 0;) {
      const Value& value = graph[members_[i]];
      if (value.op != Op::Input && !graph.nodes_[members_[i]].checks && !used_.contains(members_[i]))
        continue;
      used_.insert(members_[i]);
      used_.insert(value.operands.begin(), value.operands.end());
      used_.insert(value.predicates.begin(), value.predicates.end());
    }
  }

  /// What a body must be given, besides its first argument.
  std::vector<ValueId> captures() const {
    std::vector<ValueId> ids;
    for (const ValueId id : used_) {
      const Value& value = graph_[id];
      const bool copied =
          value.op == Op::Iota || (value.op == Op::Const && value.items.type().count() <= kFewItems);
      if (!copied && !std::binary_search(members_.begin(), members_.end(), id)) ids.push_back(id);
    }
    std::sort(ids.begin(), ids.end());
    return ids;
  }

  void addInput(ValueId id) {
    newIds_.try_emplace(
        id, push(id, {.name = graph_[id].name, .position = graph_[id].position, .type = graph_[id].type}));
  }

  Program finish(std::span<const ValueId> outputs) && {
    for (const ValueId id : members_)
      if (used_.contains(id)) copy(id);
    for (const ValueId id : outputs) program_.outputs.push_back(copy(id));
    nameValues();
    return std::move(program_);
  }

 private:
  ValueId push(ValueId source, Value value) {
    const auto id = static_cast<ValueId>(program_.values.size());
    if (value.op == Op::Input) program_.inputs.push_back(id);
    program_.values.push_back(std::move(value));
    sources_.push_back(source);
    return id;
  }

  /// Members are copied in order, so this recurs only into constants and ranges.
  ValueId copy(ValueId id) {
    if (const auto found = newIds_.find(id); found != newIds_.end()) return found->second;
    Value value = graph_[id];
    for (ValueId& operand : value.operands) operand = copy(operand);
    for (ValueId& predicate : value.predicates) predicate = copy(predicate);
    return newIds_[id] = push(id, std::move(value));
  }

  /// A value made in a library says where: `Layers_12_exp`.
  static std::string stemOf(const Value& value, const Node& node) {
    std::string stem = value.name;
    if (stem.empty()) stem = hasField(value.op, Field::Function) ? nameOf(value.fn) : nameOf(value.op);
    if (node.claim > Claim::Library || !node.place.file->isLibrary || value.op == Op::Const) return stem;
    std::string library = node.place.file->shortName.substr(0, node.place.file->shortName.rfind('.'));
    std::erase_if(library,
                  [](char c) { return (c < '0' || c > '9') && ((c | ' ') < 'a' || (c | ' ') > 'z'); });
    if (library.empty() || library[0] <= '9') library.insert(0, 1, '_');
    return library + '_' + std::to_string(node.place.position.line) + '_' + stem;
  }

  /// The highest claims choose first, so that inputs and outputs have the names that they were given.
  void nameValues() {
    std::unordered_map<std::string, int> uses;
    for (int claim = int(Claim::Input); claim >= 0; --claim) {
      for (size_t i = 0; i < sources_.size(); ++i) {
        const Node& node = graph_.nodes_[sources_[i]];
        if (int(node.claim) != claim) continue;
        const std::string stem = stemOf(program_.values[i], node);
        std::string name = stem;
        while (!uses.try_emplace(name, 1).second) name = stem + '_' + std::to_string(++uses[stem]);
        program_.values[i].name = std::move(name);
      }
    }
  }

  const Graph& graph_;
  const std::vector<ValueId>& members_;
  std::unordered_set<ValueId> used_;
  std::unordered_map<ValueId, ValueId> newIds_;
  std::vector<ValueId> sources_;
  Program program_;
};

ValueId Graph::region(Value region, const Scope& body) {
  const std::span outputs(&body.output, 1);
  Extraction extraction(*this, body, outputs);
  const std::vector<ValueId> captures = extraction.captures();
  region.operands.insert(region.operands.begin() + 1, captures.begin(), captures.end());
  extraction.addInput(body.values[0]);
  for (const ValueId id : std::span(region.operands).subspan(1)) extraction.addInput(id);
  region.op = Op::Region;
  region.body = std::make_shared<const Program>(std::move(extraction).finish(outputs));
  return add(std::move(region));
}

Program Graph::finish(std::span<const ValueId> outputs) const {
  return Extraction(*this, scope_, outputs).finish(outputs);
}

}  // namespace xir::xetal
