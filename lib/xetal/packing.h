// The arrays within a loop's state, packed into the one array that a region carries. They are rows of it if
// they have one shape, and else lie end to end.
#pragma once

#include <algorithm>

#include "arrays.h"
#include "evaluator.h"
#include "xir/ir/typing.h"

namespace xir::xetal {

class Packing {
 public:
  /// What would make the packing cheaper, if the loop's body bears it out.
  struct Hopes {
    bool boolsStayBools = true;
    /// If not 0, that through this many trips every Int among Floats is a counter, which a Float holds
    /// exactly.
    int64_t countersForTrips = 0;
  };

  Packing(Evaluator& evaluator, Object state, Hopes& hopes)
      : evaluator_(evaluator), graph_(evaluator.graph), pattern_(state), hopes_(hopes) {
    for (const ValueId leaf : leavesOf(state)) {
      const Scalar narrowest = hopes.boolsStayBools ? Scalar::Bool : Scalar::I64;
      types_.push_back({wider(graph_.scalar(leaf), narrowest), graph_.shape(leaf)});
      carrier_ = wider(carrier_, types_.back().scalar);
      inRows_ &= types_.back().shape == types_[0].shape;
    }
  }

  /// For the first state, and then the body's result. Gives -1 if it has had to give up a hope.
  ValueId pack(Object state) {
    std::vector<ValueId> leaves = leavesOf(state), pieces;
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (graph_.shape(leaves[i]) != types_[i].shape)
        graph_.failNotStatic("the function changes the shape of its argument");
      if (!bearsOutHopes(leaves[i], types_[i])) return -1;
      ValueId rest = leaves[i];
      for (int digit = 1; digit < digitsOf(types_[i]); ++digit) {
        pieces.push_back(map(graph_, Fn::Mod, rest, integer(graph_, kRadix)));
        rest = map(graph_, Fn::Idiv, rest, integer(graph_, kRadix));
      }
      pieces.push_back(rest);
    }
    if (pieces.empty()) return integer(graph_, 0);
    if (pieces.size() == 1) return cast(graph_, carrier_, pieces[0]);
    for (ValueId& piece : pieces) {
      piece = cast(graph_, carrier_, piece);
      piece = inRows_ ? reshape(graph_, piece, joined({1}, types_[0].shape)) : ravel(graph_, piece);
    }
    return concat(graph_, pieces);
  }

  Object unpack(ValueId packed) {
    std::vector<ValueId> leaves;
    int64_t offset = 0;
    for (const Type& type : types_) {
      const int64_t length = inRows_ ? 1 : type.count();
      const int digits = digitsOf(type);
      const auto piece = [&](int digit) {
        if (types_.size() == 1) return packed;
        const ValueId part =
            slice(graph_, Op::Take, slice(graph_, Op::Drop, packed, offset + digit * length), length);
        const ValueId carried = reshape(graph_, part, type.shape), leaf = cast(graph_, type.scalar, carried);
        if (isAmongFloats(type)) counters_[leaf] = carried;
        return leaf;
      };
      ValueId leaf = piece(digits - 1);
      for (int digit = digits - 1; digit-- > 0;) {
        leaf = map(graph_, Fn::Mul, leaf, integer(graph_, kRadix));
        leaf = map(graph_, Fn::Add, leaf, piece(digit));
      }
      leaves.push_back(leaf);
      offset += digits * length;
    }
    const ValueId* next = leaves.data();
    return rebuilt(pattern_, next);
  }

 private:
  /// An Int as a Float. Its magnitude is at most `growth`, plus that of a counter if it `carries` one.
  struct Counter {
    ValueId id;
    bool carries = false;
    double growth = 0;
  };

  /// Among Floats, any other Int travels as three digits, which even an f32 holds exactly.
  static constexpr int64_t kRadix = 1 << 22;

  bool isAmongFloats(const Type& type) const { return type.scalar == Scalar::I64 && isFloat(carrier_); }
  int digitsOf(const Type& type) const { return isAmongFloats(type) && hopes_.countersForTrips == 0 ? 3 : 1; }

  /// Replaces a counter with its Float.
  bool bearsOutHopes(ValueId& leaf, const Type& type) {
    constexpr int kDeepest = 6;
    if (type.scalar == Scalar::Bool && graph_.scalar(leaf) != Scalar::Bool)
      return hopes_.boolsStayBools = false;
    if (!isAmongFloats(type) || hopes_.countersForTrips == 0) return true;
    if (const std::optional<Counter> counter = asCounter(leaf, kDeepest)) {
      leaf = counter->id;
      reach_ += counter->growth * static_cast<double>(counter->carries ? hopes_.countersForTrips : 1);
      if (reach_ < kRadix) return true;
    }
    hopes_.countersForTrips = 0;
    return false;
  }

  /// The same sum or choice of counters, truths and constants, but in Floats.
  std::optional<Counter> asCounter(ValueId id, int depth) {
    if (const auto found = counters_.find(id); found != counters_.end()) return Counter{found->second, true};
    const Value value = graph_[id];
    if (value.type.scalar == Scalar::Bool || value.type.count() == 0)
      return Counter{cast(graph_, carrier_, id), false, 1};
    if (value.type.scalar != Scalar::I64 || depth == 0) return std::nullopt;
    if (value.op == Op::Const) {
      const auto [least, greatest] = integerBounds(value.items);
      return Counter{cast(graph_, carrier_, id), false, std::max(-double(least), double(greatest))};
    }
    const bool sums = value.op == Op::Map && (value.fn == Fn::Add || value.fn == Fn::Sub);
    if (!sums && value.op != Op::Select && value.op != Op::Cast && value.op != Op::Reshape)
      return std::nullopt;
    std::optional<Counter> b = asCounter(value.operands.back(), depth - 1);
    if (b && value.op == Op::Reshape) b->id = reshape(graph_, b->id, value.type.shape);
    if (!b || value.operands.size() == 1) return b;
    const std::optional<Counter> a = asCounter(value.operands.rbegin()[1], depth - 1);
    if (!a || (sums && a->carries && b->carries)) return std::nullopt;
    return Counter{
        sums ? map(graph_, value.fn, a->id, b->id) : select(graph_, value.operands[0], a->id, b->id),
        a->carries || b->carries, a->growth + b->growth};
  }

  std::vector<ValueId> leavesOf(Object object) {
    if (object.kind == Object::Kind::Text || object.kind == Object::Kind::Function)
      graph_.failNotStatic("the state of a loop cannot hold text or a function");
    if (object.kind == Object::Kind::Unit) return {};
    if (object.kind != Object::Kind::Tuple) return {evaluator_.arrayOf(object)};
    std::vector<ValueId> leaves;
    for (const Object& part : *object.parts) std::ranges::copy(leavesOf(part), std::back_inserter(leaves));
    return leaves;
  }

  Object rebuilt(Object pattern, const ValueId*& next) {
    if (pattern.kind == Object::Kind::Unit) return pattern;
    if (pattern.kind != Object::Kind::Tuple) return *next++;
    std::vector<Object> parts = *pattern.parts;
    for (Object& part : parts) part = rebuilt(part, next);
    return evaluator_.keep(std::move(parts));
  }

  Evaluator& evaluator_;
  Graph& graph_;
  Object pattern_;
  Hopes& hopes_;
  std::vector<Type> types_;
  Scalar carrier_ = Scalar::Bool;
  bool inRows_ = true;
  std::map<ValueId, ValueId> counters_;  ///< The Float from which each was unpacked.
  double reach_ = 0;                     ///< No counter exceeds this.
};

}  // namespace xir::xetal
