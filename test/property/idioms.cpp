#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "scope.h"

namespace xir::property {

/// A sum of around one or several blocks of terms: alone, as a product, or with its result spread over them.
ValueId Scope::longSum() {
  const Scalar scalar = floatScalar();
  const int64_t blocks = random_.among({1, 1, 2, 3, 5, 18});
  const int64_t terms = 1024 * blocks + (random_.percent(50) ? random_.between(-1, 3) : random_.below(1024));
  const auto lines = [&](int64_t count, bool termsLast) {
    return termsLast ? matrix(scalar, count, terms) : matrix(scalar, terms, count);
  };
  const auto count = [&] { return length(static_cast<int64_t>(40 * context_.options.scale) / blocks + 8); };
  const ValueId a = lines(count(), true);
  switch (random_.below(4)) {
    case 0: return reduce(Fn::Add, random_.percent(50) ? kAllAxes : 1, a);
    case 1: return map(Fn::Sub, a, spread(fit(reduce(Fn::Add, 1, a), 16), terms));
    default: return add({.op = Op::Matmul, .operands = {a, lines(count(), false)}});
  }
}

ValueId Scope::softmax() { return softmaxOf(fit(pickFloats(), 16)); }

ValueId Scope::softmaxOf(ValueId a) {
  const int axis = lastAxisOf(a);
  const int64_t length = typeOf(a).shape[axis];
  const ValueId weights = map(Fn::Exp, map(Fn::Sub, a, spread(reduce(Fn::Max, axis, a), length)));
  return withBound(map(Fn::Div, weights, spread(reduce(Fn::Add, axis, weights), length)), 1);
}

ValueId Scope::argmax() { return argmaxOf(pickNumbers()); }

ValueId Scope::argmaxOf(ValueId a) {
  const Type type = typeOf(a);
  const int axis = lastAxisOf(a);
  const int64_t length = type.shape[axis];
  const ValueId best = reduce(random_.among({Fn::Max, Fn::Min}), axis, a);
  const ValueId hit = map(Fn::Eq, a, spread(best, length));
  const ValueId places = table(Fn::Right, best, iota({type.scalar, {length}}));
  const ValueId beyond = constant({type.scalar, {}}, static_cast<double>(length + 1));
  if (random_.percent(50))
    return reduce(Fn::Min, axis, add({.op = Op::Select, .operands = {hit, places, beyond}}));
  const ValueId misses = map(Fn::Mul, cast(type.scalar, map(Fn::Not, hit)), beyond);
  const ValueId hits = map(Fn::Mul, cast(type.scalar, hit), places);
  return cast(Scalar::I64, reduce(Fn::Min, axis, map(Fn::Add, hits, misses)));
}

/// A convolution: shifted copies with the wrapped items dropped, contracted with weights.
ValueId Scope::windows() {
  const ValueId a = pickNumbers();
  const Type type = typeOf(a);
  const int axis = axisOf(a);
  const int64_t width = std::min<int64_t>(random_.between(2, 3), type.shape[axis]);
  if (width == 1) return along(Op::Rotate, axis, {a}, {1});
  std::vector<int64_t> shifts(width);
  std::iota(shifts.begin(), shifts.end(), 0);
  const ValueId copies = along(Op::Drop, axis + 1, {along(Op::Rotate, axis, {a}, shifts)}, {1 - width});
  return add({.op = Op::Matmul, .operands = {operand({type.scalar, {width}}), copies}});
}

ValueId Scope::finiteTest() {
  ValueId a = pickFloats();
  if (riskFailure()) a = map(Fn::Sqrt, mapNumber(Fn::Add, a, 0.75));
  const ValueId finite = cast(Scalar::I64, mapNumber(Fn::Eq, map(Fn::Sub, a, a), 0));
  const ValueId bad = map(Fn::Not, mapNumber(Fn::Eq, reduce(Fn::Mul, kAllAxes, finite), 1));
  return add({.op = Op::Guard, .operands = {bad}, .message = program().values[a].name + " is not finite"});
}

/// A length from `least` up to about that of a square that fills the budget.
int64_t Scope::side(int64_t least) {
  const int64_t most = std::max(least, static_cast<int64_t>(1.5 * std::sqrt(budget_)));
  const int64_t length = random_.between(least, most);
  return length >= 32 && random_.percent(40) ? length / 16 * 16 : length;
}

/// Now and then so many rows that a factor which they share is worth packing.
int64_t Scope::height(int64_t least) {
  const bool tall = context_.idiomatic && depth_ == 0 && budget_ >= 5000 && random_.percent(60);
  return tall ? random_.among({1024, 1025, 1100, 1300}) : side(least);
}

ValueId Scope::matrix(Scalar scalar, int64_t rows, int64_t columns) {
  return random_.percent(30) ? along(Op::Transpose, 0, {operand({scalar, {columns, rows}})}, {1, 0})
                             : operand({scalar, {rows, columns}});
}

/// Products that are wide enough for register tiles and the matrix unit, with work on their rows between
/// them.
ValueId Scope::layers() {
  const Scalar scalar = floatScalar();
  const int64_t rows = height(depth_ == 0 ? 32 : 2);
  ValueId x = matrix(scalar, rows, side(2));
  for (int64_t layer = random_.between(1, 3); layer > 0; --layer) {
    const ValueId weights = matrix(scalar, typeOf(x).shape[1], side(2));
    x = fit(add({.op = Op::Matmul, .operands = {x, weights}}), 16);
    if (random_.percent(50)) x = random_.percent(50) ? softmaxOf(x) : mapNumber(Fn::Max, x, 0);
  }
  if (random_.percent(15)) return argmaxOf(x);
  return random_.percent(25) ? reduce(random_.among({Fn::Add, Fn::Max}), 1, x) : x;
}

/// A contraction by any two operations, spelled by spreading both operands over all three axes.
ValueId Scope::pairwise() {
  const Scalar scalar = numberScalar();
  const int64_t rows = length(64) + 7, columns = length(64) + 7, terms = length(budget_ / 64) + 16;
  const ValueId a = along(Op::Transpose, 0, {spread(operand({scalar, {rows, terms}}), columns)}, {0, 2, 1});
  const ValueId b = along(Op::Transpose, 0, {spread(operand({scalar, {terms, columns}}), rows)}, {2, 1, 0});
  const ValueId pairs = map(random_.among({Fn::Add, Fn::Mul, Fn::Min}), a, b);
  return reduce(random_.among({Fn::Add, Fn::Min, Fn::Max}), 2, pairs);
}

/// [b m k] by [b k n], spelled by spreading both over all four axes.
ValueId Scope::batchedProduct(ValueId a, ValueId b) {
  const ValueId left = spread(a, typeOf(b).shape[2]);
  const ValueId right = along(Op::Transpose, 0, {spread(b, typeOf(a).shape[1])}, {0, 2, 3, 1});
  return reduce(Fn::Add, 2, map(Fn::Mul, left, right));
}

/// With one head or several, and perhaps a mask of -inf on the earlier or the later keys.
ValueId Scope::attention() {
  const Scalar scalar = floatScalar();
  const int64_t heads = random_.among({1, 1, 2, 3}), queries = heads == 1 ? height(2) : side(2),
                keys = side(2) * (heads == 1 ? 3 : 1);
  const int64_t depth = length(std::min<int64_t>(budget_ / 8, 64));
  const auto factor = [&](int64_t rows, int64_t columns) {
    return heads == 1 ? matrix(scalar, rows, columns) : operand({scalar, {heads, rows, columns}});
  };
  const auto times = [&](ValueId a, ValueId b) {
    return heads == 1 ? add({.op = Op::Matmul, .operands = {a, b}}) : batchedProduct(a, b);
  };
  const ValueId asked = factor(queries, depth);
  ValueId scores = fit(times(asked, factor(depth, keys)), 16);
  if (random_.percent(30)) {
    const ValueId row = iota({Scalar::I32, {queries}}), column = iota({Scalar::I32, {keys}});
    const ValueId seen = reshape(typeOf(scores).shape, table(random_.among({Fn::Ge, Fn::Le}), row, column));
    const ValueId hidden = withBound(constant({scalar, {}}, -std::numeric_limits<double>::infinity()), 1);
    scores = add({.op = Op::Select, .operands = {seen, scores, hidden}});
  }
  const ValueId weights = softmaxOf(scores);
  return times(weights, factor(keys, depth));
}

/// Filters over each picture of a batch, and perhaps a dense layer after them.
ValueId Scope::convolution() {
  const Scalar scalar = floatScalar();
  const int64_t height = random_.between(4, 14), width = random_.between(4, 14), filters = length(8);
  const int64_t batch = length(budget_ / (height * width));
  ValueId x = operand({scalar, {batch, height, width}});
  for (const int axis : {2, 2})
    x = along(Op::Drop, axis + 1, {along(Op::Rotate, axis, {x}, {0, 1, 2})}, {-2});
  const ValueId patches = reshape({9, batch, height - 2, width - 2}, x);
  x = add({.op = Op::Matmul, .operands = {operand({scalar, {filters, 9}}), patches}});
  x = mapNumber(Fn::Max, along(Op::Transpose, 0, {x}, {1, 0, 2, 3}), 0);
  if (random_.percent(40)) return x;
  const int64_t features = typeOf(x).count() / batch;
  const ValueId flat = reshape({batch, features}, fit(x, 16));
  return add({.op = Op::Matmul, .operands = {flat, matrix(scalar, features, length(13))}});
}

/// Each line less its mean, over its deviation.
ValueId Scope::normalization() {
  const ValueId a = fit(pickFloats(), 16);
  const int axis = lastAxisOf(a);
  const int64_t length = typeOf(a).shape[axis];
  const auto meanOf = [&](ValueId id) {
    const ValueId mean = mapNumber(Fn::Div, reduce(Fn::Add, axis, id), static_cast<double>(length));
    return withBound(spread(mean, length), boundOf(id));
  };
  const ValueId centred = map(Fn::Sub, a, meanOf(a));
  const ValueId variance = mapNumber(Fn::Add, meanOf(map(Fn::Mul, centred, centred)), 1);
  return withBound(map(Fn::Div, centred, map(Fn::Sqrt, variance)), boundOf(centred));
}

/// Sums over all pairs, through divisions and roots that need not round correctly.
ValueId Scope::forces() {
  const Type type{floatScalar(), {side(2)}};
  const ValueId places = fit(operand(type), 4), apart = table(Fn::Sub, places, places);
  const ValueId heights = fit(operand(type), 4), above = map(Fn::Neg, table(Fn::Sub, heights, heights));
  const ValueId across = map(Fn::Mul, apart, apart), both = map(Fn::Add, across, map(Fn::Mul, above, above));
  const ValueId square = mapNumber(Fn::Add, both, 1), root = map(Fn::Sqrt, square);
  const ValueId divisor = random_.percent(50) ? map(Fn::Mul, square, root) : random_.among({square, root});
  const ValueId masses = table(random_.among({Fn::Left, Fn::Right}), fit(operand(type), 4), places);
  const ValueId pulls = withBound(map(Fn::Div, map(Fn::Mul, masses, apart), divisor), 32);
  return reduce(Fn::Add, axisOf(pulls), pulls);
}

/// Floored arithmetic on a range, which the compiler does on indices rather than on numbers.
ValueId Scope::indexArithmetic() {
  const Scalar scalar = random_.among({Scalar::I32, Scalar::I64});
  const int64_t first = random_.between(-40, 3);
  std::vector values = {iota({scalar, {length(budget_)}}, first, random_.among({1, 1, 3, -1}))};
  for (int64_t step = random_.between(2, 6); step > 0; --step) {
    const Fn fn = random_.among({Fn::Idiv, Fn::Mod, Fn::Mul, Fn::Add, Fn::Sub});
    const bool scales = fn != Fn::Add && fn != Fn::Sub;
    values.push_back(scales ? mapNumber(fn, values.back(), random_.among({2, 3, 4, 6, 8, 12, 100, -2}))
                            : map(fn, values.back(), random_.among(values)));
  }
  return values.back();
}

/// NaN and infinity meet only operations that are exact on them, and no float that holds one joins the pool.
ValueId Scope::specialFloats() {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN(),
                   kInf = std::numeric_limits<double>::infinity();
  const int64_t columns = length(budget_), rows = length(budget_ / columns),
                share = random_.among({5, 50, 95});
  const Type type{random_.among({Scalar::F32, Scalar::F64}), {rows, columns}};
  const auto item = [&](int64_t) {
    return random_.percent(share) ? random_.among({kNan, kNan, kInf, -kInf, -0.0, 0x1p70, -0x1p40})
                                  : static_cast<double>(random_.between(-6, 6)) / 2;
  };
  const ValueId a = supply(makeArray(type, item), 1);
  const Fn extreme = random_.among({Fn::Min, Fn::Max});
  switch (random_.below(5)) {
    case 0: return map(Fn::Eq, a, spread(reduce(extreme, 1, a), columns));
    case 1: return cast(Scalar::I64, map(extreme, a, along(Op::Rotate, 1, {a}, {1})));
    case 2: return along(Op::Topk, axisOf(a), {a}, {2});
    case 3: return mapNumber(Fn::Eq, map(Fn::Sub, a, a), 0);
    default: return cast(random_.among({Scalar::Bool, Scalar::I32, Scalar::I64}), a);
  }
}

}  // namespace xir::property
