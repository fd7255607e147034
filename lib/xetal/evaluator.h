// Runs a typed program at compile time. Functions, tuples and text exist only here; what happens to arrays is
// recorded in the graph.
#pragma once

#include <set>

#include "graph.h"
#include "syntax.h"

namespace xir::xetal {

struct Frame;
struct Function;
struct Instance;
struct Thunk;

struct Object {
  enum class Kind : uint8_t {
    Unit,
    Array,
    Positions,  ///< Of the ones in the mask `id`. Their number need not be static until they become an array.
    Text,
    Tuple,
    Function,
    Lazy,
  };

  Object() = default;
  Object(ValueId id, Kind kind = Kind::Array) : kind(kind), id(id) {}
  Object(const std::string* text) : kind(Kind::Text), text(text) {}
  Object(const std::vector<Object>* parts) : kind(Kind::Tuple), parts(parts) {}
  Object(const Function* function) : kind(Kind::Function), function(function) {}
  Object(Thunk* thunk) : kind(Kind::Lazy), thunk(thunk) {}

  Kind kind = Kind::Unit;
  union {
    ValueId id = -1;
    const std::string* text;
    const std::vector<Object>* parts;
    const Function* function;
    Thunk* thunk;
  };
};

struct Frame {
  Frame* outer = nullptr;
  int depth = 0;
  std::vector<Object> slots;
};

/// Which of a generic function's numeric variables are Float, in one use of it.
struct Instance {
  const Instance* outer = nullptr;
  std::vector<std::pair<const Term*, bool>> floats;
};

struct Environment {
  Frame* frame = nullptr;
  const Instance* instance = nullptr;
};

/// The argument of a lazy parameter: an expression, or of a chain the steps from `from` on.
struct Thunk {
  const Expr* expr;
  size_t from;
  Environment environment;
  Object value;
  int context = -1;  ///< In which `value` was made.
};

/// A closure, a primitive, or another function under a subscript; and the arguments that it has so far.
struct Function {
  Place place;
  int awaited = 1;
  const Expr* lambda = nullptr;
  Environment environment;
  const Primitive* primitive = nullptr;
  const Function* subscripted = nullptr;
  std::string_view axes;
  std::vector<Object> arguments;
};

/// Thrown where the run is sure to have failed, so that there is no value to go on with.
struct Diverged {};

class Evaluator {
 public:
  /// Data files are found beside `program`.
  Evaluator(Graph& graph, const File& program, int slots, size_t sourceSize);

  Graph& graph;
  const File& program;
  /// Each data file is read once, and each text is read as numbers once.
  std::map<std::string, const std::string*> files;
  std::map<const std::string*, ValueId> numbers;
  /// Lambdas that have failed as the body of an `e_ach`. Finding that out again could take long.
  std::set<const Expr*> untraceable;

  void setGlobal(const Binding& binding, Object value) { frames_.front().slots[binding.slot] = value; }
  /// Gives the value of an expression statement.
  std::optional<Object> run(const Statement& statement);

  Object call(const Function& function, std::span<const Object> arguments);
  Object call(const Function& function, std::initializer_list<Object> arguments) {
    return call(function, std::span(arguments.begin(), arguments.size()));
  }

  /// Fails unless `object` is an array of numbers.
  ValueId arrayOf(Object object);
  /// Fails the run, if it gets here.
  [[noreturn]] void panic(std::string_view message);

  Object keep(std::string text) { return &texts_.emplace_back(std::move(text)); }
  Object keep(std::vector<Object> parts) { return &tuples_.emplace_back(std::move(parts)); }
  Object keep(Function function) { return &functions_.emplace_back(std::move(function)); }

 private:
  /// A guard whose condition only the run will know, and its result.
  struct Arm {
    Place place;
    ValueId condition;
    Object value;
  };

  void at(const Place& place);
  void takeStep(const Level& level);
  Object evaluate(const Expr& expr, Environment environment, size_t from = 0);
  Object evaluateNumbers(const Expr& literal, Environment environment);
  Object evaluateName(const Expr& name, Environment environment);
  Object evaluateSubscript(const Expr& subscript, Environment environment);
  Object evaluateChain(const Expr& chain, Environment environment, size_t from);
  Object force(Object object);
  void bind(const Pattern& pattern, Object value, Frame& frame, Claim claim);

  Object invoke(const Function& function, std::span<Object> arguments);
  Object invokeAlongAxis(const Function& function, std::span<Object> arguments);
  Object runBody(const Expr& lambda, Environment environment);
  Object runStatements(const Expr& lambda, Environment environment, std::vector<Arm>& arms);
  Object choose(ValueId condition, Object a, Object b);

  std::deque<Frame> frames_;
  std::deque<Instance> instances_;
  std::deque<Thunk> thunks_;
  std::deque<Function> functions_;
  std::deque<std::vector<Object>> tuples_;
  std::deque<std::string> texts_;
  /// Literals, by whether they are Floats, and primitives, so that a loop that is written out makes each
  /// once.
  std::map<std::pair<const Expr*, bool>, Object> constants_;
  int depth_ = 0;
  size_t stepsLeft_;
};

}  // namespace xir::xetal
