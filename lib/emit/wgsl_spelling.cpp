#include "wgsl_spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

namespace xir::wgsl {
namespace {

using enum Operator;
using Operands = std::vector<std::string>;

constexpr std::string_view kPrefix = "xir_";
constexpr std::string_view kHelpers =
#include "helpers.inc"
    ;

/// Calls `visit` with each name in `text` that begins with the prefix.
void forEachHelper(std::string_view text, const std::function<void(std::string_view)>& visit) {
  const auto inName = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; };
  for (size_t start = 0; (start = text.find(kPrefix, start)) != std::string_view::npos;) {
    const std::string_view name(text.begin() + start,
                                std::find_if_not(text.begin() + start, text.end(), inName));
    visit(name);
    start += name.size();
  }
}

/// The paragraphs of helpers.wgsl, by the names that they define.
std::map<std::string_view, std::string_view> readHelpers() {
  std::map<std::string_view, std::string_view> helpers;
  for (std::string_view rest = kHelpers; !rest.empty();) {
    const std::string_view paragraph = rest.substr(0, std::min(rest.find("\n\n"), rest.size() - 1) + 1);
    bool first = true;
    forEachHelper(paragraph, [&](std::string_view name) {
      if (std::exchange(first, false)) helpers[name] = paragraph;
    });
    rest.remove_prefix(std::min(paragraph.size() + 1, rest.size()));
  }
  return helpers;
}

[[noreturn]] void failUnspelled(Operator op, Scalar type) {
  throw std::logic_error(fmt::format("WGSL has no spelling for {} on {}", nameOf(op), nameOf(type)));
}

std::string call(std::string_view function, const Operands& x) {
  return fmt::format("{}({})", function, fmt::join(x, ", "));
}

bool isLiteral(const Instr* value) { return value->kind == Instr::Kind::Literal; }

/// Whether a driver that treats floats as real numbers could change `instr` by looking into that operand.
bool invitesAlgebra(const Instr& instr, size_t operand, Setting setting) {
  const Instr* value = instr.args[operand];
  if (instr.op == Select || instr.op == Bits) return false;
  if (isLiteral(value))
    return value->number.real == 0 && (instr.op <= Mul || instr.op == LooseDiv || instr.op == Fma);
  if (instr.op == Mul) return value->kind == Instr::Kind::Apply && value->op == Mul;
  if (operand == 1 && value == instr.args[0]) return instr.op != Fma;
  const bool inRoutine = setting.callee == RoutinePart::Rare;
  const bool adds = instr.op == Add || instr.op == Sub || (instr.op == Fma && operand == 2 && inRoutine);
  return adds && value->kind == Instr::Kind::Apply;
}

/// Hides those operands, and one of several constants, since WGSL refuses a constant that overflows.
void hideOperands(const Instr& instr, Operands& x, Setting setting) {
  const bool constant = std::ranges::all_of(instr.args, isLiteral);
  for (size_t i = 0; i < x.size(); ++i) {
    const Scalar type = instr.args[i]->type;
    const bool first = constant && i == 0;
    if (type == Scalar::F32 && (first || invitesAlgebra(instr, i, setting))) x[i] = call("xir_kept", {x[i]});
    if (type == Scalar::I32 && first) x[i] = fmt::format("({} ^ i32(xir_zero))", x[i]);
  }
}

std::string_view infixOf(Operator op) {
  static const std::map<Operator, std::string_view> infixes = {
      {Add, "+"}, {Sub, "-"}, {Mul, "*"},    {Scale, "*"}, {LooseDiv, "/"}, {Quotient, "/"},
      {Eq, "=="}, {Ne, "!="}, {Lt, "<"},     {Le, "<="},   {Gt, ">"},       {Ge, ">="},
      {And, "&"}, {Or, "|"},  {BitAnd, "&"}, {BitXor, "^"}};
  const auto found = infixes.find(op);
  return found == infixes.end() ? "" : found->second;
}

/// Empty where the spelling is the same as for integers.
std::string applyToFloats(const Instr& instr, const Operands& x, Setting setting) {
  const Instr& last = *instr.args.back();
  const bool byNumber = isLiteral(&last) && !std::isnan(last.number.real);
  int exponent = 0;
  switch (instr.op) {
    case Min:
    case Max: return call(fmt::format("xir_{}", nameOf(instr.op)), x);
    case Div:
      if (byNumber && std::abs(std::frexp(last.number.real, &exponent)) == 0.5 && std::abs(exponent) < 126)
        return fmt::format("({} * {})", x[0], spell(Number::ofReal(last.type, 1 / last.number.real)));
      return call("xir_div", x);
    case Sqrt: return call("xir_sqrt", x);
    case Weight: return call("exp", x);
    case LooseSqrt: return call("sqrt", x);
    case Rsqrt:
    case NormalRsqrt: return call("inverseSqrt", x);
    // One that adds a constant is a step of a polynomial, in which nothing cancels.
    case Fma: return call(setting.needsFusion && !isLiteral(&last) ? "xir_fma" : "fma", x);
    case Ne: return fmt::format("(!({} == {}))", x[0], x[1]);
    case Lt:
      if (byNumber && last.number.real == HUGE_VAL && instr.args[0]->kind == Instr::Kind::Apply &&
          instr.args[0]->op == Abs)
        return call("xir_is_finite", {x[0]});
      return {};
    default: return hasRoutine(instr.op) ? call(routineName(instr.op, setting.callee), x) : "";
  }
}

std::string applyToLongs(Operator op, const Operands& x) {
  switch (op) {
    case Add:
    case Sub:
    case Mul:
    case Min:
    case Max:
    case Lt: return call(fmt::format("xir_long_{}", nameOf(op)), x);
    case Gt: return applyToLongs(Lt, {x[1], x[0]});
    case Le: return "(!" + applyToLongs(Gt, x) + ")";
    case Ge: return "(!" + applyToLongs(Lt, x) + ")";
    case Eq: return fmt::format("all({} == {})", x[0], x[1]);
    case Ne: return fmt::format("any({} != {})", x[0], x[1]);
    default: failUnspelled(op, Scalar::I64);
  }
}

std::string offsetOf(const Instr& instr, const std::string& position) {
  const int64_t last = instr.args[1]->number.whole - 1;
  const Scalar from = instr.args[0]->type;
  if (from == Scalar::I32 && last < INT32_MAX)
    return converted(fmt::format("i32(min(u32({}) - 1u, {}u))", position, last), from, instr.type);
  const std::string offset =
      applyToLongs(Sub, {converted(position, from, Scalar::I64), spell(Number::of(Scalar::I64, 1))});
  return converted(call("xir_long_within", {offset, spell(Number::of(Scalar::I64, last))}), Scalar::I64,
                   instr.type);
}

/// The parameters of a function of a key, and a line that gathers its words, each number's high word first.
std::pair<std::string, std::string> keyOf(size_t numbers) {
  Operands parameters, words;
  for (size_t i = 0; i < numbers; ++i) {
    parameters.push_back(fmt::format("k{}: xir_long", i));
    words.push_back(fmt::format("k{0}.y, k{0}.x", i));
  }
  return {fmt::to_string(fmt::join(parameters, ", ")), fmt::format("var words = {};", call("array", words))};
}

}  // namespace

std::string typeName(Scalar type, int width) {
  static constexpr std::array kNames = {"bool", "i32", "xir_long", "f32"};
  const char* item = kNames.at(size_t(type));
  if (width == 1) return item;
  return type == Scalar::I64 ? fmt::format("array<{}, {}>", item, width)
                             : fmt::format("vec{}<{}>", width, item);
}

std::string spell(const Number& number) {
  if (number.type == Scalar::Bool) return number.str();
  if (number.type == Scalar::I64)
    return fmt::format("xir_long({}u, {}u)", uint32_t(number.bits()), number.bits() >> 32);
  if (number.type == Scalar::I32 && number.whole == INT32_MIN) return "i32(-2147483648)";
  const auto real = float(number.real);
  if (number.type == Scalar::F32 && real != 0 && !std::isnormal(real))
    return fmt::format("xir_real({:#x}u)", std::bit_cast<uint32_t>(real));
  const std::string text = number.str() + (number.type == Scalar::F32 ? "f" : "i");
  return text[0] == '-' ? "(" + text + ")" : text;
}

std::string converted(const std::string& x, Scalar from, Scalar to) {
  if (from == to) return x;
  if (from == Scalar::I64 && to == Scalar::Bool) return applyToLongs(Ne, {x, "xir_long()"});
  if (from == Scalar::I64) return to == Scalar::F32 ? call("xir_real_of_long", {x}) : "i32((" + x + ").x)";
  if (to != Scalar::I64) return call(typeName(to), {x});
  return from == Scalar::F32 ? call("xir_long_of_real", {x})
                             : call("xir_widen", {converted(x, from, Scalar::I32)});
}

std::string routineName(Operator op, RoutinePart part) {
  return fmt::format("xir_{}{}", nameOf(op), part == RoutinePart::Rare ? "_rare" : "");
}

std::string apply(const Instr& instr, std::vector<std::string> x, Setting setting) {
  const Scalar from = instr.args.back()->type;
  hideOperands(instr, x, setting);
  if (instr.op == Select) return call("select", {x[2], x[1], x[0]});
  if (instr.op == Convert) return converted(x[0], from, instr.type);
  if (instr.op == Offset) return offsetOf(instr, x[0]);
  if (from == Scalar::I64) return applyToLongs(instr.op, x);
  if (std::string text = isFloat(from) ? applyToFloats(instr, x, setting) : ""; !text.empty()) return text;
  if (const std::string_view infix = infixOf(instr.op); !infix.empty())
    return fmt::format("({} {} {})", x[0], infix, x[1]);
  switch (instr.op) {
    case Neg: return fmt::format("(-{})", x[0]);
    case Not: return fmt::format("(!{})", x[0]);
    case Bits: return fmt::format("bitcast<{}>({})", typeName(instr.type), x[0]);
    case ShiftLeft: return fmt::format("i32(u32({}) << u32({}))", x[0], x[1]);
    case ShiftRight: return fmt::format("i32(u32({}) >> u32({}))", x[0], x[1]);
    case MulHigh: return fmt::format("i32(xir_mul_high(u32({}), u32({})))", x[0], x[1]);
    case Min:
    case Max:
    case Abs:
    case Floor: return call(nameOf(instr.op), x);
    default: failUnspelled(instr.op, from);
  }
}

// The protocol is that of `xirrt::Site`.
std::string reportFunction(const std::string& name, size_t numbers) {
  const auto [parameters, words] = keyOf(numbers);
  // Written out, since lavapipe would count a loop's trip at every check, whether it fails or not.
  std::string tests;
  for (size_t i = 0; i + 1 < 2 * numbers; ++i)
    tests += fmt::format("  same &= (known <= {0}u) | (words[{0}] == xir_status.words[{0}]);\n", i);
  return fmt::format(R"(
fn {0}({1}) {{
  {2}
  let known = xir_status.known;
  var same = known < {3}u;
{4}  if (same) {{ atomicMin(&xir_status.least, words[known]); }}
}}
)",
                     name, parameters, words, 2 * numbers, tests);
}

std::string settledFunction(const std::string& name, size_t numbers) {
  const auto [parameters, words] = keyOf(numbers);
  return fmt::format(R"(
fn {0}({1}) -> bool {{
  {2}
  let known = xir_status.known;
  for (var i = 0u; i < min(known, {3}u); i++) {{
    if (words[i] != xir_status.words[i]) {{ return words[i] > xir_status.words[i]; }}
  }}
  let least = atomicLoad(&xir_status.least);
  return known < {3}u && least != 0xffffffffu && words[known] >= least;
}}
)",
                     name, parameters, words, 2 * numbers);
}

std::string helpersFor(std::string_view text) {
  static const std::map<std::string_view, std::string_view> helpers = readHelpers();
  std::set<std::string_view> seen;
  std::string definitions;
  const std::function<void(std::string_view)> need = [&](std::string_view name) {
    const auto helper = helpers.find(name);
    if (helper == helpers.end() || !seen.insert(name).second) return;
    forEachHelper(helper->second, need);
    definitions += fmt::format("\n{}", helper->second);
  };
  forEachHelper(text, need);
  return definitions;
}

}  // namespace xir::wgsl
