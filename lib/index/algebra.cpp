// The rewrite rules that keep indices in normal form. test/unit/compiler/index_test.cpp fuzzes every one.
#include <algorithm>
#include <numeric>
#include <optional>

#include "xir/index/index.h"

namespace xir {
namespace {

using Kind = Atom::Kind;

/// A dividend is raised by up to one divisor, and must still fit.
constexpr int64_t kLargestDivisor = int64_t(1) << 60;

Index sumOf(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, {}, [](const Term& term) { return term.atom->id; });
  size_t kept = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (kept > 0 && terms[kept - 1].atom == terms[i].atom) {
      terms[kept - 1].factor += terms[i].factor;
    } else {
      terms[kept++] = terms[i];
    }
  }
  terms.resize(kept);
  std::erase_if(terms, [](const Term& term) { return term.factor == 0; });
  if (terms.empty()) return constant;
  IndexPool& pool = *terms[0].atom->pool;
  return pool.intern(std::move(terms), constant);
}

Index indexOf(const Atom& atom) { return sumOf({{&atom, 1}}, 0); }

Index compound(Kind kind, Index operand, int64_t bound) {
  const bool quotient = kind == Kind::Quotient;
  return operand.terms()[0].atom->pool->intern(
      Atom{.kind = kind,
           .operand = operand,
           .bound = bound,
           .least = quotient ? floorDiv(operand.least(), bound) : 0,
           .greatest = quotient ? floorDiv(operand.greatest(), bound) : bound - 1,
           .uses = operand.uses()});
}

/// The atom that `a` is, but for its constant.
const Atom* soleAtom(Index a, Kind kind) {
  const bool sole = a.terms().size() == 1 && a.terms()[0].factor == 1 && a.terms()[0].atom->kind == kind;
  return sole ? a.terms()[0].atom : nullptr;
}

int64_t factorOf(Index a, const Atom* atom) {
  const auto term = std::ranges::find(a.terms(), atom, &Term::atom);
  return term == a.terms().end() ? 0 : term->factor;
}

Index without(Index a, const Atom* first, const Atom* second) {
  std::vector<Term> terms;
  std::ranges::copy_if(a.terms(), std::back_inserter(terms),
                       [&](const Term& term) { return term.atom != first && term.atom != second; });
  return sumOf(std::move(terms), a.constant());
}

/// a = unit * high + low.
struct Digits {
  int64_t unit;
  Index high, low;
};

/// Puts in `high` the terms that `unit` divides, and as much of the constant as leaves `low` starting in
/// 0 .. unit - 1.
Digits splitAt(Index a, int64_t unit) {
  std::vector<Term> high, low;
  for (const auto& [atom, factor] : a.terms()) {
    if (factor % unit == 0) {
      high.push_back({atom, factor / unit});
    } else {
      low.push_back({atom, factor});
    }
  }
  const Index rest = sumOf(std::move(low), a.constant());
  const int64_t carry = floorDiv(rest.least(), unit);
  return {unit, sumOf(std::move(high), carry), rest + -carry * unit};
}

/// Finds the largest unit above 1 that divides `multiple` and under which the low digit never carries.
std::optional<Digits> splitWithoutCarry(Index a, int64_t multiple) {
  std::vector<int64_t> factors;
  for (const Term& term : a.terms()) factors.push_back(std::abs(term.factor));
  std::ranges::sort(factors, std::greater());
  int64_t unit = multiple;
  for (const int64_t factor : factors) {
    unit = std::gcd(unit, factor);
    if (unit == 1) break;
    if (const Digits digits = splitAt(a, unit); digits.low.greatest() < unit) return digits;
  }
  return std::nullopt;
}

/// Joins the digits of one number, undoing what `unflatten` did.
std::optional<Index> joinDigits(Index a) {
  for (const auto& [low, factor] : a.terms()) {
    if (low->kind != Kind::Remainder) continue;
    const Index x = low->operand;
    const int64_t n = low->bound;
    const auto isNextDigit = [&, factor = factor](const Term& term) {
      return term.atom->kind != Kind::Variable && term.factor == saturatingMul(factor, n);
    };
    if (std::ranges::none_of(a.terms(), isNextDigit)) continue;
    const Index quotient = x / n;
    const Atom* high = soleAtom(quotient, Kind::Quotient);
    for (const Term& next : a.terms()) {
      if (!high || !isNextDigit(next)) continue;
      // n * (x / n) + x % n = x
      if (next.atom == high) return without(a, low, high) + (x + -quotient.constant() * n) * factor;
      // n * ((y + x / n) % m) + x % n = (n * y + x) % (n * m)
      if (next.atom->kind == Kind::Remainder && factorOf(next.atom->operand, high) == 1) {
        const Index y = next.atom->operand - quotient;
        if (saturatingMul(std::max({-y.least(), y.greatest(), std::abs(y.constant())}), n) > kLargestDivisor)
          continue;
        const Index whole = y * n + x;
        return without(a, low, next.atom) + whole % (n * next.atom->bound) * factor;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Index operator+(Index a, Index b) {
  if (a.isConstant()) std::swap(a, b);
  if (b.isConstant()) return a.shifted(b.constant());
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  const Index sum = sumOf(std::move(terms), a.constant() + b.constant());
  return joinDigits(sum).value_or(sum);
}

Index operator*(Index a, int64_t factor) {
  if (factor == 1) return a;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  for (Term& term : terms) term.factor *= factor;
  return sumOf(std::move(terms), a.constant() * factor);
}

Index termsWhere(Index a, const std::function<bool(const Atom&)>& wanted) {
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  std::erase_if(terms, [&](const Term& term) { return !wanted(*term.atom); });
  return sumOf(std::move(terms), 0);
}

Index operator/(Index a, int64_t divisor) {
  if (divisor == 1) return a;
  if (a.isConstant()) return floorDiv(a.constant(), divisor);
  const auto [unit, whole, rest] = splitAt(a, divisor);
  if (rest.greatest() < divisor) return whole;
  if (auto digits = splitWithoutCarry(rest, divisor)) return whole + digits->high / (divisor / digits->unit);
  const Atom* nested = soleAtom(rest, Kind::Quotient);
  if (nested && saturatingMul(nested->bound, divisor) <= kLargestDivisor) {
    return whole + (nested->operand + rest.constant() * nested->bound) / (nested->bound * divisor);
  }
  const Atom* inner = rest.constant() == 0 ? soleAtom(rest, Kind::Remainder) : nullptr;
  if (inner && inner->bound % divisor == 0)
    return whole + inner->operand / divisor % (inner->bound / divisor);
  return whole + compound(Kind::Quotient, rest, divisor);
}

Index operator%(Index a, int64_t divisor) {
  if (a.isConstant()) return floorMod(a.constant(), divisor);
  if (a.least() >= 0 && a.greatest() < divisor) return a;
  const Index rest = splitAt(a, divisor).low;
  if (rest.greatest() < divisor) return rest;
  if (auto digits = splitWithoutCarry(rest, divisor)) {
    return digits->high % (divisor / digits->unit) * digits->unit + digits->low;
  }
  for (const auto& [inner, factor] : rest.terms()) {
    if (inner->kind == Kind::Remainder && inner->bound % divisor == 0 && factor == 1) {
      return (without(rest, inner, nullptr) + inner->operand) % divisor;
    }
  }
  return compound(Kind::Remainder, rest, divisor);
}

Index within(Index a, int64_t length) {
  if (a.least() >= 0 && a.greatest() < length) return a;
  if (length == 1 || a.greatest() < 0 || a.least() >= length) return 0;
  if (auto digits = splitWithoutCarry(a, length)) {
    return within(digits->high, length / digits->unit) * digits->unit + digits->low;
  }
  return compound(Kind::Within, a, length);
}

Index signOf(Index a) {
  if (a.greatest() < 0) return -1;
  if (a.least() >= 0) return 0;
  const auto digits = splitWithoutCarry(a, 0);
  return digits ? signOf(digits->high) : a;
}

Index substitute(Index a, const std::function<Index(const Atom&)>& replace) {
  std::vector<Term> terms;
  int64_t constant = a.constant();
  for (const auto& [atom, factor] : a.terms()) {
    Index part;
    if (atom->kind == Kind::Variable) {
      part = replace(*atom);
    } else if (const Index operand = substitute(atom->operand, replace); operand == atom->operand) {
      part = indexOf(*atom);
    } else if (atom->kind == Kind::Within) {
      part = within(operand, atom->bound);
    } else {
      part = atom->kind == Kind::Quotient ? operand / atom->bound : operand % atom->bound;
    }
    for (const Term& term : part.terms()) terms.push_back({term.atom, term.factor * factor});
    constant += part.constant() * factor;
  }
  const Index sum = sumOf(std::move(terms), constant);
  return joinDigits(sum).value_or(sum);
}

}  // namespace xir
