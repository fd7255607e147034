#include "parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "lexer.h"
#include "xir/ir/diagnostic.h"

namespace xir::xetal {
namespace {

using Kind = Token::Kind;

constexpr size_t kMostBrackets = 1000;

[[noreturn]] void reject(const Place& place, std::string message) { throw Fault{place, std::move(message)}; }

bool endsStatement(const Token& token) { return token.is("\n") || token.is(";"); }

/// Drops the line ends that stand within `()` or `[]`, and makes the other ends of top-level statements
/// `End`s.
std::vector<Token> delimited(std::vector<Token> tokens) {
  constexpr std::string_view kOpeners = "([{", kClosers = ")]}";
  std::vector<Token> kept, open;
  kept.reserve(tokens.size());
  for (Token& token : tokens) {
    const char c = token.kind == Kind::Punctuation ? token.text[0] : ' ';
    if (c == '\n' && !open.empty() && !open.back().is("{")) continue;
    if (kOpeners.find(c) != std::string_view::npos) open.push_back(token);
    if (open.size() > kMostBrackets)
      fail(token.place, fmt::format("brackets nest more than {} deep", kMostBrackets));
    if (const size_t pair = kClosers.find(c); pair != std::string_view::npos) {
      if (open.empty()) fail(token.place, fmt::format("this {} closes nothing", c));
      if (open.back().text[0] != kOpeners[pair]) break;
      open.pop_back();
    }
    if (open.empty() && endsStatement(token)) token.kind = Kind::End;
    kept.push_back(std::move(token));
  }
  if (open.empty()) return kept;
  // A string with no end swallows the brackets after it.
  for (const Token& token : kept)
    if (token.kind == Kind::Fault && token.place.offset > open.back().place.offset)
      fail(token.place, token.text);
  fail(open.back().place, fmt::format("this {} is never closed", open.back().text));
}

bool isFloat(const Token& number) { return number.text.find_first_of(".eE") != std::string::npos; }

Number numberOf(const Token& token) {
  Number number;
  if ((isFloat(token) ? xirrt::readNumber(token.text, number.real)
                      : xirrt::readNumber(token.text, number.whole.emplace())) != xirrt::Reading::Number)
    reject(token.place,
           fmt::format("{} is out of range for {}", excerpt(token.text), isFloat(token) ? "Float" : "Int"));
  if (number.whole) number.real = static_cast<double>(*number.whole);
  return number;
}

/// Whether raising to this power keeps an Int an Int.
bool isCount(const Token& exponent) { return !isFloat(exponent) && exponent.text[0] != '-'; }

Number raised(const Number& base, const Token& exponent) {
  const Number power = numberOf(exponent);
  Number result{std::pow(base.real, power.real)};
  if (!std::isfinite(result.real)) reject(exponent.place, "this power is not a finite number");
  if (!base.whole || !isCount(exponent)) return result;
  int64_t whole = 1;
  // Past 64 factors, only the parity matters to a base that has not overflowed.
  for (int64_t n = std::min(*power.whole, 64 + *power.whole % 2); n > 0; --n)
    if (__builtin_mul_overflow(whole, *base.whole, &whole)) return result;
  result.whole = whole;
  return result;
}

/// One of the things that stand side by side in an expression.
struct Item {
  enum class Role : uint8_t { Value, Function, Symbol, Quoted };

  Role role = Role::Value;
  Place place;
  Expr* expr = nullptr;
  std::vector<Item> train;  ///< In place of `expr`, until its position says how many arguments it takes.

  bool isFunction() const { return role == Role::Function || role == Role::Symbol; }
};

class Parser {
 public:
  Parser(const File& file, Tree& tree) : tokens_(delimited(tokenize(file))), tree_(tree) {}

  std::vector<TopLevel> run() {
    std::vector<TopLevel> all;
    for (; at_ < tokens_.size(); ++at_) {
      if (peek().kind == Kind::End) continue;
      TopLevel& top = all.emplace_back();
      try {
        implicit_ = nullptr;
        if (peek().kind == Kind::String && isUse(tokens_[at_ + 1]))
          readImport(top);
        else
          readStatement(top.statement);
        if (peek().is("?")) reject(peek().place, "a guard can stand only in a lambda");
        if (peek().kind != Kind::End) rejectToken("the end of the statement");
      } catch (Fault& fault) {
        top.fault = std::move(fault);
        while (peek().kind != Kind::End) ++at_;
      }
    }
    return all;
  }

 private:
  /// Where the innermost lambda, which has no list of parameters, uses `_l` and `_r`.
  struct Implicit {
    std::optional<Place> left, right;
  };

  const Token& peek() const { return tokens_[at_]; }
  const Token& take() { return tokens_[at_++]; }
  static bool isUse(const Token& token) { return token.kind == Kind::Function && token.text == "u_se<"; }

  bool accept(std::string_view punctuation) {
    const bool found = peek().is(punctuation);
    at_ += found;
    return found;
  }

  void expect(std::string_view punctuation) {
    if (!accept(punctuation)) rejectToken(fmt::format("'{}'", punctuation));
  }

  [[noreturn]] void rejectToken(std::string_view wanted) const {
    const Token& token = peek();
    if (token.kind == Kind::Fault) reject(token.place, token.text);
    const bool ends = token.kind == Kind::End || token.is("\n");
    reject(token.place,
           fmt::format("expected {}, but found {}", wanted,
                       ends ? "the end of the statement" : fmt::format("'{}'", excerpt(token.text))));
  }

  void readImport(TopLevel& top) {
    const Token& alias = take();
    top.statement.place = take().place;
    const std::string& text = alias.text;
    if (text.size() < 2 || text[0] <= '9' || text.back() != ':' ||
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != text.size() - 1)
      reject(alias.place, R"(an alias is small letters and a colon, such as "nn:")");
    if (text == "u:" || text == "l:" || text == "h:")
      reject(alias.place, "the aliases u:, l: and h: are reserved");
    top.import = {text};
    if (peek().kind != Kind::String) rejectToken("a library's name, in quotes");
    top.statement.place = peek().place;
    top.import->library = take().text;
  }

  /// Whether nothing but patterns stands before `punctuation`.
  bool patternsLeadTo(std::string_view punctuation) const {
    for (size_t i = at_;; ++i) {
      const Token& token = tokens_[i];
      const bool belongs = token.kind == Kind::Punctuation
                               ? token.text.find_first_of("(),_@~") == 0
                               : token.kind == Kind::Variable || token.kind == Kind::Function;
      if (!belongs) return token.is(punctuation);
    }
  }

  void readStatement(Statement& statement) {
    statement.place = peek().place;
    if (patternsLeadTo(":=")) {
      statement.target = readPattern();
      expect(":=");
    }
    statement.value = readExpression();
    Binding* binding = statement.target ? statement.target->binding : nullptr;
    if (!binding) return;
    binding->definition = statement.value;
    binding->isFunction |= statement.value->kind == Expr::Kind::Lambda;
  }

  Pattern named(std::string name, const Place& place, bool isFunction = false) {
    return {place, &tree_.bindings.emplace_back(Binding{std::move(name), place, isFunction})};
  }

  Pattern readPattern() {
    Pattern pattern{peek().place};
    if (accept("_")) return pattern;
    if (accept("(")) {
      do pattern.parts.push_back(readPattern());
      while (accept(","));
      if (pattern.parts.size() < 2) rejectToken("','");
      expect(")");
      return pattern;
    }
    if ((peek().kind != Kind::Variable && peek().kind != Kind::Function) || peek().text[0] == '_')
      rejectToken("a name or a tuple of names");
    const Token& name = take();
    return named(name.text, name.place, name.kind == Kind::Function);
  }

  Expr* readLambda(const Place& place) {
    Expr* lambda = tree_.add({Expr::Kind::Lambda, place});
    while (accept("\n")) continue;
    if (patternsLeadTo("->")) {
      do {
        const bool lazy = accept("~");
        const Place start = peek().place;
        lambda->parameters.push_back(accept("@") ? Pattern{.place = start, .isUnit = true} : readPattern());
        lambda->parameters.back().isLazy = lazy;
      } while (!accept("->"));
    }
    Implicit uses;
    Implicit* outer = std::exchange(implicit_, lambda->parameters.empty() ? &uses : nullptr);
    readBody(*lambda);
    implicit_ = outer;
    if (lambda->parameters.empty() && !uses.right)
      reject(uses.left.value_or(place),
             "a lambda must use _r, or name its parameters, as in { x y -> x + y }");
    if (uses.left) lambda->parameters.push_back(named("_l", place));
    if (uses.right) lambda->parameters.push_back(named("_r", place));
    return lambda;
  }

  void readBody(Expr& lambda) {
    while (!accept("}")) {
      if (accept("\n") || accept(";")) continue;
      Statement& statement = lambda.body.emplace_back();
      readStatement(statement);
      if (!statement.target && accept("?"))
        statement.condition = std::exchange(statement.value, readExpression());
      if (!endsStatement(peek()) && !peek().is("}")) rejectToken("the end of the statement");
    }
    if (lambda.body.empty() || lambda.body.back().target)
      reject(tokens_[at_ - 1].place, "a lambda must end with its result");
  }

  Expr* name(std::string text, const Place& place, bool isBuiltIn = false) {
    return tree_.add(
        {.kind = Expr::Kind::Name, .place = place, .text = std::move(text), .isBuiltIn = isBuiltIn});
  }

  Expr* literal(const Token& number) {
    return tree_.add({.kind = Expr::Kind::Numbers,
                      .place = number.place,
                      .numbers = {numberOf(number)},
                      .isFloat = isFloat(number)});
  }

  Expr* readStrand() {
    Expr* strand = tree_.add({Expr::Kind::Numbers, peek().place});
    while (peek().kind == Kind::Number) {
      strand->isFloat |= isFloat(peek());
      Number& number = strand->numbers.emplace_back(numberOf(take()));
      if (peek().kind != Kind::Exponent) continue;
      strand->isFloat |= !isCount(peek());
      number = raised(number, take());
    }
    return strand;
  }

  Item readName() {
    const Token& token = take();
    if (isUse(token)) reject(token.place, R"(an import is a top-level statement: "alias:" u_se< "Library")");
    if (token.kind == Kind::Function && token.text.back() == '<')
      reject(token.place,
             fmt::format("the macro {} is outside the subset that compiles", excerpt(token.text)));
    if (token.text[0] == '_') {
      if (!implicit_)
        reject(token.place, token.text + " belongs in a lambda that does not name its parameters");
      (token.text == "_l" ? implicit_->left : implicit_->right) = token.place;
    }
    Expr* expr = name(token.text, token.place);
    if (peek().kind == Kind::Axes)
      expr = tree_.add(
          {.kind = Expr::Kind::Subscript, .place = token.place, .text = take().text, .parts = {expr}});
    return {token.kind == Kind::Function ? Item::Role::Function : Item::Role::Value, token.place, expr};
  }

  Item readParenthesis(const Place& place) {
    std::vector<Item> items = readItems();
    if (items.size() == 1 && items[0].isFunction() && accept(")")) return std::move(items[0]);
    Expr* expr = combined(items);
    if (peek().is(",")) expr = tree_.add({.kind = Expr::Kind::Tuple, .place = place, .parts = {expr}});
    while (accept(",")) expr->parts.push_back(readExpression());
    expect(")");
    return {Item::Role::Value, place, expr};
  }

  Item readTrain(const Place& place) {
    Item train{Item::Role::Function, place, nullptr, readItems()};
    expect("]");
    for (const Item& item : train.train)
      if (!item.isFunction()) reject(item.place, "a train holds only functions");
    if (train.train.size() < 2) reject(place, "a train needs two functions or more");
    return train;
  }

  std::optional<Item> readAtom() {
    const Place& place = peek().place;
    const auto value = [&](Expr* expr) { return Item{Item::Role::Value, place, expr}; };
    switch (peek().kind) {
      case Kind::Number: return value(readStrand());
      case Kind::Variable:
      case Kind::Function: return readName();
      case Kind::Symbol: return Item{Item::Role::Symbol, place, name(take().text, place, true)};
      case Kind::String:
        if (tokens_[at_ + 1].kind == Kind::String)
          reject(place, "a strand of strings is a nested array, which is outside the subset that compiles");
        return value(tree_.add({Expr::Kind::Text, place, take().text}));
      case Kind::Fault: rejectToken("");
      default: break;
    }
    if (accept("@")) return value(tree_.add({Expr::Kind::Unit, place}));
    if (accept("(")) return readParenthesis(place);
    if (accept("[")) return readTrain(place);
    if (accept("{")) return Item{Item::Role::Function, place, readLambda(place)};
    return std::nullopt;
  }

  std::optional<Item> readItem() {
    const Place& place = peek().place;
    const bool quoted = accept("'");
    std::optional<Item> item = readAtom();
    if (item && peek().kind == Kind::Call) {
      ++at_;
      item->role = Item::Role::Function;
    }
    if (item && peek().kind == Kind::Exponent) raise(*item, take());
    if (!quoted) return item;
    if (!item || !item->isFunction()) reject(place, "only a function can be quoted");
    return Item{Item::Role::Quoted, place, functionOf(*item, false)};
  }

  void raise(Item& item, const Token& exponent) {
    const auto builtIn = [&](const char* text) { return name(text, exponent.place, true); };
    if (!item.isFunction()) {
      Expr* base = isCount(exponent) ? item.expr : tree_.apply(nullptr, builtIn("f_loat"), item.expr);
      item.expr = tree_.apply(base, builtIn("^"), literal(exponent));
      return;
    }
    if (!isCount(exponent)) reject(exponent.place, "a function's power is a whole number, 0 or more");
    item = {Item::Role::Function, item.place,
            tree_.apply(functionOf(item, false), builtIn("p_ower"), literal(exponent))};
  }

  /// Each function has absorbed the quotes on its left.
  std::vector<Item> readItems() {
    std::vector<Item> items;
    while (std::optional<Item> item = readItem()) {
      for (size_t count = 0;
           item->isFunction() && !items.empty() && items.back().role == Item::Role::Quoted;) {
        if (++count > kMostBrackets) reject(item->place, "the function has too many operands");
        item = {Item::Role::Function, item->place,
                tree_.apply(nullptr, functionOf(*item, false), items.back().expr)};
        items.pop_back();
      }
      items.push_back(std::move(*item));
    }
    if (items.empty()) rejectToken("an expression");
    return items;
  }

  Expr* readExpression() { return combined(readItems()); }

  Expr* combined(const std::vector<Item>& items) {
    if (items.size() == 1) return functionOf(items[0], false);
    Expr* chain = tree_.add({Expr::Kind::Chain, items[0].place});
    Expr* value = nullptr;
    for (const Item& item : items) {
      if (!item.isFunction()) {
        if (value)
          reject(item.place, fmt::format("two values stand side by side, with no function between them{}",
                                         value->kind == Expr::Kind::Name
                                             ? "; a function's name has an underline, as in r_ange or u:f_"
                                             : ""));
        value = item.expr;
        continue;
      }
      if (item.role == Item::Role::Symbol && !value)
        reject(item.place, fmt::format("{} needs a left argument{}", item.expr->text,
                                       item.expr->text == "-" ? "; n_eg negates" : ""));
      chain->steps.push_back({value, functionOf(item, value != nullptr)});
      value = nullptr;
    }
    if (!value) reject(items.back().place, "this function has nothing on its right");
    chain->parts = {value};
    return chain;
  }

  /// A train becomes a lambda, whose parameters have names that no program can spell.
  Expr* functionOf(const Item& item, bool dyadic) {
    if (item.expr) return item.expr;
    const auto tine = [&](const Item& function) {
      return tree_.apply(dyadic ? name("[l", item.place) : nullptr, functionOf(function, dyadic),
                         name("[r", item.place));
    };
    Expr* chain = tree_.add({Expr::Kind::Chain, item.place});
    std::span<const Item> rest = item.train;
    if (rest.size() % 2 == 0) {
      chain->steps.push_back({nullptr, functionOf(rest[0], false)});
      rest = rest.subspan(1);
    }
    for (; rest.size() > 1; rest = rest.subspan(2))
      chain->steps.push_back({tine(rest[0]), functionOf(rest[1], true)});
    chain->parts = {tine(rest[0])};
    Expr* lambda = tree_.add(
        {.kind = Expr::Kind::Lambda, .place = item.place, .body = {{.place = item.place, .value = chain}}});
    if (dyadic) lambda->parameters.push_back(named("[l", item.place));
    lambda->parameters.push_back(named("[r", item.place));
    return lambda;
  }

  const std::vector<Token> tokens_;
  size_t at_ = 0;
  Tree& tree_;
  Implicit* implicit_ = nullptr;
};

}  // namespace

std::vector<TopLevel> parse(const File& file, Tree& tree) { return Parser(file, tree).run(); }

}  // namespace xir::xetal
