#include "xir/scalar/operator.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <limits>

namespace xir {
namespace {

struct Traits {
  std::string_view name;
  int cost = 1;
  bool givesBool = false;
};

// clang-format off
constexpr std::array<Traits, size_t(Operator::Offset) + 1> kTraits = {{
  {"add"}, {"sub"}, {"mul"}, {"min"}, {"max"}, {"neg", 0}, {"abs", 0}, {"div", 10}, {"pow", 60}, {"exp", 10},
  {"log", 20}, {"sin", 30}, {"cos", 30}, {"sqrt", 10}, {"idiv", 30}, {"mod", 30},
  {"eq", 1, true}, {"ne", 1, true}, {"lt", 1, true}, {"le", 1, true}, {"gt", 1, true}, {"ge", 1, true},
  {"and", 1, true}, {"or", 1, true}, {"not", 0, true}, {"select"}, {"cast"},
  {"fma"}, {"product"}, {"scale"}, {"loose_div", 8}, {"loose_sqrt", 8}, {"rsqrt", 6}, {"normal_rsqrt", 4},
  {"weight", 5},
  {"rough_reciprocal", 4}, {"high_piece", 2}, {"low_piece", 3}, {"pack_halves"}, {"smallness"},
  {"fitness", 3}, {"is_finite", 1, true}, {"bits", 0}, {"floor"}, {"convert"}, {"quotient", 30}, {"bit_and"},
  {"bit_xor"}, {"shift_left"}, {"shift_right"}, {"mul_high", 2}, {"offset", 2},
}};
// clang-format on

}  // namespace

std::string_view nameOf(Operator op) { return kTraits[size_t(op)].name; }
int costOf(Operator op) { return kTraits[size_t(op)].cost; }

Scalar resultOf(Operator op, Scalar operand) {
  if (op == Operator::Smallness || op == Operator::Fitness) return Scalar::I32;
  if (op == Operator::Bits) {
    if (bytesOf(operand) == 4) return isFloat(operand) ? Scalar::I32 : Scalar::F32;
    return isFloat(operand) ? Scalar::I64 : Scalar::F64;
  }
  return kTraits[size_t(op)].givesBool ? Scalar::Bool : operand;
}

Number Number::of(Scalar type, int64_t value) {
  return isFloat(type) ? ofReal(type, double(value)) : Number{type, value};
}

Number Number::itemOf(const xirrt::Array& array, int64_t offset) {
  const Scalar type = array.type().scalar;
  return withType(type, [&]<class T>(T) {
    const T item = array.items<T>()[offset];
    return isFloat(type) ? ofReal(type, double(item)) : of(type, int64_t(item));
  });
}

Number Number::lowest(Scalar type) {
  if (isFloat(type)) return ofReal(type, -std::numeric_limits<double>::infinity());
  return of(type,
            type == Scalar::I32 ? std::numeric_limits<int32_t>::min() : std::numeric_limits<int64_t>::min());
}

Number Number::identityOf(Operator reducer, Scalar type) {
  if (reducer == Operator::Min || reducer == Operator::Max) {
    if (isFloat(type)) return ofReal(type, std::numeric_limits<double>::quiet_NaN());
    return reducer == Operator::Max ? lowest(type) : of(type, ~lowest(type).whole);
  }
  if (reducer == Operator::Add && isFloat(type)) return ofReal(type, -0.0);
  return of(type, reducer == Operator::Mul || reducer == Operator::And ? 1 : 0);
}

uint64_t Number::bits() const { return isFloat(type) ? std::bit_cast<uint64_t>(real) : uint64_t(whole); }

std::string Number::str() const {
  if (type == Scalar::Bool) return whole ? "true" : "false";
  if (!isFloat(type)) return fmt::to_string(whole);
  const std::string digits = type == Scalar::F32 ? fmt::to_string(float(real)) : fmt::to_string(real);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace xir
