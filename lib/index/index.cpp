// Interning, traversal and printing. The rewrite rules are in algebra.cpp.
#include "xir/index/index.h"

#include <fmt/format.h>

#include <array>
#include <numeric>
#include <unordered_set>

namespace xir {
namespace {

struct AtomIdentity {
  size_t operator()(const Atom& a) const {
    const size_t variable = mixHash(mixHash(size_t(a.variable.kind), a.variable.id), a.variable.extent);
    return mixHash(mixHash(mixHash(variable, size_t(a.kind)), a.operand.hash()), a.bound);
  }
  bool operator()(const Atom& a, const Atom& b) const {
    return a.kind == b.kind && a.variable == b.variable && a.operand == b.operand && a.bound == b.bound;
  }
};

struct SumIdentity {
  size_t operator()(const Sum& sum) const {
    size_t hash = 0;
    for (const Term& term : sum.terms) hash = mixHash(mixHash(hash, term.atom->id), term.factor);
    return hash;
  }
  bool operator()(const Sum& a, const Sum& b) const { return a.terms == b.terms; }
};

}  // namespace

struct IndexPool::Tables {
  std::unordered_set<Atom, AtomIdentity, AtomIdentity> atoms;
  std::unordered_set<Sum, SumIdentity, SumIdentity> sums;
};

IndexPool::IndexPool() : tables_(std::make_unique<Tables>()) {}
IndexPool::~IndexPool() = default;

Index IndexPool::variable(Variable variable, Uses uses) {
  if (variable.extent <= 1) return 0;
  return intern(Atom{.variable = variable, .greatest = variable.extent - 1, .uses = uses});
}

Index IndexPool::intern(const Atom& atom) {
  Atom owned = atom;
  owned.id = int(tables_->atoms.size());
  owned.pool = this;
  return intern({{&*tables_->atoms.insert(owned).first, 1}}, 0);
}

Index IndexPool::intern(std::vector<Term> terms, int64_t constant) {
  Sum sum{.terms = std::move(terms), .id = int(tables_->sums.size())};
  if (auto known = tables_->sums.find(sum); known != tables_->sums.end()) return {&*known, constant};
  for (const auto& [atom, factor] : sum.terms) {
    sum.least = saturatingAdd(sum.least, saturatingMul(factor > 0 ? atom->least : atom->greatest, factor));
    sum.greatest =
        saturatingAdd(sum.greatest, saturatingMul(factor > 0 ? atom->greatest : atom->least, factor));
    sum.uses |= atom->uses;
    sum.weight += 1 + atom->operand.weight();
  }
  return {&*tables_->sums.insert(std::move(sum)).first, constant};
}

const Variable* Index::asVariable() const {
  if (terms().size() != 1 || constant_ != 0) return nullptr;
  const Term& term = terms()[0];
  return term.factor == 1 && term.atom->kind == Atom::Kind::Variable ? &term.atom->variable : nullptr;
}

int64_t Index::commonFactor() const {
  int64_t common = 0;
  for (const Term& term : terms()) common = std::gcd(common, term.factor);
  return common;
}

Index flatten(std::span<const Index> coordinates, std::span<const int64_t> shape) {
  Index offset;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + coordinates[i];
  return offset;
}

std::vector<Index> unflatten(Index offset, std::span<const int64_t> shape) {
  std::vector<Index> coordinates(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    coordinates[i] = offset % shape[i];
    offset = offset / shape[i];
  }
  return coordinates;
}

void forEachVariable(Index a, const std::function<void(const Variable&)>& visit) {
  for (const Term& term : a.terms()) {
    if (term.atom->kind == Atom::Kind::Variable) visit(term.atom->variable);
    forEachVariable(term.atom->operand, visit);
  }
}

bool isIndirect(Index a) {
  bool indirect = false;
  forEachVariable(a, [&](const Variable& v) { indirect |= v.kind == Variable::Kind::Data; });
  return indirect;
}

int64_t strideOf(Index a, const Variable& variable) {
  int64_t stride = 0;
  for (const auto& [atom, factor] : a.terms()) {
    if (atom->kind == Atom::Kind::Variable) {
      stride += atom->variable == variable ? factor : 0;
    } else if (atom->kind != Atom::Kind::Quotient) {
      stride = saturatingAdd(stride, saturatingMul(strideOf(atom->operand, variable), factor));
    }
  }
  return stride;
}

std::string toString(Index a, const std::function<std::string(const Variable&)>& name) {
  std::string text;
  const auto append = [&](int64_t sign, const std::string& magnitude) {
    text += text.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + ");
    text += magnitude;
  };
  for (const auto& [atom, factor] : a.terms()) {
    static constexpr std::array kFunctions = {"", "div", "mod", "within"};
    const std::string item = atom->kind == Atom::Kind::Variable
                                 ? name(atom->variable)
                                 : fmt::format("{}({}, {})", kFunctions[size_t(atom->kind)],
                                               toString(atom->operand, name), atom->bound);
    append(factor, std::abs(factor) == 1 ? item : fmt::format("{} * {}", item, std::abs(factor)));
  }
  if (a.constant() != 0 || text.empty()) append(a.constant(), fmt::to_string(std::abs(a.constant())));
  return text;
}

}  // namespace xir
