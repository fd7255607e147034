#include <catch2/catch.hpp>
#include <cmath>

#include "formulas.h"
#include "xir/stage/stage.h"

namespace xir::test {
namespace {

using enum Operator;
using Numbers = std::vector<Number>;

Number truthOf(bool value) { return Number::of(Scalar::Bool, value ? 1 : 0); }

Number wrapped(Scalar type, uint64_t bits) {
  return Number::of(type, type == Scalar::I32 ? int32_t(bits) : int64_t(bits));
}

/// One NaN stands for all.
Number rounded(Scalar type, double value) {
  return Number::ofReal(type, std::isnan(value) ? NAN : type == Scalar::F32 ? float(value) : value);
}

Number plainCast(Scalar type, const Number& a) {
  if (type == Scalar::Bool) return truthOf(a.whole != 0 || a.real != 0);
  if (!isFloat(a.type)) {
    if (!isFloat(type)) return wrapped(type, a.whole);
    return Number::ofReal(type, type == Scalar::F32 ? float(a.whole) : double(a.whole));
  }
  if (isFloat(type)) return rounded(type, a.real);
  if (std::abs(a.real) < 0x1p63) return wrapped(type, int64_t(std::floor(a.real)));
  return wrapped(type, a.real > 0 ? INT64_MAX : a.real < 0 ? INT64_MIN : 0);
}

Number plainReal(Operator op, Scalar type, double a, double b, double c) {
  switch (op) {
    case Add: return rounded(type, a + b);
    case Sub: return rounded(type, a - b);
    case Mul: return rounded(type, a * b);
    case Neg: return rounded(type, -a);
    case Fma: return rounded(type, type == Scalar::F32 ? std::fmaf(a, b, c) : std::fma(a, b, c));
    case IsFinite: return truthOf(std::isfinite(a));
    default: throw std::logic_error(fmt::format("{} on floats", nameOf(op)));
  }
}

Number plainWhole(Operator op, Scalar type, uint64_t a, uint64_t b) {
  const auto quotient = [&]() -> uint64_t {
    const auto x = int64_t(a), y = int64_t(b);
    return y == -1 ? -a : x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
  };
  switch (op) {
    case Add: return wrapped(type, a + b);
    case Sub: return wrapped(type, a - b);
    case Mul: return wrapped(type, a * b);
    case Neg: return wrapped(type, -a);
    case Idiv: return wrapped(type, quotient());
    case Mod: return wrapped(type, a - quotient() * b);
    case And: return truthOf(a && b);
    case Or: return truthOf(a || b);
    case Not: return truthOf(!a);
    default: throw std::logic_error(fmt::format("{} on whole numbers", nameOf(op)));
  }
}

/// XIR's meaning of an operator, with no folding.
Number plain(Operator op, Scalar type, Numbers x) {
  x.resize(3);
  const std::partial_ordering order =
      isFloat(x[0].type) ? x[0].real <=> x[1].real : x[0].whole <=> x[1].whole;
  switch (op) {
    case Select: return x[x[0].whole ? 1 : 2];
    case Cast: return plainCast(type, x[0]);
    case Eq: return truthOf(std::is_eq(order));
    case Ne: return truthOf(std::is_neq(order));
    case Lt: return truthOf(std::is_lt(order));
    case Le: return truthOf(std::is_lteq(order));
    case Gt: return truthOf(std::is_gt(order));
    case Ge: return truthOf(std::is_gteq(order));
    default:
      return isFloat(x[0].type) ? plainReal(op, type, x[0].real, x[1].real, x[2].real)
                                : plainWhole(op, type, x[0].whole, x[1].whole);
  }
}

/// Items that no rule may assume anything about.
Number awkwardItem(Scalar type, int64_t i) {
  static constexpr auto kReals = std::to_array<double>({-0.0, NAN, 0.5, -INFINITY, 0.0, 0x1p24, -3, 0x1p100});
  static constexpr auto kWholes = std::to_array<int64_t>({0, -1, INT32_MAX, INT32_MIN, 7, INT64_MIN, 1, -9});
  if (type == Scalar::Bool) return truthOf(i % 3 == 0);
  return isFloat(type) ? rounded(type, kReals[i % 8]) : wrapped(type, kWholes[i % 8]);
}

Number valueOf(Expr e, const Point& point) {
  const int64_t index = valueAt(e->index, point);
  switch (e->kind) {
    case ExprNode::Kind::Literal: return isFloat(e->type) ? rounded(e->type, e->number.real) : e->number;
    case ExprNode::Kind::Position: return Number::of(e->type, index);
    case ExprNode::Kind::Negative: return truthOf(index < 0);
    case ExprNode::Kind::Read: return awkwardItem(e->type, index);
    case ExprNode::Kind::Apply: break;
  }
  Numbers x;
  for (Expr arg : e->args()) x.push_back(valueOf(arg, point));
  return plain(e->op, e->type, x);
}

/// An expression as the pool folded it, and its values at the domain's points as if nothing had been.
struct Sample {
  Expr expr;
  Numbers values;
  std::string text;
};

class Sampler {
 public:
  explicit Sampler(uint64_t seed) : random_(seed), domain_(random_) {}

  const Domain& domain() const { return domain_; }
  Scalar numberType() { return random_.among({Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64}); }

  Sample make(Scalar type, int depth) {
    if (depth == 0) return leaf(type);
    const auto operand = [&](Scalar of) { return make(of, int(random_.between(depth / 2, depth - 1))); };
    if (random_.percent(20))
      return apply(Cast, type, {operand(random_.percent(60) ? Scalar::Bool : numberType())});
    if (random_.percent(15))
      return apply(Select, type, {operand(Scalar::Bool), operand(type), operand(type)});
    if (type == Scalar::Bool && random_.percent(60)) {
      const Scalar compared = numberType();
      return apply(random_.among({Eq, Ne, Lt, Le, Gt, Ge}), type, {operand(compared), operand(compared)});
    }
    const Sample a = operand(type), b = random_.percent(20) ? a : operand(type);
    const Operator op = type == Scalar::Bool ? random_.among({And, Or, Not, Eq})
                        : isFloat(type)      ? random_.among({Add, Sub, Mul, Neg, Fma})
                                             : random_.among({Add, Sub, Mul, Neg, Idiv, Mod});
    if (op == Not || op == Neg) return apply(op, type, {a});
    if (op == Fma) return apply(op, type, {a, b, operand(type)});
    if (op != Idiv && op != Mod) return apply(op, type, {a, b});
    return apply(op, type, {a, sampleOf(pool_.number(type, random_.among({1, 2, 3, 8, -1, -3, 1 << 30})))});
  }

 private:
  Sample sampleOf(Expr e) const {
    Sample sample{e, {}, e->isLiteral() ? e->number.str() : e->isRead() ? "item" : textOf(e->index)};
    for (const Point& point : domain_.points) sample.values.push_back(valueOf(e, point));
    return sample;
  }

  Sample leaf(Scalar type) {
    const int id = int(random_.below(3));
    const Index axis = pool_.axis(id, domain_.extents[id]);
    if (random_.percent(15)) {
      return sampleOf(pool_.read(
          &inputs_.emplace_back(Stage{.kind = Stage::Kind::Input, .type = type, .id = int(inputs_.size())}),
          axis));
    }
    if (random_.percent(15)) return sampleOf(pool_.literal(awkwardItem(type, random_.below(8))));
    if (type == Scalar::Bool) return sampleOf(pool_.negative(axis - random_.between(0, 4)));
    if (random_.percent(50)) return sampleOf(pool_.position(type, axis - random_.among({0, 0, 3})));
    return sampleOf(pool_.number(type, random_.among({0, 0, 1, 1, -1, 2, 4097, (1 << 24) - 1, 1 << 30})));
  }

  Sample apply(Operator op, Scalar type, const std::vector<Sample>& operands) {
    std::array<Expr, 3> x{};
    std::ranges::transform(operands, x.begin(), &Sample::expr);
    Sample sample{op == Cast ? pool_.cast(type, x[0]) : pool_.apply(op, x[0], x[1], x[2])};
    for (const Sample& operand : operands) sample.text += " " + operand.text;
    sample.text = fmt::format("({}.{}{})", nameOf(op), nameOf(type), sample.text);
    for (size_t i = 0; i < domain_.points.size(); ++i) {
      Numbers numbers;
      for (const Sample& operand : operands) numbers.push_back(operand.values[i]);
      sample.values.push_back(plain(op, type, numbers));
    }
    return sample;
  }

  property::Random random_;
  Domain domain_;
  ExprPool pool_;
  std::deque<Stage> inputs_;
};

}  // namespace

TEST_CASE("folding changes no bit of any value") {
  for (uint64_t seed = 1; seed <= 10000; ++seed) {
    Sampler sampler(seed);
    const Scalar type = seed % 4 == 0 ? Scalar::Bool : sampler.numberType();
    const Sample sample = sampler.make(type, int(1 + seed % 5));
    for (size_t i = 0; i < sample.values.size(); ++i) {
      const Point& point = sampler.domain().points[i];
      const Number folded = valueOf(sample.expr, point);
      if (folded == sample.values[i]) continue;
      FAIL(fmt::format("seed {}: {} at [{}] is {}, but folds to {}", seed, sample.text, fmt::join(point, " "),
                       sample.values[i].str(), folded.str()));
    }
    REQUIRE(sample.expr->type == type);
  }
}

TEST_CASE("whole arithmetic on positions becomes an index, while its type holds it") {
  ExprPool pool;
  const Index i = pool.axis(0, 100);
  const auto times = [&](Scalar type, int64_t factor) {
    return asIndex(pool.apply(Mul, pool.position(type, i), pool.number(type, factor)));
  };
  CHECK(times(Scalar::F32, 1000) == i * 1000);
  CHECK(times(Scalar::I64, 1 << 30) == i * (1 << 30));
  CHECK(!times(Scalar::I32, 1 << 30));
  CHECK(!times(Scalar::F32, 1 << 20));
  // Its first item is -0.0.
  CHECK(!times(Scalar::F64, -1));
}

TEST_CASE("x - x is kept, and comparing it with zero tests for finiteness") {
  ExprPool pool;
  const Stage input{.kind = Stage::Kind::Input, .type = Scalar::F32};
  Expr x = pool.read(&input, 0), gap = pool.apply(Sub, x, x), zero = pool.number(Scalar::F32, 0);
  CHECK(gap->is(Sub));
  CHECK(pool.apply(Mul, x, zero)->is(Mul));
  CHECK(pool.apply(Eq, gap, zero) == pool.apply(IsFinite, x));
}

TEST_CASE("a guard stays off work that does not vary with it") {
  ExprPool pool;
  const Stage input{.kind = Stage::Kind::Input, .type = Scalar::F32};
  const Index i = pool.axis(0, 100);
  Expr guard = pool.negative(i - 50), shared = pool.apply(Exp, pool.read(&input, 0));
  CHECK(pool.guarded(pool.apply(Exp, pool.read(&input, i)), guard)->guard == guard);
  CHECK(pool.guarded(shared, guard) == shared);
}

}  // namespace xir::test
