#include "xir/ir/parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "lexer.h"
#include "literals.h"
#include "xir/ir/diagnostic.h"
#include "xir/ir/handwritten.h"
#include "xir/ir/ops.h"
#include "xir/ir/typing.h"
#include "xir/ir/verify.h"
#include "xirrt/encoding.h"

namespace xir {
namespace {

constexpr auto kScalars = std::to_array({Scalar::Bool, Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64});

/// A program under construction, with the names that it has defined.
struct Scope {
  const Scope* outer = nullptr;
  int depth = 0;
  Program program;
  std::unordered_map<std::string_view, ValueId> names;  ///< With the `%`.
  /// The least and greatest item of each const that gives positions, so that none is scanned twice.
  std::unordered_map<ValueId, std::pair<int64_t, int64_t>> positionBounds;
};

/// Where `word` stands in `table`, whose rows `nameOfRow` spells.
template <class Table, class Projection>
size_t findKeyword(std::string_view word, std::string_view what, const Table& table, Projection nameOfRow) {
  if (const auto row = std::ranges::find(table, word, nameOfRow); row != table.end())
    return row - table.begin();
  std::vector<std::string_view> names(table.size());
  std::ranges::transform(table, names.begin(), nameOfRow);
  std::string advice = suggestNearest(word, names);
  if (advice.empty()) advice = fmt::format("; the choices are {}", fmt::join(names, ", "));
  throw SyntaxError(word, fmt::format("'{}' is not {}{}", excerpt(word), what, advice));
}

Op findOperation(std::string_view word) {
  if (std::ranges::count(allFunctions(), word, &FnInfo::name) > 0)
    throw SyntaxError(word,
                      fmt::format("'{0}' is a function, which needs an operation, as in 'map {0}'", word));
  return static_cast<Op>(
      findKeyword(word, "an operation", allOps().first(size_t(Op::Result)), &OpInfo::name));
}

Fn findFunction(std::string_view word, Op op) {
  if (op == Op::Reduce && std::ranges::count(allFunctions(), word, &FnInfo::name) == 0)
    throw SyntaxError(
        word, fmt::format("'{}' is not a function; reduce takes add, mul, min or max", excerpt(word)));
  return static_cast<Fn>(findKeyword(word, "a function", allFunctions(), &FnInfo::name));
}

[[noreturn]] void failUndefined(const Scope& scope, std::string_view name) {
  const std::string fault = excerpt(name) + " is not defined";
  for (const Scope* outer = scope.outer; outer; outer = outer->outer)
    if (outer->names.contains(name))
      throw SyntaxError(name, fault + " in this body; pass it to the region as an argument");
  std::vector<std::string_view> latestFirst(scope.names.size());
  for (const auto& [known, id] : scope.names) latestFirst[latestFirst.size() - 1 - id] = known;
  throw SyntaxError(name, fault + suggestNearest(name, latestFirst));
}

/// The one check that looks at items rather than types.
void checkConstantPositions(Scope& scope, const Value& lookup) {
  const Value& positions = scope.program.values[lookup.operands[0]];
  if (positions.op != Op::Const || positions.type.count() == 0) return;
  const auto [bounds, isNew] = scope.positionBounds.try_emplace(lookup.operands[0]);
  if (isNew) bounds->second = integerBounds(positions.items);
  const auto [least, greatest] = bounds->second;
  const Value& source = scope.program.values[lookup.operands[1]];
  const int64_t length = source.type.shape[lookup.axis];
  if (least < 1 || greatest > length)
    throw TypeError(fmt::format("lookup: index {} is outside 1..{}; %{} is {}", least < 1 ? least : greatest,
                                length, source.name, source.type.str()));
}

/// It goes to other compilers, which want UTF-8, and to the terminal.
void checkKernelText(std::string_view text) {
  while (!text.empty()) {
    const size_t size = text.starts_with("\r\n") || text.starts_with("\r\r") ? 1 : xirrt::printableSize(text);
    if (size == 0)
      throw SyntaxError(text, characterSize(text) == 0 ? "the kernel is not UTF-8; save the file as UTF-8"
                                                       : "a kernel cannot hold a control character");
    text.remove_prefix(size);
  }
}

Value resultOf(const Program& program, ValueId kernel, int which) {
  const Value& first = program.values[kernel];
  const Handwritten::Parameter& result = first.kernel->results()[which];
  return {.name = result.name,
          .position = first.position,
          .type = result.type,
          .op = Op::Result,
          .operands = {kernel},
          .predicates = first.predicates,
          .numbers = {which}};
}

/// Reads one text: a file, or the contents of a hexadecimal token.
class Parser {
 public:
  explicit Parser(std::string_view text, std::optional<Position> holder = {})
      : lexer_(text), holder_(holder) {}

  /// Reads to the end of the text or, after an opening `brace`, to the one that closes it.
  Program readProgram(const Scope* outer, std::string_view brace = {}) {
    Scope scope{outer, outer ? outer->depth + 1 : 0};
    while (true) {
      if (!lexer_.nextLine()) {
        if (!brace.empty()) throw SyntaxError(brace, "the body has no closing '}'");
        break;
      }
      if (!brace.empty() && lexer_.peek() == "}") break;
      if (lexer_.accept("output"))
        scope.program.outputs.push_back(readUse(scope));
      else
        readDefinition(scope);
      lexer_.expectLineEnd();
    }
    if (scope.program.outputs.empty())
      throw SyntaxError(lexer_.peek(), fmt::format("the {} has no output", outer ? "body" : "program"));
    return std::move(scope.program);
  }

 private:
  std::string_view takeWord(std::string_view what) {
    if (lexer_.peek().empty()) lexer_.failExpecting(what);
    return lexer_.take();
  }

  std::string_view readName(std::string_view what) {
    const std::string_view token = lexer_.peek();
    if (!token.starts_with('%')) lexer_.failExpecting(what);
    if (!isName(token.substr(1)))
      throw SyntaxError(token,
                        fmt::format("'{}' is not a name: after the %, write a letter or _, then letters, "
                                    "digits and _",
                                    excerpt(token)));
    return lexer_.take();
  }

  ValueId readUse(const Scope& scope) {
    const std::string_view name = readName("a value such as %x");
    const auto found = scope.names.find(name);
    if (found == scope.names.end()) failUndefined(scope, name);
    return found->second;
  }

  void readDefinition(Scope& scope) {
    Value value;
    value.position = holder_.value_or(lexer_.position());
    defined_.clear();
    do defined_.push_back(readNewName(scope));
    while (lexer_.peek().starts_with('%') && defined_.size() <= kMaxParameters);
    const std::vector<std::string_view> names = defined_;
    value.name = names[0].substr(1);
    lexer_.expect("=");
    readOperation(scope, value);
    if (names.size() > 1 && !value.kernel) throw SyntaxError(names[1], "only a kernel has several results");

    const auto id = static_cast<ValueId>(scope.program.values.size());
    if (value.op == Op::Input) scope.program.inputs.push_back(id);
    scope.program.values.push_back(std::move(value));
    for (int i = 0; i < std::ssize(names); ++i) {
      scope.names.emplace(names[i], id + i);
      if (i > 0) scope.program.values.push_back(resultOf(scope.program, id, i));
    }
  }

  std::string_view readNewName(const Scope& scope) {
    const std::string_view name = readName("'%name = operation' or 'output %name'");
    if (const auto earlier = scope.names.find(name); earlier != scope.names.end())
      throw SyntaxError(name, fmt::format("{} is already defined, on line {}", excerpt(name),
                                          scope.program.values[earlier->second].position.line));
    if (std::ranges::count(defined_, name) > 0) throw SyntaxError(name, excerpt(name) + " is named twice");
    return name;
  }

  void readOperation(Scope& scope, Value& value) {
    while (lexer_.accept("predicated")) {
      value.predicates.push_back(readUse(scope));
      if (lexer_.peek().starts_with('x'))
        return readWithinHex([&](Parser& inner) { inner.readLoneOperation(scope, value); });
    }
    const std::string_view keyword = takeWord("an operation");
    value.op = findOperation(keyword);
    try {
      value.op == Op::Kernel ? readKernel(scope, value, keyword) : readFields(scope, value);
      value.type = inferType(scope.program, value);
      if (value.op == Op::Lookup) checkConstantPositions(scope, value);
    } catch (const TypeError& error) {
      throw SyntaxError(keyword, error.what());
    }
  }

  void readLoneOperation(Scope& scope, Value& value) {
    lexer_.nextLine();
    readOperation(scope, value);
    lexer_.expectLineEnd();
    if (lexer_.nextLine()) lexer_.failExpecting("only one operation");
  }

  /// Gives `read` a parser for the text in the next token. A fault there is shown in both texts.
  void readWithinHex(const std::function<void(Parser&)>& read) {
    if (!lexer_.peek().starts_with('x')) lexer_.failExpecting("x and hexadecimal digits");
    const Position position = holder_.value_or(lexer_.position());
    const std::string_view token = lexer_.take();
    const std::string text = readHex(token);
    try {
      Parser inner(text, position);
      read(inner);
    } catch (const SyntaxError& error) {
      throw error.within(text, token);
    }
  }

  /// `axis=K` is taken wherever it stands.
  void readFields(Scope& scope, Value& value) {
    const OpInfo& info = infoOf(value.op);
    std::optional<int> axis;
    const auto acceptAxis = [&] {
      if (lexer_.peek() == "axis" && info.axis == DefaultAxis::None)
        throw SyntaxError(lexer_.peek(), fmt::format("{} takes no axis", info.name));
      if (!axis && acceptKey("axis")) axis = readAxis();
    };
    for (Field field : info.fields) {
      acceptAxis();
      readField(field, scope, value);
    }
    acceptAxis();
    if (value.op != Op::Guard && hasCheck(value) && lexer_.accept("else"))
      readField(Field::Message, scope, value);
    lexer_.expectLineEnd();
    value.axis = axis.value_or(defaultAxisOf(scope.program, value));
    if (value.op == Op::Transpose && value.numbers.empty() && !value.operands.empty())
      for (auto to = std::ssize(scope.program.values[value.operands[0]].type.shape); to-- > 0;)
        value.numbers.push_back(to);
  }

  void readField(Field field, Scope& scope, Value& value) {
    switch (field) {
      case Field::None:
      case Field::Axis: break;
      case Field::Scalar: value.type.scalar = readScalar(); break;
      case Field::Shape: value.type.shape = readShape(); break;
      case Field::Items: value.items = readItems(inferType(scope.program, value)); break;
      case Field::Range: value.numbers = readRange(); break;
      case Field::Function: value.fn = findFunction(takeWord("a function"), value.op); break;
      case Field::Count: value.numbers = {readInteger("a count")}; break;
      case Field::Amounts:
        do value.numbers.push_back(readInteger("an amount"));
        while (atInteger());
        break;
      case Field::Permutation: value.numbers = readPermutation(); break;
      case Field::Mode: readMode(value); break;
      case Field::Operands:
        while (lexer_.peek().starts_with('%')) value.operands.push_back(readUse(scope));
        if (atInteger())
          throw SyntaxError(lexer_.peek(), "a number cannot be an operand; name it first, with const");
        break;
      case Field::Message:
        if (!lexer_.peek().starts_with('"') && !lexer_.peek().starts_with('x'))
          lexer_.failExpecting("a message");
        value.message = readMessage(lexer_.take());
        break;
      case Field::Body: value.body = std::make_shared<const Program>(readBody(scope)); break;
    }
  }

  void readKernel(Scope& scope, Value& value, std::string_view keyword) {
    if (holder_) throw SyntaxError(keyword, "a kernel cannot stand in hexadecimal text");
    Handwritten kernel{.position = value.position, .indent = std::string(lexer_.indent())};
    kernel.language = static_cast<Language>(
        findKeyword(takeWord("a language"), "a language", kLanguageNames, std::identity()));
    readParameters(scope, value, kernel);
    if (!acceptKey("grid")) lexer_.failExpecting("an operand or 'grid'");
    kernel.grid = readShape();
    if (acceptKey("group")) kernel.group = readShape();
    const std::string_view brace = lexer_.peek();
    lexer_.expect("{");
    lexer_.expectLineEnd();
    const std::optional<std::string_view> text = lexer_.takeBlock();
    if (!text) throw SyntaxError(brace, "the kernel has no closing '}' at the indentation of this line");
    checkKernelText(*text);
    kernel.text = *text;
    std::erase(kernel.text, '\r');
    value.kernel = std::make_shared<const Handwritten>(std::move(kernel));
    lexer_.expect("}");
    if (lexer_.accept("reference")) value.body = std::make_shared<const Program>(readBody(scope));
  }

  /// A type or `inplace=%name` for each result, and then the operands.
  void readParameters(const Scope& scope, Value& value, Handwritten& kernel) {
    using enum Handwritten::Parameter::Role;
    std::vector<Handwritten::Parameter> results;
    std::vector<ValueId> updated;
    for (const std::string_view name : defined_) {
      Handwritten::Parameter& result =
          results.emplace_back(Handwritten::Parameter{Result, std::string(name.substr(1))});
      if (acceptKey("inplace")) {
        const Value& source = scope.program.values[updated.emplace_back(readUse(scope))];
        result = {InPlace, result.name, source.type, source.name};
        continue;
      }
      if (lexer_.peek().starts_with('%') || lexer_.peek() == "grid")
        lexer_.failExpecting(fmt::format("a type or 'inplace' for {}", excerpt(name)));
      result.type.scalar = readScalar();
      result.type.shape = readShape();
    }
    while (lexer_.peek().starts_with('%')) {
      const Value& operand = scope.program.values[value.operands.emplace_back(readUse(scope))];
      kernel.parameters.push_back({Operand, operand.name, operand.type});
    }
    value.operands.insert(value.operands.end(), updated.begin(), updated.end());
    kernel.parameters.insert(kernel.parameters.end(), results.begin(), results.end());
  }

  bool acceptKey(std::string_view key) {
    if (!lexer_.accept(key)) return false;
    lexer_.expect("=");
    return true;
  }

  bool atInteger() const { return lexer_.peek().substr(0, 1).find_first_of("+-0123456789") == 0; }

  int64_t readInteger(std::string_view what) {
    if (!atInteger()) lexer_.failExpecting(what);
    return readItem<int64_t>(lexer_.take());
  }

  int readAxis() {
    const std::string_view token = lexer_.peek();
    const int64_t axis = readInteger("an axis");
    if (axis < 1 || axis > kMaxRank)
      throw SyntaxError(token,
                        fmt::format("there is no axis {}: axes count from 1, up to {}", axis, kMaxRank));
    return static_cast<int>(axis) - 1;
  }

  Scalar readScalar() {
    const auto nameOfScalar = [](Scalar scalar) { return nameOf(scalar); };
    return kScalars[findKeyword(takeWord("a type"), "a type", kScalars, nameOfScalar)];
  }

  Shape readShape() {
    lexer_.expect("[");
    Shape shape;
    while (!lexer_.accept("]")) shape.push_back(readInteger("a length or ']'"));
    return shape;
  }

  /// Brackets are optional.
  std::vector<int64_t> readPermutation() {
    const bool bracketed = lexer_.accept("[");
    std::vector<int64_t> axes;
    while (atInteger()) axes.push_back(readAxis());
    if (bracketed) lexer_.expect("]");
    return axes;
  }

  std::vector<int64_t> readRange() {
    const int64_t first = acceptKey("from") ? readInteger("the first item") : 1;
    const int64_t step = acceptKey("step") ? readInteger("a step") : 1;
    return {first, step};
  }

  Array readItems(const Type& type) {
    // The line's length bounds the allocation, whatever the shape claims.
    const int64_t count = type.count(), room = std::min(std::max<int64_t>(count, 1), lexer_.wordsLeft());
    const Array items(Type{type.scalar, {room}});
    const std::string_view start = lexer_.peek();
    int64_t found = 0;
    withType(type.scalar, [&]<class T>(T) {
      const std::span<T> slots = items.items<T>();
      for (; !lexer_.peek().empty(); ++found) {
        const T item = readItem<T>(lexer_.take());
        if (found < room) slots[found] = item;
      }
    });
    if (found == 1) return items.reshaped({});
    if (found != count)
      throw SyntaxError(start, fmt::format("const: {} takes {} item{}, but has {}", type.str(), count,
                                           count == 1 ? "" : "s or one for all", found));
    return items.reshaped(type.shape);
  }

  void readMode(Value& value) {
    constexpr std::string_view kRepeat = "repeat:";
    const std::string_view word = takeWord("a region mode");
    if (word.starts_with(kRepeat)) {
      value.mode = RegionMode::Repeat;
      value.numbers = {readItem<int64_t>(word.substr(kRepeat.size()))};
      return;
    }
    value.mode =
        static_cast<RegionMode>(findKeyword(word, "a region mode", allRegionModes(), std::identity()));
    if (value.mode == RegionMode::Repeat) throw SyntaxError(word, "repeat needs a count, as in repeat:8");
  }

  Program readBody(const Scope& scope) {
    if (scope.depth == kMaxNesting)
      throw SyntaxError(lexer_.peek(), fmt::format("regions nest more than {} deep", kMaxNesting));
    Program body;
    if (lexer_.accept("body")) {
      readWithinHex([&](Parser& inner) { body = inner.readProgram(&scope); });
      return body;
    }
    if (lexer_.peek() != "{") lexer_.failExpecting("an argument, '{' or 'body'");
    const std::string_view brace = lexer_.take();
    lexer_.expectLineEnd();
    body = readProgram(&scope, brace);
    lexer_.expect("}");
    return body;
  }

  Lexer lexer_;
  std::vector<std::string_view> defined_;  ///< The names before the latest `=`.
  std::optional<Position> holder_;         ///< Where the file holds this text, if it is hexadecimal.
};

}  // namespace

Program parse(std::string_view text, const std::string& fileName) {
  const std::string source = xirrt::sourceText(fileName, text);
  try {
    return Parser(source).readProgram(nullptr);
  } catch (const SyntaxError& error) {
    throw Error(error.render(fileName, source));
  }
}

}  // namespace xir
