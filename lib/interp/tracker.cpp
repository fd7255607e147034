#include "tracker.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "arithmetic.h"

namespace xir::interp {
namespace {

/// A tracked array's items as Estimates, with a single value extended to every position.
class Estimates {
 public:
  explicit Estimates(const Tracked& source)
      : wide_(convert(source.items, Scalar::F64)),
        values_(wide_.items<double>()),
        doubts_(source.doubts ? source.doubts->items<int64_t>().data() : nullptr),
        step_(!shape().empty()) {}

  Estimate operator[](int64_t i) const {
    return {Doubt::unpack(doubts_ ? doubts_[i * step_] : 0), values_[i * step_]};
  }
  int64_t size() const { return std::ssize(values_); }
  const Shape& shape() const { return wide_.type().shape; }
  bool allWhole() const {
    return std::ranges::all_of(values_, [](double value) { return value == std::trunc(value); });
  }

  /// An f64 array of `f` of each item.
  template <class F>
  Array mapped(F f) const {
    Array result(wide_.type());
    const std::span<double> out = result.items<double>();
    for (int64_t i = 0; i < size(); ++i) out[i] = f((*this)[i]);
    return result;
  }

 private:
  Array wide_;
  std::span<const double> values_;
  const int64_t* doubts_;
  int64_t step_;
};

Array packedDoubts(const Tracked& source) {
  return source.doubts ? *source.doubts : zeros({Scalar::I64, source.items.type().shape});
}

/// `items`, with the doubt that `rule` gives each from its index and value.
template <class Rule>
Tracked withDoubts(const Array& items, Rule rule) {
  const Array wide = convert(items, Scalar::F64), doubts(Type{Scalar::I64, items.type().shape});
  const std::span<double> values = wide.items<double>();
  const std::span<int64_t> packed = doubts.items<int64_t>();
  int64_t any = 0;
  for (int64_t i = 0; i < std::ssize(packed); ++i) any |= packed[i] = Doubt(rule(i, values[i])).pack();
  return {items, any ? std::optional(doubts) : std::nullopt};
}

Tracked supplied(const Array& items, Scalar device) {
  if (device != Scalar::F32) return {items};
  return withDoubts(items, [&](int64_t, double value) { return DoubtRules::ofSupplied(value, device); });
}

/// The operand that a check looks at, with any item made harmless that is both offending and in doubt.
Array pardoned(const Value& value, const Tracked& checked, int64_t lookupLength) {
  const Array given = convert(checked.items, Scalar::I64), safe(given.type());
  for (int64_t i = 0; i < given.type().count(); ++i) {
    const int64_t item = given.items<int64_t>()[i];
    const int64_t harmless = value.op == Op::Guard    ? 0
                             : value.op == Op::Lookup ? std::max<int64_t>(std::min(item, lookupLength), 1)
                                                      : item + (item == 0);
    safe.items<int64_t>()[i] = checked.doubtAt(i).radius > 0 ? harmless : item;
  }
  return convert(safe, checked.items.type().scalar);
}

/// The doubts of one operation, whose `result` is known.
struct Propagation {
  Tracked run() const {
    if (movesItems(value)) return movement();
    switch (value.op) {
      case Op::Map:
      case Op::Table: return function();
      case Op::Select: return select();
      case Op::Cast: return cast();
      case Op::Reduce: return reduce();
      case Op::Matmul: return matmul();
      case Op::Topk: return topk();
      case Op::Guard: return {result};
      default: return supplied(result, device);
    }
  }

  Tracked movement() const {
    std::array<Array, 2> doubts;
    std::array<const Array*, 2> moved{};
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (i == shapeOnlyOperand(value)) continue;
      doubts[i] = value.op == Op::Lookup && i == 0 ? *items[0] : packedDoubts(*operands[i]);
      moved[i] = &doubts[i];
    }
    Tracked tracked{result, evaluate(program, value, std::span(moved).first(operands.size()), Scalar::I64)};
    if (value.op != Op::Lookup || !operands[0]->doubts) return tracked;
    const int64_t inner = linesOf(items[1]->type().shape, value.axis).inner,
                  positions = items[0]->type().count();
    return withDoubts(result, [&](int64_t i, double) {
      return operands[0]->doubtAt(i / inner % positions).radius > 0 ? unknown() : tracked.doubtAt(i);
    });
  }

  Tracked function() const {
    const Estimates a(*operands[0]), b(*operands.back());
    return withDoubts(result, [&](int64_t i, double item) {
      if (value.op == Op::Table)
        return rules.ofFunction(value.fn, a[i / b.size()], b[i % b.size()], item, device);
      return rules.ofFunction(value.fn, a[i], b[i], item, device);
    });
  }

  Tracked select() const {
    const Estimates condition(*operands[0]), a(*operands[1]), b(*operands[2]);
    return withDoubts(result, [&](int64_t i, double) { return rules.ofSelect(condition[i], a[i], b[i]); });
  }

  Tracked cast() const {
    const Estimates a(*operands[0]);
    return withDoubts(
        result, [&](int64_t i, double item) { return rules.ofCast(a[i], operandDevice, item, device); });
  }

  Tracked reduce() const {
    const Estimates a(*operands[0]);
    const Lines lines = value.axis == kAllAxes ? Lines{1, a.size(), 1} : linesOf(a.shape(), value.axis);
    return withDoubts(result, [&](int64_t line, double item) {
      const auto term = [&](int64_t k) { return a[lines.at(line, k)]; };
      return value.fn == Fn::Add ? rules.ofSum(termsOf(lines.length, term), item, device)
                                 : fold(lines.length, term);
    });
  }

  template <class Term>
  static Terms termsOf(int64_t count, Term term) {
    Terms terms{count};
    for (int64_t k = 0; k < count; ++k) {
      const Estimate t = term(k);
      terms.magnitude += std::abs(t.value);
      terms.radius += t.radius;
      terms.tied |= t.tied;
      terms.whole &= t.value == std::trunc(t.value);
    }
    return terms;
  }

  template <class Term>
  Doubt fold(int64_t count, Term term) const {
    Estimate folded = term(0);
    for (int64_t k = 1; k < count; ++k) {
      const Estimate t = term(k);
      const double next = value.fn == Fn::Mul   ? folded.value * t.value
                          : value.fn == Fn::Min ? kMin(folded.value, t.value)
                                                : kMax(folded.value, t.value);
      folded = {rules.ofFunction(value.fn, folded, t, next, device), next};
    }
    return folded;
  }

  Tracked matmul() const {
    const Estimates a(*operands[0]), b(*operands[1]);
    const auto product = [&](auto ofA, auto ofB) {
      const Array left = a.mapped(ofA), right = b.mapped(ofB);
      return evaluate(program, value, std::array{&left, &right}, Scalar::F64);
    };
    const auto size = [](const Estimate& x) { return std::abs(x.value); };
    const auto radius = [](const Estimate& x) { return x.radius; };
    const auto reach = [](const Estimate& x) { return std::abs(x.value) + x.radius; };
    const Array magnitude = product(size, size);
    const Array fromA = operands[0]->doubts ? product(radius, reach) : zeros(magnitude.type());
    const Array fromB = operands[1]->doubts ? product(size, radius) : zeros(magnitude.type());

    const int64_t terms = b.shape()[0], columns = b.size() / terms;
    std::vector<bool> rowTied(a.size() / terms), columnTied(columns);
    for (int64_t i = 0; i < a.size(); ++i)
      if (a[i].tied) rowTied[i / terms] = true;
    for (int64_t i = 0; i < b.size(); ++i)
      if (b[i].tied) columnTied[i % columns] = true;
    const bool whole = a.allWhole() && b.allWhole();
    return withDoubts(result, [&](int64_t i, double item) {
      return rules.ofSum(
          {terms, magnitude.items<double>()[i], fromA.items<double>()[i] + fromB.items<double>()[i],
           rowTied[i / columns] || columnTied[i % columns], whole},
          item, device);
    });
  }

  Tracked topk() const {
    const Estimates a(*operands[0]);
    const Lines lines = linesOf(a.shape(), value.axis);
    std::vector<bool> unsure(a.size());
    std::vector<int64_t> members;
    for (int64_t line = 0; line < lines.outer * lines.inner; ++line) {
      members.clear();
      for (int64_t k = 0; k < lines.length; ++k)
        if (const int64_t i = lines.at(line, k); !std::isnan(a[i].value) || a[i].radius > 0)
          members.push_back(i);
      markUnsureRanks(a, members, unsure);
    }
    return withDoubts(result, [&](int64_t i, double) { return unsure[i] ? rules.flippable() : Doubt{}; });
  }

  /// Items whose intervals overlap form a cluster, within which a device may order, merge or split them as it
  /// likes. A cluster is sure when its best and worst possible ranks lie on one side of N.
  void markUnsureRanks(const Estimates& a, std::vector<int64_t>& members, std::vector<bool>& unsure) const {
    const auto end = [&](int64_t i, double side) {
      return std::isinf(a[i].radius) ? side * a[i].radius : a[i].value + side * a[i].radius;
    };
    std::ranges::sort(members, std::greater(), [&](int64_t i) { return std::tuple(end(i, 1), a[i].origin); });
    int64_t bestRank = 0, worstRank = 0;
    for (size_t first = 0, next = 0; first < members.size(); first = next) {
      double lowest = std::numeric_limits<double>::infinity();
      for (; next < members.size() && (next == first || end(members[next], 1) >= lowest); ++next) {
        lowest = std::min(lowest, end(members[next], -1));
        worstRank += next == first || !haveSameBits(a[members[next]], a[members[next - 1]]);
      }
      const bool straddles = ++bestRank <= value.numbers[0] && worstRank > value.numbers[0];
      for (size_t k = first; k < next; ++k)
        unsure[members[k]] = straddles || std::isinf(a[members[k]].radius);
    }
  }

  const Program& program;
  const Value& value;
  Tracker::Inputs operands;
  Operands items;
  const Array& result;
  Scalar device, operandDevice;
  DoubtRules& rules;
};

}  // namespace

Scalar Tracker::deviceScalar(const Value& value) const {
  const Scalar declared = value.type.scalar;
  return !isFloat(declared) ? reference_.widths(declared) : floatsNarrowed_ ? Scalar::F32 : declared;
}

Tracked Tracker::input(const Value& value, const Array& items) const {
  return supplied(reference_.input(value, items), deviceScalar(value));
}

Tracked Tracker::apply(const Program& program, const Value& value, Inputs operands) {
  std::vector<const Array*> items;
  bool anyDoubt = false;
  for (const Tracked* operand : operands) {
    items.push_back(operand ? &operand->items : nullptr);
    anyDoubt |= operand && operand->doubts;
  }
  std::optional<Array> safe;
  const size_t checked = value.op == Op::Lookup ? 0 : operands.size() - 1;
  if (hasCheck(value) && operands[checked]->doubts) {
    courseInDoubt_ = true;
    const int64_t length = value.op == Op::Lookup ? items[1]->type().shape[value.axis] : 0;
    items[checked] = &safe.emplace(pardoned(value, *operands[checked], length));
  }
  const Array result = reference_.apply(program, value, items);
  const bool rounds = isFloat(value.type.scalar) && !movesItems(value);
  if (value.type.count() == 0 || (!anyDoubt && !rounds)) return {result};
  const Scalar operandDevice = deviceScalar(operands.empty() ? value : program.values[value.operands[0]]);
  return Propagation{program, value, operands, items, result, deviceScalar(value), operandDevice, rules_}
      .run();
}

Tracked Tracker::itemsOf(const Tracked& vector, int64_t first, const Shape& shape) {
  return withDoubts(interp::itemsOf(vector.items, first, shape),
                    [&](int64_t i, double) { return vector.doubtAt(first + i); });
}

void Tracker::setItems(Tracked& vector, int64_t first, const Tracked& items) {
  interp::setItems(vector.items, first, items.items);
  if (!items.doubts) return;
  vector.doubts = packedDoubts(vector);
  interp::setItems(*vector.doubts, first, *items.doubts);
}

Tracked Tracker::wholeUnknown(const Array& items) {
  return withDoubts(items, [](int64_t, double) { return unknown(); });
}

}  // namespace xir::interp
