#include "builder.h"

#include <algorithm>
#include <cmath>

#include "xir/ir/ops.h"
#include "xir/ir/typing.h"

namespace xir::property {

ValueId Builder::withBound(ValueId id, double bound) {
  bounds_[id] = bound;
  return id;
}

double Builder::boundFor(const Value& value) const {
  if (value.operands.empty() || !isFloat(value.type.scalar)) return 1;
  const double a = bounds_[value.operands[0]], b = bounds_[value.operands.back()];
  if (value.op == Op::Matmul) return a * b * static_cast<double>(typeOf(value.operands[1]).shape[0]);
  if (value.op == Op::Reduce) {
    const Type source = typeOf(value.operands[0]);
    const auto terms =
        static_cast<double>(value.axis == kAllAxes ? source.count() : source.shape[value.axis]);
    return value.fn == Fn::Add ? a * terms : value.fn == Fn::Mul ? std::pow(a, terms) : a;
  }
  if (hasField(value.op, Field::Function)) {
    if (value.fn == Fn::Add || value.fn == Fn::Sub) return a + b;
    if (value.fn == Fn::Mul) return a * b;
    if (value.fn == Fn::Exp) return std::exp(a);
  }
  return std::max({a, b, value.op == Op::Select ? bounds_[value.operands[1]] : 0});
}

ValueId Builder::add(Value value) {
  const auto id = static_cast<ValueId>(program_.values.size());
  value.name = prefix_ + std::to_string(id);
  value.type = inferType(program_, value);
  bounds_.push_back(boundFor(value));
  if (value.op == Op::Input) program_.inputs.push_back(id);
  program_.values.push_back(std::move(value));
  return id;
}

ValueId Builder::input(const Type& type, double bound) { return withBound(add({.type = type}), bound); }

ValueId Builder::constant(const Type& type, double item) {
  const Array items = makeArray({type.scalar, {}}, [&](int64_t) { return item; });
  return withBound(add({.type = type, .op = Op::Const, .items = items}), std::abs(item));
}

ValueId Builder::iota(const Type& type, int64_t first, int64_t step) {
  const ValueId id = add({.type = type, .op = Op::Iota, .numbers = {first, step}});
  return withBound(id, static_cast<double>(std::abs(first) + std::abs(step) * type.count()));
}

ValueId Builder::map(Fn fn, ValueId a) { return add({.op = Op::Map, .operands = {a}, .fn = fn}); }

ValueId Builder::map(Fn fn, ValueId a, ValueId b) {
  return add({.op = Op::Map, .operands = {a, b}, .fn = fn});
}

ValueId Builder::mapNumber(Fn fn, ValueId a, double b) {
  return map(fn, a, constant({typeOf(a).scalar, {}}, b));
}

ValueId Builder::cast(Scalar scalar, ValueId a) {
  return add({.type = {scalar}, .op = Op::Cast, .operands = {a}});
}

ValueId Builder::reduce(Fn fn, int axis, ValueId a) {
  return add({.op = Op::Reduce, .operands = {a}, .fn = fn, .axis = axis});
}

ValueId Builder::reshape(const Shape& shape, ValueId a) {
  return add({.type = {.shape = shape}, .op = Op::Reshape, .operands = {a}});
}

ValueId Builder::table(Fn fn, ValueId a, ValueId b) {
  return add({.op = Op::Table, .operands = {a, b}, .fn = fn});
}

ValueId Builder::along(Op op, int axis, std::vector<ValueId> operands, std::vector<int64_t> numbers) {
  return add({.op = op, .operands = std::move(operands), .axis = axis, .numbers = std::move(numbers)});
}

ValueId Builder::fit(ValueId a, double bound) {
  if (!isFloat(typeOf(a).scalar) || bounds_[a] <= bound) return a;
  return mapNumber(Fn::Mul, a, std::ldexp(1.0, -1 - std::ilogb(bounds_[a] / bound)));
}

ValueId Builder::spread(ValueId a, int64_t length) {
  return table(Fn::Left, a, constant({Scalar::I64, {length}}, 0));
}

}  // namespace xir::property
