// The syntax tree. Trains, quoted operands and exponents are gone from it: they are lambdas and applications.
// Name resolution and type inference then fill in the members that name them.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "source.h"

namespace xir::xetal {

struct Expr;
struct Primitive;
struct Term;

struct Binding {
  std::string name;
  Place place;
  bool isFunction = false;  ///< By its spelling, or because it is bound to a lambda.
  /// The right side of `name := …`. A function's is evaluated at each use, for the types of that use.
  Expr* definition = nullptr;
  /// Resolution: how many lambdas enclose it, and where it stands in the innermost one's frame.
  int depth = 0, slot = -1;
  Term* type = nullptr;  ///< Inference.
};

/// A name, a tuple of patterns, `@` or `_`.
struct Pattern {
  Place place;
  Binding* binding = nullptr;
  std::vector<Pattern> parts;
  bool isUnit = false, isLazy = false;
};

/// `value`, `target := value` or `condition ? value`.
struct Statement {
  Place place;
  std::optional<Pattern> target;
  Expr *condition = nullptr, *value = nullptr;
};

struct Number {
  double real = 0;
  std::optional<int64_t> whole;  ///< Of an Int literal, unless an exponent has made it too large.
};

struct Expr {
  enum class Kind : uint8_t { Numbers, Text, Unit, Name, Subscript, Lambda, Tuple, Chain };

  /// `left function`, which awaits everything on its right.
  struct Step {
    Expr *left, *function;
  };

  Kind kind = Kind::Unit;
  Place place;
  /// Name: as written. Text: the characters. Subscript: the digits.
  std::string text;
  std::vector<Number> numbers;
  /// Tuple: its parts. Subscript: the function. Chain: the rightmost value.
  std::vector<Expr*> parts;
  std::vector<Step> steps;  ///< Chain, from the left. It is flat, so that its length costs no stack.
  std::vector<Pattern> parameters;
  std::vector<Statement> body;
  bool isFloat = false;    ///< Numbers: whether any is written as a Float.
  bool isBuiltIn = false;  ///< Name: whether it is beyond shadowing.

  /// Resolution. A Name has a binding, a primitive, or neither if it is built in but outside the subset.
  Binding* binding = nullptr;
  const Primitive* primitive = nullptr;
  int depth = 0, slots = 0;  ///< Lambda: of its frame.

  /// Inference. Numbers: their type. Name: what each numeric variable of a generic type is here.
  Term* type = nullptr;
  std::vector<std::pair<Term*, Term*>> instance;
};

/// Owns the nodes, which point at each other freely.
struct Tree {
  std::deque<File> files;
  std::deque<Expr> exprs;
  std::deque<Binding> bindings;

  Expr* add(Expr expr) { return &exprs.emplace_back(std::move(expr)); }

  /// `left function right`; `left` may be null.
  Expr* apply(Expr* left, Expr* function, Expr* right) {
    return add(
        {.kind = Expr::Kind::Chain, .place = function->place, .parts = {right}, .steps = {{left, function}}});
  }
};

inline bool definesFunction(const Statement& statement) {
  return statement.target && statement.target->binding && statement.target->binding->isFunction;
}

/// Calls `visit` with each binding in `pattern`.
template <class Visit>
void forEachBinding(const Pattern& pattern, const Visit& visit) {
  if (pattern.binding) visit(*pattern.binding);
  for (const Pattern& part : pattern.parts) forEachBinding(part, visit);
}

}  // namespace xir::xetal
