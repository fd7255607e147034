#include "spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "disguises.h"

namespace xir {
namespace {

std::string widened(std::string_view name, int width) {
  return width > 1 ? fmt::format("{}{}", name, width) : std::string(name);
}

std::string_view infixOf(Operator op, bool masks) {
  using enum Operator;
  switch (op) {
    case Add: return "+";
    case Sub: return "-";
    case Mul:
    case Scale: return "*";
    case Div:
    case LooseDiv:
    case Quotient: return "/";
    case Eq: return "==";
    case Ne: return "!=";
    case Lt: return "<";
    case Le: return "<=";
    case Gt: return ">";
    case Ge: return ">=";
    case And: return masks ? "&" : "&&";
    case Or: return masks ? "|" : "||";
    case BitAnd: return "&";
    case BitXor: return "^";
    case ShiftLeft: return "<<";
    case ShiftRight: return ">>";
    default: return {};
  }
}

std::string_view functionOf(Operator op, Scalar type) {
  using enum Operator;
  switch (op) {
    case Min: return isFloat(type) ? "fmin" : "min";
    case Max: return isFloat(type) ? "fmax" : "max";
    case Abs: return "fabs";
    case LooseSqrt: return "sqrt";
    case NormalRsqrt: return "rsqrt";
    case Weight: return "exp";
    default: return nameOf(op);
  }
}

/// Whether `instr` is a float `min` or `max` that could be given zeros of both signs.
bool mayCompareZeros(const Instr& instr) {
  const auto isNonzero = [](const Instr* x) {
    return x->kind == Instr::Kind::Literal && x->number.real != 0;
  };
  return (instr.op == Operator::Min || instr.op == Operator::Max) && isFloat(instr.type) &&
         std::ranges::none_of(instr.args, isNonzero);
}

}  // namespace

std::string typeName(Scalar type, int width) {
  static constexpr std::array kNames = {"bool", "int", "long", "float", "double"};
  return widened(type == Scalar::Bool && width > 1 ? "int" : kNames[size_t(type)], width);
}

std::string storedTypeName(Scalar type, int width) {
  return type == Scalar::Bool ? widened("uchar", width) : typeName(type, width);
}

std::string_view spaceName(Memory::Space space) {
  static constexpr std::array kNames = {"global", "local", "private"};
  return kNames[size_t(space)];
}

std::string spell(const Number& number) {
  std::string text = number.str();
  if (isFloat(number.type) && !std::isfinite(number.real)) {
    text = std::isnan(number.real) ? "NAN" : number.real < 0 ? "-INFINITY" : "INFINITY";
    if (number.type == Scalar::F64) return "(double)" + text;
  } else if (isInteger(number.type) && number == Number::lowest(number.type)) {
    return number.type == Scalar::I32 ? "INT_MIN" : "LONG_MIN";
  } else {
    text += number.type == Scalar::F32 ? "f" : number.type == Scalar::I64 ? "L" : "";
  }
  return text[0] == '-' ? "(" + text + ")" : text;
}

std::string converted(const std::string& x, Scalar type, int width) {
  return fmt::format(fmt::runtime(width > 1 ? "convert_{}({})" : "({})({})"), typeName(type, width), x);
}

// Oclgrind takes the minimum of a vector and a scalar wrongly.
std::string unsignedMinimum(const std::string& x, const std::string& bound, Scalar type, int width) {
  return width > 1 ? fmt::format("min({}, (u{})({}))", x, typeName(type, width), bound)
                   : fmt::format("min({}, {})", x, bound);
}

// On a CPU the portable functions are the faster ones too. PTX that is made ahead of time would otherwise
// take libclc's, whose sine of a large or infinite f64 reads a table at an unaligned address and stops the
// device.
std::optional<std::string> Helpers::routineOf(const Instr& instr, int width) const {
  if (instr.kind != Instr::Kind::Apply || !hasRoutine(instr.op)) return std::nullopt;
  const bool builtIn = device_.matrix == MatrixUnit::WarpGroup
                           ? instr.op == Operator::Exp && instr.type == Scalar::F32
                           : !device_.simd;
  if (builtIn && !isFixed(order_)) return std::nullopt;
  return fmt::format("xir_{}_{}{}", nameOf(instr.op), typeName(instr.type, width),
                     callee_ == RoutinePart::Rare ? "_rare" : "");
}

std::optional<std::string> Helpers::applyByPtx(const Instr& instr, std::span<const std::string> x) {
  using enum Operator;
  if (!device_.ptx || instr.args.back()->type != Scalar::F32) return std::nullopt;
  if (instr.op == LooseDiv) return fmt::format("{}({}, {})", approximate("div", "div.full", 2), x[0], x[1]);
  if (instr.op == LooseSqrt) return fmt::format("{}({})", approximate("sqrt", "sqrt.approx", 1), x[0]);
  if (instr.op == Select && instr.args[0]->kind == Instr::Kind::Apply && instr.args[0]->op == And)
    return fmt::format("{}({})", wholeSelect(), fmt::join(x, ", "));
  if (instr.op == RoughReciprocal)
    return fmt::format("{}({})", approximate("reciprocal", "rcp.approx.ftz", 1), x[0]);
  if (instr.op == Weight)
    return fmt::format("{}({} * M_LOG2E_F)", approximate("exp2", "ex2.approx.ftz", 1), x[0]);
  if (instr.op == NormalRsqrt)
    return fmt::format("{}({})", approximate("rsqrt", "rsqrt.approx.ftz", 1), x[0]);
  return std::nullopt;
}

std::string Helpers::apply(const Instr& instr, std::span<const std::string> x, int width) {
  using enum Operator;
  const Scalar from = instr.args.back()->type;
  const std::string type = typeName(instr.type, width);
  const bool wide = width > 1 && bytesOf(from) == 8;
  if (const auto routine = routineOf(instr, width))
    return fmt::format("{}({})", *routine, fmt::join(x, ", "));
  if (isFixed(order_) && mayCompareZeros(instr))
    return fmt::format("{}({}, {})", signedExtreme(instr.op, from, width), x[0], x[1]);
  if (auto text = applyByPtx(instr, x)) return *text;
  // PoCL's `exp` of a NaN that it knows at compile time is undefined.
  if (!device_.ptx && (instr.op == Exp || instr.op == Weight)) {
    const std::string bits = typeName(from == Scalar::F32 ? Scalar::I32 : Scalar::I64, width);
    return fmt::format("exp(as_{}{})", type, disguised(fmt::format("as_{}({})", bits, x[0])));
  }
  if (const std::string_view infix = infixOf(instr.op, width > 1); !infix.empty()) {
    // Signed overflow is undefined, and XIR's integers wrap.
    if (isInteger(from) && (instr.op == Add || instr.op == Sub || instr.op == Mul || instr.op == ShiftLeft ||
                            instr.op == ShiftRight)) {
      return fmt::format("as_{0}(as_u{0}({1}) {2} as_u{0}({3}))", type, x[0], infix, x[1]);
    }
    const std::string text = fmt::format("({} {} {})", x[0], infix, x[1]);
    return wide && instr.type == Scalar::Bool ? "convert_" + type + text : text;
  }
  switch (instr.op) {
    case Neg: return fmt::format("(-{})", x[0]);
    case Not: return fmt::format("({}{})", width > 1 ? "~" : "!", x[0]);
    case Convert: return converted(x[0], instr.type, width);
    case PackHalves: return fmt::format("{}({}, {})", packHalves(), x[0], x[1]);
    case Bits: return fmt::format("as_{}({})", type, x[0]);
    case MulHigh: return fmt::format("as_{0}(mul_hi(as_u{0}({1}), as_u{0}({2})))", type, x[0], x[1]);
    case Select:
      if (width == 1 || !instr.args[0]->varying) return fmt::format("({} ? {} : {})", x[0], x[1], x[2]);
      return fmt::format("select({}, {}, {})", x[2], x[1], wide ? converted(x[0], Scalar::I64, width) : x[0]);
    case Offset: {
      const std::string position =
          instr.args[0]->type == Scalar::I64 ? x[0] : converted(x[0], Scalar::I64, width);
      const std::string offset = fmt::format("as_u{}({}) - 1", typeName(Scalar::I64, width), position);
      const std::string last = fmt::format("{}UL", instr.args[1]->number.whole - 1);
      return converted(unsignedMinimum(offset, last, Scalar::I64, width), instr.type, width);
    }
    default: return fmt::format("{}({})", functionOf(instr.op, from), fmt::join(x, ", "));
  }
}

}  // namespace xir
