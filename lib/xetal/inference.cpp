#include "inference.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "primitives.h"
#include "xir/ir/diagnostic.h"

namespace xir::xetal {
namespace {

using Kind = Term::Kind;
using Copies = std::unordered_map<Term*, Term*>;

/// A few lines can double a type many times over, so each walk of one is bounded.
constexpr int kMostTerms = 10000;
/// Each use of a function copies its type, so the walks together are bounded too. Usual code makes under ten
/// visits for each expression.
constexpr int64_t kSpareVisits = 1 << 22, kVisitsPerExpression = 32;

std::string describe(Term* term, int depth = 0) {
  constexpr int kDeepest = 3;
  constexpr size_t kMostParts = 6;
  constexpr std::array kNames = {"any", "Int", "Float", "Char", "Unit"};
  term = settled(term);
  if (term->parts.empty())
    return term->kind == Kind::Variable && term->isNumeric ? "number" : kNames[size_t(term->kind)];
  if (depth > kDeepest) return "...";
  std::string text;
  for (size_t i = 0; i < std::min(term->parts.size(), kMostParts); ++i)
    text += (i == 0 ? "" : term->kind == Kind::Tuple ? ", " : " -> ") + describe(term->parts[i], depth + 1);
  text = "(" + text + (term->parts.size() > kMostParts ? ", ...)" : ")");
  return depth > 0 ? text : (term->kind == Kind::Tuple ? "a tuple " : "a function ") + text;
}

std::string clash(Term* wanted, Term* given) {
  const auto is = [&](Kind kind) { return settled(wanted)->kind == kind || settled(given)->kind == kind; };
  return fmt::format("{}, not {}{}", describe(wanted), describe(given),
                     is(Kind::Int) && is(Kind::Float) ? "; convert with f_loat or f_loor" : "");
}

std::string nameOf(const Expr* function) {
  while (function->kind == Expr::Kind::Subscript || function->kind == Expr::Kind::Chain)
    function = function->steps.empty() ? function->parts[0] : function->steps[0].function;
  return function->kind == Expr::Kind::Name ? excerpt(function->text) : "the function";
}

class Inference {
 public:
  std::deque<Term> run(std::span<const Statement* const> statements) {
    for (const Statement* statement : statements) {
      if (definesFunction(*statement)) continue;
      Term* type = inferStatement(*statement);
      // Top-level data is computed once, so its numbers cannot wait for their uses to choose a type.
      begin(statement->place);
      forEachVariable(type, [&](Term& variable) {
        if (variable.isNumeric) variable.link = make(Kind::Int);
      });
    }
    // A function may call a later one that uses data between the two, so none is typed before it is needed.
    for (const Statement* statement : statements)
      if (definesFunction(*statement)) define(*statement->target->binding);
    return std::move(terms_);
  }

 private:
  Term* make(Kind kind, std::vector<Term*> parts = {}) {
    return &terms_.emplace_back(Term{kind, std::move(parts)});
  }
  Term* fresh(bool isNumeric = false) {
    return &terms_.emplace_back(Term{.level = level_, .isNumeric = isNumeric});
  }

  void begin(const Place& place) {
    place_ = place;
    visited_ = 0;
  }

  Term* visit(Term* term) {
    if (++visited_ > kMostTerms) fail(place_, fmt::format("the type has more than {} parts", kMostTerms));
    if (--visitsLeft_ < 0)
      fail(place_, "the types are too large for so many uses; pass arrays, not long tuples");
    return settled(term);
  }

  template <class Visit>
  void forEachVariable(Term* term, const Visit& action) {
    term = visit(term);
    if (term->kind == Kind::Variable) action(*term);
    for (Term* part : term->parts) forEachVariable(part, action);
  }

  bool bindVariable(Term* variable, Term* term) {
    if (term->kind == Kind::Variable) term->isNumeric |= variable->isNumeric;
    if (variable->isNumeric && !term->isNumeric && term->kind != Kind::Int && term->kind != Kind::Float)
      return false;
    forEachVariable(term, [&](Term& inner) {
      if (&inner == variable) fail(place_, "the type would have to contain itself");
      inner.level = std::min(inner.level, variable->level);
    });
    variable->link = term;
    return true;
  }

  bool unifyTerms(Term* a, Term* b) {
    a = visit(a);
    b = settled(b);
    if (a == b) return true;
    if (a->kind == Kind::Variable) return bindVariable(a, b);
    if (b->kind == Kind::Variable) return bindVariable(b, a);
    return a->kind == b->kind &&
           std::ranges::equal(a->parts, b->parts, [this](Term* x, Term* y) { return unifyTerms(x, y); });
  }

  bool unify(Term* a, Term* b, const Place& place) {
    begin(place);
    return unifyTerms(a, b);
  }

  void require(Term* wanted, Term* given, const Place& place, std::string_view what) {
    if (!unify(wanted, given, place)) fail(place, fmt::format("{} must be {}", what, clash(wanted, given)));
  }

  Term* instantiate(Term* term, Copies& copies) {
    term = visit(term);
    if (term->kind == Kind::Variable && term->level == Term::kGeneric) {
      Term*& copy = copies[term];
      return copy ? copy : copy = fresh(term->isNumeric);
    }
    std::vector<Term*> parts = term->parts;
    for (Term*& part : parts) part = instantiate(part, copies);
    return parts.empty() ? term : make(term->kind, std::move(parts));
  }

  /// Reads a primitive's signature up to its end or a closing parenthesis.
  Term* readSignature(std::string_view& text, std::array<Term*, 4>& variables) {
    const char letter = text[0];
    text.remove_prefix(1);
    Term* term = nullptr;
    if (letter == '(') {
      term = readSignature(text, variables);
      text.remove_prefix(1);
    } else if (const size_t i = std::string_view("abcn").find(letter); i < variables.size()) {
      term = variables[i] = variables[i] ? variables[i] : fresh(letter == 'n');
    } else {
      term = make(Kind(std::string_view(" IFCU").find(letter)));
    }
    return text.empty() || text[0] == ')' ? term
                                          : make(Kind::Function, {term, readSignature(text, variables)});
  }

  /// Types a function, once, and makes it generic.
  void define(Binding& function) {
    if (function.type) return;
    const Level deeper(level_);
    function.type = make(Kind::Function, {fresh(), fresh()});
    require(function.type, infer(*function.definition), function.place, excerpt(function.name));
    begin(function.place);
    forEachVariable(function.type, [&](Term& variable) {
      if (variable.level >= level_) variable.level = Term::kGeneric;
    });
  }

  Term* inferName(Expr& name) {
    if (name.primitive) {
      std::string_view signature = name.primitive->signature;
      std::array<Term*, 4> variables{};
      return readSignature(signature, variables);
    }
    if (!name.binding) return fresh();
    Binding& binding = *name.binding;
    if (binding.isFunction && binding.definition) define(binding);
    if (!binding.type)
      fail(name.place, fmt::format("{} is needed before its definition, on line {}", excerpt(name.text),
                                   binding.place.position.line));
    if (!binding.isFunction) return binding.type;
    begin(name.place);
    Copies copies;
    Term* type = instantiate(binding.type, copies);
    for (const auto& copy : copies)
      if (copy.first->isNumeric) name.instance.emplace_back(copy);
    return type;
  }

  Term* inferPattern(const Pattern& pattern) {
    if (pattern.isUnit) return make(Kind::Unit);
    if (pattern.binding) return pattern.binding->type = fresh();
    if (pattern.parts.empty()) return fresh();
    Term* tuple = make(Kind::Tuple);
    for (const Pattern& part : pattern.parts) tuple->parts.push_back(inferPattern(part));
    return tuple;
  }

  Term* inferStatement(const Statement& statement) {
    if (statement.condition)
      require(make(Kind::Int), infer(*statement.condition), statement.place, "the condition");
    Term* type = infer(*statement.value);
    if (statement.target) require(inferPattern(*statement.target), type, statement.place, "the value");
    return type;
  }

  Term* inferLambda(Expr& lambda) {
    Term* const result = fresh();
    Term* type = result;
    for (size_t i = lambda.parameters.size(); i-- > 0;)
      type = make(Kind::Function, {inferPattern(lambda.parameters[i]), type});
    for (const Statement& statement : lambda.body) {
      if (definesFunction(statement)) {
        define(*statement.target->binding);
        continue;
      }
      Term* value = inferStatement(statement);
      if (statement.condition || &statement == &lambda.body.back())
        require(result, value, statement.value->place, "like the lambda's other results, this one");
    }
    return type;
  }

  Term* inferCall(const Expr& function, Term* type, Term* argument, std::string_view which) {
    Term *parameter = fresh(), *result = fresh();
    if (type = settled(type); type->kind == Kind::Function) {
      parameter = type->parts[0];
      result = type->parts[1];
    } else if (!unify(type, make(Kind::Function, {parameter, result}), function.place)) {
      fail(function.place, fmt::format("{} is given more arguments than it takes", nameOf(&function)));
    }
    if (!unify(parameter, argument, function.place))
      fail(function.place,
           fmt::format("the {} of {} must be {}", which, nameOf(&function), clash(parameter, argument)));
    return result;
  }

  Term* inferChain(Expr& chain) {
    Term* right = infer(*chain.parts[0]);
    for (size_t i = chain.steps.size(); i-- > 0;) {
      const auto [left, function] = chain.steps[i];
      Term* type = infer(*function);
      if (left) type = inferCall(*function, type, infer(*left), "left argument");
      right = inferCall(*function, type, right, left ? "right argument" : "argument");
    }
    return right;
  }

  Term* infer(Expr& expr) {
    visitsLeft_ += kVisitsPerExpression;
    const Level level(depth_);
    if (level.tooDeep())
      fail(expr.place, fmt::format("calls and expressions nest more than {} deep", Level::kMost));
    switch (expr.kind) {
      case Expr::Kind::Numbers: return expr.type = expr.isFloat ? make(Kind::Float) : fresh(true);
      case Expr::Kind::Text: return make(Kind::Char);
      case Expr::Kind::Unit: return make(Kind::Unit);
      case Expr::Kind::Name: return inferName(expr);
      case Expr::Kind::Subscript: return infer(*expr.parts[0]);
      case Expr::Kind::Lambda: return inferLambda(expr);
      case Expr::Kind::Chain: return inferChain(expr);
      case Expr::Kind::Tuple: break;
    }
    Term* tuple = make(Kind::Tuple);
    for (Expr* part : expr.parts) tuple->parts.push_back(infer(*part));
    return tuple;
  }

  std::deque<Term> terms_;
  int level_ = 0, depth_ = 0;
  /// Of the walk over a type that is under way.
  Place place_;
  int visited_ = 0;
  int64_t visitsLeft_ = kSpareVisits;
};

}  // namespace

Term* settled(Term* term) {
  Term* end = term;
  while (end->link) end = end->link;
  while (term != end) term = std::exchange(term->link, end);
  return end;
}

std::deque<Term> infer(std::span<const Statement* const> statements) { return Inference().run(statements); }

}  // namespace xir::xetal
