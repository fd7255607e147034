#include "resolve.h"

#include <fmt/core.h>

#include "primitives.h"
#include "xir/ir/diagnostic.h"

namespace xir::xetal {
namespace {

std::string_view prefixOf(std::string_view name) { return name.substr(0, name.find(':') + 1); }

void refuseMutable(const std::string& name, const Place& place) {
  if (name.ends_with('!') && name.find('_') == std::string::npos)
    fail(place, fmt::format("the mutable variable {} is outside the subset that compiles", excerpt(name)));
}

class Resolver {
 public:
  Reached run(const Module& program, Expr* function) {
    module_ = &program;
    if (function) visit(*function);
    for (const TopLevel& top : program.statements)
      if (!function && !top.import) reach(program, top);
    for (; !queue_.empty(); queue_.pop_front()) {
      std::tie(module_, statement_) = queue_.front();
      visit(*statement_->statement.value);
    }
    Reached result{.slots = slots_};
    for (const auto& [key, top] : reached_) result.statements.push_back(&top->statement);
    return result;
  }

 private:
  void reach(const Module& module, const TopLevel& top) {
    if (!reached_.try_emplace({module.order, &top - module.statements.data()}, &top).second) return;
    if (top.fault) fail(top.fault->place, top.fault->message);
    queue_.emplace_back(&module, &top);
    if (!top.statement.target) return;
    forEachBinding(*top.statement.target, [&](Binding& binding) {
      refuseMutable(binding.name, binding.place);
      if (const Definition& first = module.definitions.at(binding.name); first.repeated)
        failRepeated(*first.binding, *first.repeated);
      if (const std::string_view prefix = prefixOf(binding.name); !isOwn(prefix))
        fail(binding.place, fmt::format("a file defines names under u:, l: or h:, not {}", prefix));
      binding.slot = slots_++;
    });
  }

  static bool isOwn(std::string_view prefix) {
    return prefix.empty() || prefix == "u:" || prefix == "l:" || prefix == "h:";
  }

  void visit(Expr& expr) {
    if (expr.kind == Expr::Kind::Name) return resolveName(expr);
    if (expr.kind == Expr::Kind::Lambda) return visitLambda(expr);
    for (const auto& [left, function] : expr.steps) {
      if (left) visit(*left);
      visit(*function);
    }
    for (Expr* part : expr.parts) visit(*part);
  }

  void visitLambda(Expr& lambda) {
    lambda.depth = ++depth_;
    std::vector<Binding*> declared;
    const auto declare = [&](Binding& binding) {
      refuseMutable(binding.name, binding.place);
      std::vector<Binding*>& meanings = locals_[binding.name];
      if (!meanings.empty() && meanings.back()->depth == depth_) failRepeated(*meanings.back(), binding);
      binding.depth = depth_;
      binding.slot = lambda.slots++;
      meanings.push_back(declared.emplace_back(&binding));
    };
    for (const Pattern& parameter : lambda.parameters) forEachBinding(parameter, declare);
    for (const Statement& statement : lambda.body) {
      // A local function may call itself.
      const bool recursive = definesFunction(statement) && statement.value->kind == Expr::Kind::Lambda;
      if (recursive) declare(*statement.target->binding);
      if (statement.condition) visit(*statement.condition);
      visit(*statement.value);
      if (statement.target && !recursive) forEachBinding(*statement.target, declare);
    }
    for (const Binding* binding : declared) {
      const auto meanings = locals_.find(binding->name);
      meanings->second.pop_back();
      if (meanings->second.empty()) locals_.erase(meanings);
    }
    --depth_;
  }

  void resolveName(Expr& name) {
    refuseMutable(name.text, name.place);
    if (!name.isBuiltIn) {
      const auto local = locals_.find(name.text);
      name.binding = local != locals_.end() ? local->second.back() : findGlobal(name);
    }
    if (name.binding) return;
    name.primitive = findPrimitive(name.text);
    if (name.primitive || isOutsideSubset(name.text)) return;
    std::vector<std::string_view> known = primitiveNames();
    for (const auto& [text, meanings] : locals_) known.push_back(text);
    for (const auto& [text, definition] : module_->definitions) known.push_back(text);
    fail(name.place,
         fmt::format("{} is not defined{}", excerpt(name.text), suggestNearest(name.text, known)));
  }

  Binding* findGlobal(const Expr& name) {
    if (!isOwn(prefixOf(name.text))) return findExport(name);
    const auto found = module_->definitions.find(name.text);
    if (found == module_->definitions.end()) return nullptr;
    const Definition& definition = found->second;
    if (!definition.binding->isFunction && statement_ && definition.statement >= statement_)
      fail(name.place, fmt::format("{} is used before its definition, on line {}", excerpt(name.text),
                                   definition.binding->place.position.line));
    reach(*module_, *definition.statement);
    return definition.binding;
  }

  Binding* findExport(const Expr& name) {
    const std::string alias(prefixOf(name.text));
    const auto library = module_->libraries.find(alias);
    if (library == module_->libraries.end())
      fail(name.place,
           fmt::format(R"(no library is imported as {0}; write "{0}" u_se< "Library")", excerpt(alias)));
    if (!library->second.module) throw Error(library->second.error);
    const Module& module = *library->second.module;
    const auto found = module.definitions.find("l:" + name.text.substr(alias.size()));
    if (found != module.definitions.end()) {
      reach(module, *found->second.statement);
      return found->second.binding;
    }
    std::vector<std::string> exports;
    for (const auto& [text, definition] : module.definitions)
      if (text.starts_with("l:")) exports.push_back(alias + std::string(text.substr(2)));
    fail(name.place, fmt::format("{} does not export {}{}", module.file->shortName, excerpt(name.text),
                                 suggestNearest(name.text, std::vector<std::string_view>(exports.begin(),
                                                                                         exports.end()))));
  }

  std::map<std::pair<int, ptrdiff_t>, const TopLevel*> reached_;
  std::deque<std::pair<const Module*, const TopLevel*>> queue_;
  int slots_ = 0;

  const Module* module_ = nullptr;
  const TopLevel* statement_ = nullptr;
  /// The bindings of each name in the enclosing lambdas, innermost last.
  std::map<std::string_view, std::vector<Binding*>> locals_;
  int depth_ = 0;
};

}  // namespace

Reached resolve(const Module& program, Expr* function) { return Resolver().run(program, function); }

}  // namespace xir::xetal
