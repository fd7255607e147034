#include "evaluator.h"

#include <fmt/core.h>

#include "inference.h"
#include "meanings.h"
#include "xir/ir/diagnostic.h"

namespace xir::xetal {
namespace {

using Kind = Object::Kind;

/// Beyond those that it takes to evaluate each expression of the source once.
constexpr size_t kMostSteps = size_t{1} << 24;

bool isFloatHere(Term* type, const Instance* instance) {
  type = settled(type);
  if (type->kind != Term::Kind::Variable) return type->kind == Term::Kind::Float;
  for (; instance && type->level == Term::kGeneric; instance = instance->outer)
    for (const auto& [variable, isFloat] : instance->floats)
      if (variable == type) return isFloat;
  return false;
}

bool takesLazily(const Function& function, size_t ahead) {
  if (!function.lambda) return false;
  const size_t index = function.arguments.size() + ahead;
  return index < function.lambda->parameters.size() && function.lambda->parameters[index].isLazy;
}

/// Puts the graph's site back as it was.
class SiteKeeper {
 public:
  explicit SiteKeeper(Graph& graph) : graph_(graph), site_(graph.site) {}
  SiteKeeper(const SiteKeeper&) = delete;
  ~SiteKeeper() { graph_.site = site_; }

 private:
  Graph& graph_;
  Site site_;
};

}  // namespace

Evaluator::Evaluator(Graph& graph, const File& program, int slots, size_t sourceSize)
    : graph(graph), program(program), stepsLeft_(kMostSteps + 2 * sourceSize) {
  frames_.push_back({.slots = std::vector<Object>(slots)});
}

void Evaluator::at(const Place& place) {
  graph.site.place = place;
  graph.site.primitive = {};
  if (!place.file->isLibrary) graph.site.caller = place;
}

void Evaluator::takeStep(const Level& level) {
  if (stepsLeft_-- == 0)
    graph.fail(fmt::format("evaluation takes more than {} steps; is a recursion running away?", kMostSteps));
  if (!level.tooDeep()) return;
  if (graph.predicate() >= 0)
    graph.failNotStatic(
        "this recursion has no end at compile time, since its guard depends on run-time data; use p_ower");
  graph.fail(fmt::format("recursion goes more than {} calls and expressions deep", Level::kMost));
}

std::optional<Object> Evaluator::run(const Statement& statement) {
  if (definesFunction(statement)) return std::nullopt;
  graph.site = {statement.place, statement.place, statement.place};
  const Object value = evaluate(*statement.value, {&frames_.front()});
  if (!statement.target) return value;
  bind(*statement.target, value, frames_.front(), Claim::TopLevel);
  return std::nullopt;
}

void Evaluator::bind(const Pattern& pattern, Object value, Frame& frame, Claim claim) {
  for (size_t i = 0; i < pattern.parts.size(); ++i)
    bind(pattern.parts[i], (*force(value).parts)[i], frame, claim);
  if (!pattern.binding) return;
  if (value.kind == Kind::Array && claim != Claim::None && !pattern.binding->isFunction)
    value =
        graph.named(value.id, pattern.binding->name, pattern.place.file->isLibrary ? Claim::Library : claim);
  frame.slots[pattern.binding->slot] = value;
}

Object Evaluator::evaluate(const Expr& expr, Environment environment, size_t from) {
  const SiteKeeper keeper(graph);
  at(expr.place);
  const Level level(depth_);
  takeStep(level);
  switch (expr.kind) {
    case Expr::Kind::Numbers: return evaluateNumbers(expr, environment);
    case Expr::Kind::Text: return &expr.text;
    case Expr::Kind::Unit: return {};
    case Expr::Kind::Name: return evaluateName(expr, environment);
    case Expr::Kind::Subscript: return evaluateSubscript(expr, environment);
    case Expr::Kind::Chain: return evaluateChain(expr, environment, from);
    case Expr::Kind::Lambda:
      return keep(Function{expr.place, int(expr.parameters.size()), &expr, environment});
    case Expr::Kind::Tuple: break;
  }
  std::vector<Object> parts(expr.parts.size());
  for (size_t i = parts.size(); i-- > 0;) parts[i] = evaluate(*expr.parts[i], environment);
  return keep(std::move(parts));
}

Object Evaluator::evaluateNumbers(const Expr& literal, Environment environment) {
  const bool isFloat = isFloatHere(literal.type, environment.instance);
  Object& made = constants_[{&literal, isFloat}];
  if (made.kind == Kind::Array) return made;
  std::vector<double> floats;
  std::vector<int64_t> wholes;
  for (const Number& number : literal.numbers) {
    if (!isFloat && !number.whole) graph.fail("the power overflows Int; use a Float base");
    floats.push_back(number.real);
    wholes.push_back(number.whole.value_or(0));
  }
  const bool single = floats.size() == 1;
  return made = isFloat  ? reals(graph, floats, single)
                : single ? integer(graph, wholes[0])
                         : integers(graph, wholes);
}

Object Evaluator::evaluateName(const Expr& name, Environment environment) {
  if (name.primitive) {
    Object& made = constants_[{&name, false}];
    if (made.kind == Kind::Function) return made;
    return made = keep(Function{
               .place = name.place, .awaited = arityOf(*name.primitive), .primitive = name.primitive});
  }
  if (!name.binding) graph.fail(fmt::format("{} is outside the subset that compiles", excerpt(name.text)));
  const Binding& binding = *name.binding;
  while (environment.frame->depth > binding.depth) environment.frame = environment.frame->outer;
  if (!binding.isFunction || !binding.definition) return force(environment.frame->slots[binding.slot]);
  if (!name.instance.empty()) {
    Instance& instance = instances_.emplace_back(Instance{environment.instance});
    for (const auto& [variable, type] : name.instance)
      instance.floats.emplace_back(variable, isFloatHere(type, environment.instance));
    environment.instance = &instance;
    stepsLeft_ -= std::min(stepsLeft_, name.instance.size());
  }
  return evaluate(*binding.definition, environment);
}

Object Evaluator::evaluateSubscript(const Expr& subscript, Environment environment) {
  const Function* function = evaluate(*subscript.parts[0], environment).function;
  const Primitive* primitive = subscript.parts[0]->primitive;
  Function result{.place = subscript.place, .awaited = function->awaited, .axes = subscript.text};
  if (primitive && primitive->trait == Trait::TakesAxes)
    result.primitive = primitive;
  else
    result.subscripted = function;
  return keep(std::move(result));
}

/// Functions are evaluated from the left, and then arguments from the right.
Object Evaluator::evaluateChain(const Expr& chain, Environment environment, size_t from) {
  const auto delay = [&](const Expr* expr, size_t step) -> Object {
    return &thunks_.emplace_back(Thunk{expr, step, environment});
  };
  std::vector<const Function*> functions;
  Object right;
  for (size_t i = from; i < chain.steps.size() && right.kind != Kind::Lazy; ++i) {
    functions.push_back(evaluate(*chain.steps[i].function, environment).function);
    if (takesLazily(*functions.back(), chain.steps[i].left != nullptr)) right = delay(&chain, i + 1);
  }
  if (right.kind != Kind::Lazy) right = evaluate(*chain.parts[0], environment);
  for (size_t i = functions.size(); i-- > 0;) {
    const auto [left, name] = chain.steps[from + i];
    const Function& function = *functions[i];
    const Object first = !left                      ? Object()
                         : takesLazily(function, 0) ? delay(left, 0)
                                                    : evaluate(*left, environment);
    at(name->place);
    right = left ? call(function, {first, right}) : call(function, {right});
  }
  return right;
}

Object Evaluator::force(Object object) {
  if (object.kind != Kind::Lazy) return object;
  Thunk& thunk = *object.thunk;
  if (!graph.isOpen(thunk.context)) {
    thunk.value = evaluate(*thunk.expr, thunk.environment, thunk.from);
    thunk.context = graph.context();
  }
  return thunk.value;
}

Object Evaluator::call(const Function& function, std::span<const Object> arguments) {
  const Level level(depth_);
  takeStep(level);
  const size_t taken = std::min<size_t>(function.awaited, arguments.size());
  std::vector<Object> all = function.arguments;
  all.insert(all.end(), arguments.begin(), arguments.begin() + taken);
  if (taken < size_t(function.awaited)) {
    Function partial = function;
    partial.awaited -= int(taken);
    partial.arguments = std::move(all);
    return keep(std::move(partial));
  }
  const Object result = invoke(function, all);
  if (taken == arguments.size()) return result;
  if (result.kind != Kind::Function) graph.fail("the result is an array, so it cannot take another argument");
  return call(*result.function, arguments.subspan(taken));
}

Object Evaluator::invoke(const Function& function, std::span<Object> arguments) {
  const SiteKeeper keeper(graph);
  if (const Expr* lambda = function.lambda) {
    Frame& frame = frames_.emplace_back(
        Frame{function.environment.frame, lambda->depth, std::vector<Object>(lambda->slots)});
    stepsLeft_ -= std::min<size_t>(stepsLeft_, lambda->slots);
    for (size_t i = 0; i < arguments.size(); ++i)
      bind(lambda->parameters[i], arguments[i], frame, Claim::None);
    return runBody(*lambda, {&frame, function.environment.instance});
  }
  at(function.place);
  if (function.subscripted) return invokeAlongAxis(function, arguments);
  graph.site.primitive = function.primitive->name;
  return function.primitive->run({*this, graph, function, arguments});
}

/// Moves the axis to the front of the right argument, and back again unless the function has consumed it.
Object Evaluator::invokeAlongAxis(const Function& function, std::span<Object> arguments) {
  const ValueId right = arrayOf(arguments.back());
  const int axis = Call{*this, graph, function, arguments}.axis(graph.rank(right));
  arguments.back() = moveAxis(graph, right, axis, 0);
  const Object result = call(*function.subscripted, arguments);
  if (axis == 0) return result;
  const ValueId array = arrayOf(result);
  if (graph.rank(array) == graph.rank(right)) return moveAxis(graph, array, 0, axis);
  if (graph.rank(array) != graph.rank(right) - 1)
    graph.fail(fmt::format(
        "under a subscript, a function must keep the rank or lower it by one, but it went from {} to {}",
        graph.rank(right), graph.rank(array)));
  return array;
}

Object Evaluator::runBody(const Expr& lambda, Environment environment) {
  std::vector<Arm> arms;
  Object result;
  try {
    result = runStatements(lambda, environment, arms);
  } catch (const Diverged&) {
    if (arms.empty()) throw;
    result = arms.back().value;
    arms.pop_back();
  }
  for (; !arms.empty(); arms.pop_back()) {
    at(arms.back().place);
    result = choose(arms.back().condition, arms.back().value, result);
  }
  return result;
}

/// Gives the result for when no arm is taken.
Object Evaluator::runStatements(const Expr& lambda, Environment environment, std::vector<Arm>& arms) {
  Graph::Branch rest(graph);
  for (const Statement& statement : lambda.body) {
    if (definesFunction(statement)) continue;
    at(statement.place);
    if (!statement.condition) {
      const Object value = evaluate(*statement.value, environment);
      if (&statement == &lambda.body.back()) return value;
      if (statement.target) bind(*statement.target, value, *environment.frame, Claim::Local);
      continue;
    }
    const ValueId condition = asTruth(graph, arrayOf(evaluate(*statement.condition, environment)));
    if (graph.rank(condition) > 0)
      graph.fail("a guard's condition must be a single value, not " + describe(graph.shape(condition)));
    if (const Array* truth = graph.known(condition)) {
      if (truth->items<uint8_t>()[0]) return evaluate(*statement.value, environment);
      continue;
    }
    try {
      Graph::Branch taken(graph);
      taken.assume(condition);
      arms.push_back({statement.place, condition, evaluate(*statement.value, environment)});
    } catch (const Diverged&) {
      continue;  // A run that gets past here has a false condition.
    }
    rest.assume(map(graph, Fn::Not, condition));
  }
  at(lambda.body.back().place);
  panic("no guard holds, and the lambda has no other result");
}

Object Evaluator::choose(ValueId condition, Object a, Object b) {
  if (a.kind == Kind::Unit) return a;
  if (a.kind == Kind::Text || a.kind == Kind::Function)
    graph.failNotStatic("a guard that depends on run-time data cannot choose between texts or functions");
  if (a.kind == Kind::Tuple) {
    std::vector<Object> parts = *a.parts;
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = choose(condition, parts[i], (*b.parts)[i]);
    return keep(std::move(parts));
  }
  const ValueId first = arrayOf(a), second = arrayOf(b);
  if (graph.shape(first) != graph.shape(second))
    graph.failNotStatic(
        fmt::format("a guard that depends on run-time data needs results of one shape, not {} and {}",
                    describe(graph.shape(first)), describe(graph.shape(second))));
  return first == second ? first : select(graph, condition, first, second);
}

ValueId Evaluator::arrayOf(Object object) {
  if (object.kind == Kind::Array) return object.id;
  if (object.kind == Kind::Positions) return listPositions(graph, object.id);
  if (object.kind == Kind::Text) graph.fail("text as an array is outside the subset that compiles");
  graph.fail(fmt::format("expected an array, but found {}", object.kind == Kind::Tuple  ? "a tuple"
                                                            : object.kind == Kind::Unit ? "@"
                                                                                        : "a function"));
}

void Evaluator::panic(std::string_view message) {
  graph.site.primitive = {};
  if (graph.predicate() < 0 && !graph.inRegion()) graph.fail(message);
  graph.addUnfolded(
      {.op = Op::Guard, .operands = {filled(graph, {Scalar::Bool}, 1)}, .message = graph.failure(message)});
  throw Diverged();
}

}  // namespace xir::xetal
