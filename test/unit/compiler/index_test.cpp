#include <catch2/catch.hpp>

#include "formulas.h"

namespace xir::test {
namespace {

/// Calls `check` with many random formulas, and names the one that fails.
void forEachFormula(const std::function<void(Formulas&, const Formula&)>& check) {
  for (uint64_t seed = 1; seed <= 4000; ++seed) {
    Formulas formulas(seed);
    const Formula formula = formulas.make(int(1 + seed % 5));
    INFO(fmt::format("seed {}: {} over [{}] is {}", seed, formula.text,
                     fmt::join(formulas.domain.extents, " "), textOf(formula.index)));
    check(formulas, formula);
  }
}

std::vector<int64_t> valuesOf(Index index, const Domain& domain) {
  std::vector<int64_t> values;
  for (const Point& point : domain.points) values.push_back(valueAt(index, point));
  return values;
}

void requireExact(const Formula& formula, const Domain& domain) {
  REQUIRE(valuesOf(formula.index, domain) == formula.values);
  REQUIRE(formula.index.least() <= std::ranges::min(formula.values));
  REQUIRE(formula.index.greatest() >= std::ranges::max(formula.values));
}

}  // namespace

TEST_CASE("an index has the value of its plain arithmetic, and its range holds that") {
  forEachFormula([](Formulas& formulas, const Formula& f) { requireExact(f, formulas.domain); });
}

TEST_CASE("huge divisors overflow nothing") {
  forEachFormula([](Formulas& formulas, Formula f) {
    for (int step = 0; step < 3; ++step) {
      const int64_t n = int64_t(formulas.random.among({1, 3})) << formulas.random.among({20, 31, 40, 50});
      f = formulas.random.percent(70) ? Formulas::quotient(f, n) : Formulas::remainder(f, n);
      INFO(f.text);
      requireExact(f, formulas.domain);
    }
  });
}

TEST_CASE("within keeps a number that is in range, and its own range proves it safe") {
  forEachFormula([](Formulas& formulas, const Formula& f) {
    const int64_t length = formulas.random.among({1, 2, 5, 8, 12, 24, 96});
    const Index safe = within(f.index, length);
    REQUIRE(safe.least() >= 0);
    REQUIRE(safe.greatest() < length);
    std::vector<int64_t> expected = valuesOf(safe, formulas.domain);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (f.values[i] >= 0 && f.values[i] < length) expected[i] = f.values[i];
    }
    REQUIRE(valuesOf(safe, formulas.domain) == expected);
  });
}

TEST_CASE("signOf is negative exactly where its operand is") {
  forEachFormula([](Formulas& formulas, const Formula& f) {
    const auto isNegative = [](int64_t x) { return x < 0; };
    const std::vector<int64_t> signs = valuesOf(signOf(f.index), formulas.domain);
    REQUIRE(std::ranges::equal(signs, f.values, {}, isNegative, isNegative));
  });
}

// The verifiers prove reads safe from ranges alone, so a pass that composes indices must not lose the proof.
TEST_CASE("substitution composes values, and never widens a range") {
  forEachFormula([](Formulas& formulas, const Formula& f) {
    std::vector<Formula> parts;
    for (const int64_t extent : formulas.domain.extents)
      parts.push_back(Formulas::remainder(formulas.make(2), extent));
    Formula composed{substitute(f.index, [&](const Atom& atom) { return parts[atom.variable.id].index; })};
    for (size_t i = 0; i < f.values.size(); ++i)
      composed.values.push_back(
          valueAt(f.index, {parts[0].values[i], parts[1].values[i], parts[2].values[i]}));
    INFO(textOf(composed.index));
    requireExact(composed, formulas.domain);
    REQUIRE(composed.index.least() >= f.index.least());
    REQUIRE(composed.index.greatest() <= f.index.greatest());
  });
}

TEST_CASE("flatten and unflatten undo each other, leaving no division") {
  property::Random random(1);
  for (int round = 0; round < 2000; ++round) {
    IndexPool pool;
    std::vector<int64_t> shape(random.between(1, 5));
    std::vector<Index> axes;
    int64_t count = 1;
    for (int64_t& extent : shape) {
      count *= extent = random.among({1, 2, 3, 4, 7, 16, 30});
      axes.push_back(pool.variable({.id = int(axes.size()), .extent = extent}));
    }
    INFO(fmt::format("[{}]", fmt::join(shape, " ")));
    REQUIRE(unflatten(flatten(axes, shape), shape) == axes);
    const Index offset = pool.variable({.id = 9, .extent = count});
    REQUIRE(textOf(flatten(unflatten(offset, shape), shape)) == textOf(offset));
  }
}

TEST_CASE("ranges remove what cannot happen") {
  IndexPool pool;
  const Index i = pool.variable({.id = 0, .extent = 26}), a = pool.variable({.id = 1, .extent = 3});
  CHECK(textOf((i + a) % 28) == "i0 + i1");
  CHECK(textOf((i + a) % 27) == "mod(i0 + i1, 27)");
  CHECK(textOf(((i + 1) % 26 + 25) % 26) == "i0");
  CHECK(textOf((i * 3 + a) / 6) == "div(i0, 2)");
  CHECK(textOf(i / 2 / 3) == "div(i0, 6)");
  CHECK(textOf((a - 3) / 4) == "-1");
  CHECK(textOf(within(i * 3 + a, 30)) == "i1 + within(i0, 10) * 3");
  CHECK(textOf(signOf(i * 3 + a - 30)) == "i0 - 10");
  CHECK(i + a - i == a);
}

TEST_CASE("a stride looks through remainders and bounds, but not quotients") {
  IndexPool pool;
  const Variable v{.extent = 100};
  const Index i = pool.variable(v);
  CHECK(strideOf(i * -3 + 7, v) == -3);
  CHECK(strideOf((i + 1) % 100 * 5, v) == 5);
  CHECK(strideOf(within(i - 1, 50), v) == 1);
  CHECK(strideOf(i / 7, v) == 0);
}

}  // namespace xir::test
