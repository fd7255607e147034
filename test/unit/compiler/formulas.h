// Random index expressions, each beside the plain arithmetic that it stands for.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "random.h"
#include "xir/index/index.h"

namespace xir::test {

/// A value for each variable, by its number.
using Point = std::array<int64_t, 3>;

/// `Within` gives its last number for anything out of range, as kernels do.
inline int64_t valueAt(Index index, const Point& point) {
  int64_t sum = index.constant();
  for (const auto& [atom, factor] : index.terms()) {
    const int64_t x = valueAt(atom->operand, point);
    switch (atom->kind) {
      case Atom::Kind::Variable: sum += factor * point[atom->variable.id]; break;
      case Atom::Kind::Quotient: sum += factor * floorDiv(x, atom->bound); break;
      case Atom::Kind::Remainder: sum += factor * floorMod(x, atom->bound); break;
      case Atom::Kind::Within: sum += factor * (x >= 0 && x < atom->bound ? x : atom->bound - 1); break;
    }
  }
  return sum;
}

inline std::string textOf(Index index) {
  return toString(index, [](const Variable& v) { return fmt::format("i{}", v.id); });
}

/// Three variables, and some points of their domain, its two corners among them.
struct Domain {
  explicit Domain(property::Random& random) {
    for (int64_t& extent : extents) extent = random.among({1, 2, 3, 4, 6, 8, 12, 13, 24, 100});
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      points[1][axis] = extents[axis] - 1;
      for (Point& point : std::span(points).subspan(2)) point[axis] = random.below(extents[axis]);
    }
  }

  Point extents{};
  std::array<Point, 16> points{};
};

struct Formula {
  Index index;
  std::vector<int64_t> values;  ///< At the domain's points.
  std::string text;             ///< As it was built, before any rule.
};

class Formulas {
 public:
  explicit Formulas(uint64_t seed) : random(seed), domain(random) {}

  Formula variable(int id) {
    Formula f{pool.variable({.id = id, .extent = domain.extents[id]}), {}, fmt::format("i{}", id)};
    for (const Point& point : domain.points) f.values.push_back(point[id]);
    return f;
  }

  /// Divisors share factors, and a number is often cut into digits and joined again, since rules need both.
  Formula make(int depth) {
    if (depth == 0) return variable(int(random.below(3)));
    const Formula a = make(depth - 1);
    const int64_t n = random.among({1, 2, 2, 3, 4, 4, 6, 8, 12, 24, 7});
    switch (random.below(8)) {
      case 0: return shifted(a, random.between(-30, 30));
      case 1: return scaled(a, random.percent(35) ? -n : n);
      case 2: return quotient(a, n);
      case 3: return remainder(a, n);
      case 4: return sum(scaled(quotient(a, n), n), remainder(a, n));
      case 5: {
        const Formula high = sum(quotient(a, n), make(0));
        return sum(scaled(remainder(high, random.between(2, 6)), n), remainder(a, n));
      }
      default: return sum(scaled(a, random.percent(25) ? -n : n), make(int(random.below(depth))));
    }
  }

  static Formula quotient(const Formula& a, int64_t n) {
    return derived(a, a.index / n, "/", n, [&](int64_t x) { return floorDiv(x, n); });
  }
  static Formula remainder(const Formula& a, int64_t n) {
    return derived(a, a.index % n, "%", n, [&](int64_t x) { return floorMod(x, n); });
  }

  property::Random random;
  Domain domain;
  IndexPool pool;

 private:
  template <class Plain>
  static Formula derived(const Formula& a, Index index, const char* symbol, int64_t n, Plain plain) {
    Formula f{index, a.values, fmt::format("({} {} {})", a.text, symbol, n)};
    std::ranges::transform(f.values, f.values.begin(), plain);
    return f;
  }
  static Formula shifted(const Formula& a, int64_t n) {
    return derived(a, a.index + n, "+", n, [&](int64_t x) { return x + n; });
  }
  static Formula scaled(const Formula& a, int64_t n) {
    return derived(a, a.index * n, "*", n, [&](int64_t x) { return x * n; });
  }
  static Formula sum(const Formula& a, const Formula& b) {
    Formula f{a.index + b.index, a.values, fmt::format("({} + {})", a.text, b.text)};
    std::ranges::transform(a.values, b.values, f.values.begin(), std::plus());
    return f;
  }
};

}  // namespace xir::test
