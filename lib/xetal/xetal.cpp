#include "xir/xetal/xetal.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <exception>
#include <set>

#include "arrays.h"
#include "evaluator.h"
#include "inference.h"
#include "resolve.h"
#include "xir/ir/diagnostic.h"
#include "xir/ir/verify.h"

namespace xir::xetal {
namespace {

/// Holds `Level::kMost` levels of any walk, even unoptimised. Only the pages that are reached take memory.
constexpr size_t kStackBytes = size_t{256} << 20;

void checkParameters(const Source& source) {
  if (source.function.empty() && !source.parameters.empty())
    throw Error("there are parameters, but no function");
  std::set<std::string_view> names;
  for (const auto& [name, type] : source.parameters) {
    if (!isName(name))
      throw Error(fmt::format("'{}' cannot name a parameter: use letters, digits and _", excerpt(name)));
    if (!names.insert(name).second) throw Error(fmt::format("two parameters are named {}", excerpt(name)));
  }
}

Scalar floatTypeOf(const std::vector<Parameter>& parameters) {
  const auto has = [&](Scalar scalar) {
    return std::ranges::any_of(parameters,
                               [&](const Parameter& parameter) { return parameter.type.scalar == scalar; });
  };
  return has(Scalar::F32) && !has(Scalar::F64) ? Scalar::F32 : Scalar::F64;
}

class Translation {
 public:
  explicit Translation(const Source& source)
      : source_(source),
        modules_(tree_, source.importFolders, source.function.empty()),
        graph_(floatTypeOf(source.parameters)) {}

  Program run() {
    const Module& program = modules_.read(source_.name, source_.text);
    Expr* function = source_.function.empty() ? nullptr : readFunction();
    Reached reached = resolve(program, function);
    if (function) reached.statements.push_back(&applyToParameters(function, reached.slots));
    const std::deque<Term> terms = infer(reached.statements);
    Evaluator evaluator(graph_, *program.file, reached.slots, tree_.exprs.size());
    if (function) addInputs(evaluator, function->binding ? function->binding->place : function->place);
    for (const Statement* statement : reached.statements)
      if (const std::optional<Object> value = evaluator.run(*statement)) addOutputs(evaluator, *value);
    if (outputs_.empty() && function) fail(application_.place, "the function gives no array");
    if (outputs_.empty())
      fail({program.file},
           "the program has no output: no top-level expression gives an array, and no function is asked for");
    Program result = graph_.finish(outputs_);
    verify(result);
    return result;
  }

 private:
  Expr* readFunction() {
    const File& file = addFile(tree_, "<function>", source_.function);
    const std::vector<TopLevel> statements = parse(file, tree_);
    for (const TopLevel& top : statements)
      if (top.fault) fail(top.fault->place, top.fault->message);
    if (statements.size() != 1 || statements[0].import || statements[0].statement.target)
      fail({&file}, "the function must be one expression, such as a name or a lambda");
    application_.place = statements[0].statement.place;
    return statements[0].statement.value;
  }

  /// A function of no parameters is given `@`.
  const Statement& applyToParameters(Expr* function, int& slots) {
    const Place& place = application_.place;
    if (source_.parameters.empty())
      function = tree_.apply(nullptr, function, tree_.add({Expr::Kind::Unit, place}));
    for (const auto& [name, type] : source_.parameters) {
      Term* term = &types_.emplace_back(Term{isFloat(type.scalar) ? Term::Kind::Float : Term::Kind::Int});
      Binding& binding =
          parameters_.emplace_back(Binding{.name = name, .place = place, .slot = slots++, .type = term});
      function = tree_.apply(
          nullptr, function,
          tree_.add({.kind = Expr::Kind::Name, .place = place, .text = name, .binding = &binding}));
    }
    application_.value = function;
    return application_;
  }

  void addInputs(Evaluator& evaluator, const Place& definition) {
    graph_.site = {definition, application_.place, application_.place};
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const auto& [name, type] = source_.parameters[i];
      const ValueId input = graph_.named(graph_.add({.type = type, .op = Op::Input}), name, Claim::Input);
      const Scalar scalar = isFloat(type.scalar)     ? graph_.floatType
                            : isInteger(type.scalar) ? Scalar::I64
                                                     : Scalar::Bool;
      evaluator.setGlobal(parameters_[i], cast(graph_, scalar, input));
    }
  }

  /// The parts of a tuple keep any names that they have, to tell them apart.
  void addOutputs(Evaluator& evaluator, Object value, bool isPart = false) {
    if (value.kind == Object::Kind::Tuple) {
      for (const Object& part : *value.parts) addOutputs(evaluator, part, true);
    } else if (value.kind == Object::Kind::Function && application_.value) {
      graph_.fail(fmt::format("the function takes more parameters than the {} given", parameters_.size()));
    } else if (value.kind != Object::Kind::Unit) {
      const ValueId id = evaluator.arrayOf(value);
      const std::string name = isPart && !graph_[id].name.empty() ? graph_[id].name : "result";
      outputs_.push_back(graph_.named(id, name, Claim::Result));
    }
  }

  const Source& source_;
  Tree tree_;
  Modules modules_;
  Graph graph_;
  Statement application_;
  std::deque<Binding> parameters_;
  std::deque<Term> types_;
  std::vector<ValueId> outputs_;
};

}  // namespace

// The program's recursion is ours too, so it gets a stack of known size, whatever thread the caller is on.
Program translate(const Source& source) {
  struct Job {
    const Source& source;
    Program program;
    std::exception_ptr fault;
  } job{source};
  const auto work = [](void* data) -> void* {
    Job& own = *static_cast<Job*>(data);
    try {
      own.program = Translation(own.source).run();
    } catch (...) {
      own.fault = std::current_exception();
    }
    return nullptr;
  };
  checkParameters(source);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, work, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) throw std::bad_alloc();
  pthread_join(thread, nullptr);
  if (job.fault) std::rethrow_exception(job.fault);
  return std::move(job.program);
}

Parameter parseParameter(std::string_view text) {
  const auto wrong = [whole = excerpt(text)](std::string_view why) {
    return Error(fmt::format("'{}' is not NAME:TYPE or NAME:TYPE:D1,D2...: {}", whole, why));
  };
  const auto takeUpTo = [&](char end) {
    const std::string_view part = text.substr(0, text.find(end));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
  };
  if (text.ends_with(',')) throw wrong("a length is missing");
  Parameter parameter{std::string(takeUpTo(':'))};
  if (!isName(parameter.name)) throw wrong("a name is letters, digits and _");
  const std::optional<Scalar> scalar = xirrt::scalarNamed(takeUpTo(':'));
  if (!scalar) throw wrong("the types are f32, f64, i32, i64 and bool");
  parameter.type.scalar = *scalar;
  while (!text.empty()) {
    const std::string_view word = takeUpTo(',');
    int64_t& length = parameter.type.shape.emplace_back(-1);
    if (std::from_chars(word.begin(), word.end(), length).ptr != word.end() || length < 0)
      throw wrong("a length is a whole number, 0 or more");
  }
  return parameter;
}

}  // namespace xir::xetal
