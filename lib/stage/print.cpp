// The text form of a graph of stages, and its verifier.
#include <fmt/format.h>

#include <stdexcept>

#include "xir/stage/stage.h"

namespace xir {
namespace {

using Kind = Stage::Kind;

class Printer {
 public:
  explicit Printer(const ExprPool& exprs) : exprs_(exprs) {}

  std::string run(const Graph& graph) {
    for (const Stage* stage : graph.stages) {
      const int copies = uses_[stage->origin.name]++;
      names_[stage] = copies ? fmt::format("%{}.{}", stage->origin.name, copies) : "%" + stage->origin.name;
    }
    for (const Stage* stage : graph.stages) printStage(*stage);
    for (const Stage* output : graph.outputs)
      text_ += "output " + (output ? names_[output] : "nothing") + "\n";
    return text_;
  }

 private:
  static std::string domain(const std::vector<int64_t>& extents, size_t first) {
    std::vector<std::string> axes;
    axes.reserve(extents.size());
    for (const int64_t extent : extents) axes.push_back(fmt::format("i{}<{}", first++, extent));
    return fmt::format("[{}]", fmt::join(axes, " "));
  }

  void printStage(const Stage& stage) {
    indent_.assign(stage.loop ? 2 * (stage.loop->depth + 1) : 0, ' ');
    shared_.clear();
    std::unordered_map<Expr, int> users;
    exprs_.forEachNode(stage.expressions(),
                       [&](Expr e) { exprs_.forEachChild(e, [&](Expr child) { ++users[child]; }); });
    std::string lets;
    exprs_.forEachNode(stage.expressions(), [&](Expr e) {
      if (e->kind != ExprNode::Kind::Apply || users[e] < 2) return;
      const std::string name = fmt::format("t{}", shared_.size());
      lets += fmt::format("{}    where {} = {}\n", indent_, name, expr(e));
      shared_[e] = name;
    });
    text_ += fmt::format("{}{} {} {} = {}\n{}", indent_, names_[&stage], nameOf(stage.type),
                         domain(stage.axes, 0), definition(stage), lets);
  }

  std::string definition(const Stage& stage) {
    switch (stage.kind) {
      case Kind::Input: return fmt::format("input {}", stage.input + 1);
      case Kind::Constant: return "constant";
      case Kind::Check: return fmt::format("check {} key ({})", expr(stage.body), list(stage.key));
      case Kind::State:
        return fmt::format("state of trip{}<{} from {}", stage.depth,
                           stage.trips == kUnbounded ? "any" : fmt::to_string(stage.trips),
                           names_[stage.source]);
      case Kind::Update: return "update " + expr(stage.body);
      case Kind::Result:
        return "last " + names_[stage.source] + (stage.count ? " of " + expr(stage.count) : "");
      case Kind::Call: {
        std::string text = "call";
        for (const Stage* argument : stage.arguments) text += " " + names_[argument];
        return text;
      }
      case Kind::Returned: return fmt::format("result {} of {}", stage.input + 1, names_[stage.arguments[0]]);
      case Kind::Compute: break;
    }
    if (!stage.isReduction()) return expr(stage.body);
    const std::string order = isFixed(stage.order) ? fmt::format("{} ", nameOf(stage.order)) : "";
    return fmt::format("{}{} over {} of {}", order, nameOf(stage.reducer),
                       domain(stage.reduced, stage.axes.size()), expr(stage.body));
  }

  std::string list(std::span<const Expr> items) {
    std::string text;
    for (Expr item : items) text += (text.empty() ? "" : ", ") + expr(item);
    return text;
  }

  std::string index(Index offset) {
    return toString(offset, [&](const Variable& v) {
      if (v.kind == Variable::Kind::Data) return expr(exprs_.dataOf(v));
      return fmt::format("{}{}", v.kind == Variable::Kind::Axis ? "i" : "trip", v.id);
    });
  }

  std::string expr(Expr e) {
    if (const auto known = shared_.find(e); known != shared_.end()) return known->second;
    return e->guard ? fmt::format("when({}, {})", expr(e->guard), bare(e)) : bare(e);
  }

  std::string bare(Expr e) {
    switch (e->kind) {
      case ExprNode::Kind::Literal: return e->number.str();
      case ExprNode::Kind::Position: return fmt::format("{}({})", nameOf(e->type), index(e->index));
      case ExprNode::Kind::Negative: return fmt::format("({} < 0)", index(e->index));
      case ExprNode::Kind::Read: return fmt::format("{}[{}]", names_[e->stage], index(e->index));
      case ExprNode::Kind::Apply: break;
    }
    return fmt::format("{}({})", e->is(Operator::Cast) ? nameOf(e->type) : nameOf(e->op), list(e->args()));
  }

  const ExprPool& exprs_;
  std::unordered_map<std::string, int> uses_;
  std::unordered_map<const Stage*, std::string> names_;
  std::unordered_map<Expr, std::string> shared_;
  std::string indent_, text_;
};

}  // namespace

std::string print(const Graph& graph, const ExprPool& exprs) { return Printer(exprs).run(graph); }

void verify(const Graph& graph) {
  std::unordered_set<const Stage*> defined;
  for (const Stage* stage : graph.stages) {
    const auto require = [&](bool holds, std::string_view fault) {
      if (!holds) throw std::logic_error(fmt::format("stage %{} {}", stage->origin.name, fault));
    };
    stage->forEachProducer([&](const Stage* producer) {
      require(defined.contains(producer), "reads a stage that is not yet defined");
    });
    for (Expr read : stage->reads) {
      require(read->index.least() >= 0 && read->index.greatest() < read->stage->size(),
              "can read out of bounds");
    }
    for (Expr e : stage->expressions()) {
      require(!e || !meets(axesOf(e->uses), ~(stage->parallelBits() | stage->reducedBits())),
              "uses an axis that it lacks");
    }
    require(!stage->source || stage->source->size() == stage->size(), "differs in size from its source");
    defined.insert(stage);
  }
}

}  // namespace xir
