#include "batch.h"

#include <algorithm>

#include "evaluate.h"
#include "xir/ir/ops.h"

namespace xir::interp {
namespace {

/// Larger values are quick enough one at a time, and would take much memory together.
constexpr int64_t kMostItems = 4096;

/// Rewrites one body. Ids are those of `source_`, but for what the functions give, which are in `result_`.
class Batcher {
 public:
  Batcher(const Program& source, int64_t width, bool exactProducts)
      : source_(source), width_(width), exactProducts_(exactProducts) {}

  std::optional<Program> run(const std::vector<bool>& inputVaries) && {
    for (const Value& value : source_.values) {
      if (value.kernel) return std::nullopt;
      const bool isInput = value.op == Op::Input;
      const bool varies = isInput ? inputVaries[result_.inputs.size()] : readsVarying(value);
      std::optional<ValueId> id =
          isInput || !varies ? copy(value, operandsOf(value), varies) : rewrite(value);
      const bool masked = anyVaries(value.predicates);
      if (!id || (masked && value.op == Op::Region) ||
          ((varies || masked) && value.type.count() > kMostItems))
        return std::nullopt;
      if (isInput) result_.inputs.push_back(*id);
      ids_.push_back(*id);
      varies_.push_back(varies);
      if (!masked) continue;
      ids_.back() = underPredicates(value, ValueId(ids_.size() - 1));
      varies_.back() = true;
    }
    result_.outputs = {whole(source_.outputs[0])};
    return std::move(result_);
  }

 private:
  bool anyVaries(const std::vector<ValueId>& ids) const {
    return std::ranges::any_of(ids, [&](ValueId id) { return varies_[id]; });
  }
  bool readsVarying(const Value& value) const {
    if (const int unread = shapeOnlyOperand(value); unread >= 0) return varies_[value.operands[1 - unread]];
    return anyVaries(value.operands) || (value.op == Op::Guard && anyVaries(value.predicates));
  }
  const Type& typeOf(ValueId id) const { return source_.values[id].type; }
  Type widened(Type type) const {
    type.shape.push_back(width_);
    return type;
  }
  std::vector<ValueId> operandsOf(const Value& value, auto of) {
    std::vector<ValueId> operands;
    for (const ValueId id : value.operands) operands.push_back(of(id));
    return operands;
  }
  std::vector<ValueId> operandsOf(const Value& value) {
    return operandsOf(value, [&](ValueId id) { return ids_[id]; });
  }

  ValueId add(Value value) {
    result_.values.push_back(std::move(value));
    return ValueId(result_.values.size() - 1);
  }
  /// Keeps only the predicates that all items share.
  ValueId copy(Value value, std::vector<ValueId> operands, bool varies = true) {
    value.operands = std::move(operands);
    std::erase_if(value.predicates, [&](ValueId id) { return varies_[id]; });
    for (ValueId& id : value.predicates) id = ids_[id];
    if (varies) value.type = widened(value.type);
    return add(std::move(value));
  }
  ValueId reshaped(ValueId made, Shape shape) {
    return add({.type = {result_.values[made].type.scalar, std::move(shape)},
                .op = Op::Reshape,
                .operands = {made}});
  }
  /// Sees `made` as the four `lengths`, and exchanges the middle two.
  ValueId turned(ValueId made, const Shape& lengths, const Type& type) {
    const ValueId turn = add({.type = {type.scalar, {lengths[0], lengths[2], lengths[1], lengths[3]}},
                              .op = Op::Transpose,
                              .operands = {reshaped(made, lengths)},
                              .numbers = {0, 2, 1, 3}});
    return reshaped(turn, widened(type).shape);
  }

  /// The value with the last axis, whether it varies or not.
  ValueId whole(ValueId id) {
    if (varies_[id]) return ids_[id];
    return add(
        {.type = widened(typeOf(id)), .op = Op::Table, .operands = {ids_[id], ids_[id]}, .fn = Fn::Left});
  }
  /// The same, repeated along any first axes that `shape` adds.
  ValueId repeated(ValueId id, const Shape& shape) {
    return typeOf(id).shape == shape ? whole(id) : reshaped(whole(id), widened({.shape = shape}).shape);
  }
  /// As an operand of a `map` or `select` of that shape.
  ValueId extended(ValueId id, const Shape& shape) {
    return !varies_[id] && typeOf(id).shape.empty() ? ids_[id] : repeated(id, shape);
  }

  /// Value `id`, with zeros for the items where a predicate of `value` is false.
  ValueId underPredicates(const Value& value, ValueId id) {
    const Type& type = typeOf(id);
    const ValueId zero = add({.type = {type.scalar, {}}, .op = Op::Const, .items = zeros({type.scalar, {}})});
    ValueId made = whole(id);
    for (const ValueId predicate : value.predicates)
      made = add({.type = widened(type),
                  .op = Op::Select,
                  .operands = {extended(predicate, type.shape), made, zero}});
    return made;
  }

  std::optional<ValueId> rewrite(Value value) {
    const Shape& shape = value.type.shape;
    const ValueId first = value.operands[0];
    switch (value.op) {
      case Op::Map:
      case Op::Select:
      case Op::Cast: return copy(value, operandsOf(value, [&](ValueId id) { return extended(id, shape); }));
      case Op::Guard: return copy(value, {underPredicates(value, first)});
      case Op::Table: return table(value);
      case Op::Region: return region(value);
      case Op::Matmul: return varies_[first] ? sumOfProducts(value) : copy(value, operandsOf(value));
      case Op::Lookup: return varies_[first] ? gather(value) : copy(value, operandsOf(value));
      case Op::Transpose: value.numbers.push_back(std::ssize(shape)); return copy(value, operandsOf(value));
      case Op::Reduce:
        if (value.axis != kAllAxes) break;
        // Only an exact fold is sure to give the same bits over the ravel.
        if (isFloat(value.type.scalar) && value.fn != Fn::Min && value.fn != Fn::Max &&
            typeOf(first).shape.size() > 1)
          return std::nullopt;
        value.axis = 0;
        return copy(value, {reshaped(ids_[first], {typeOf(first).count(), width_})});
      default: break;
    }
    // The rest work along an axis, or on the items in row order, and a new last axis changes neither.
    return copy(value, operandsOf(value, [&](ValueId id) {
                  return typeOf(id).shape.empty() ? repeated(id, {1}) : whole(id);
                }));
  }

  ValueId table(Value value) {
    const ValueId a = value.operands[0], b = value.operands[1];
    const auto left = [&] {
      return turned(whole(a), {1, typeOf(b).count(), typeOf(a).count(), width_},
                    {typeOf(a).scalar, value.type.shape});
    };
    const auto right = [&] { return repeated(b, value.type.shape); };
    if (shapeOnlyOperand(value) >= 0) {
      value.op = Op::Reshape;
      return copy(value, {value.fn == Fn::Left ? left() : right()});
    }
    value.op = Op::Map;
    return copy(value, {left(), right()});
  }

  /// A matmul whose left factor varies.
  std::optional<ValueId> sumOfProducts(const Value& value) {
    const ValueId a = value.operands[0], b = value.operands[1];
    const int64_t terms = typeOf(b).shape[0], rows = typeOf(a).count() / terms,
                  columns = typeOf(b).count() / terms;
    if (terms > kMostItems || value.type.count() > kMostItems / terms) return std::nullopt;
    const Type factors{value.type.scalar, {rows, terms, columns}};
    const Scalar sum = exactProducts_ && factors.scalar == Scalar::F32 ? Scalar::F64 : factors.scalar;
    const auto cast = [&](ValueId made, Scalar to) {
      const Type& from = result_.values[made].type;
      return from.scalar == to ? made : add({.type = {to, from.shape}, .op = Op::Cast, .operands = {made}});
    };
    const ValueId left = cast(turned(whole(a), {1, columns, rows * terms, width_}, factors), sum);
    const ValueId right = cast(repeated(b, factors.shape), sum);
    const ValueId products =
        add({.type = widened({sum, factors.shape}), .op = Op::Map, .operands = {left, right}, .fn = Fn::Mul});
    const ValueId sums =
        add({.type = widened({sum, value.type.shape}), .op = Op::Reduce, .operands = {products}, .axis = 1});
    Value last = value;
    last.op = Op::Reshape;
    return copy(last, {cast(sums, factors.scalar)});
  }

  /// A lookup whose positions vary.
  std::optional<ValueId> gather(const Value& value) {
    const ValueId positions = value.operands[0], source = value.operands[1];
    if (varies_[source]) return std::nullopt;
    const Lines lines = linesOf(typeOf(source).shape, value.axis);
    const Shape lengths = {lines.outer * typeOf(positions).count(), width_, lines.inner, 1};
    const ValueId found = copy(value, operandsOf(value));
    result_.values[found].type.shape = lengths;
    return turned(found, lengths, value.type);
  }

  std::optional<ValueId> region(Value value) {
    const bool countVaries = value.mode == RegionMode::RepeatDynamic && varies_[value.operands.back()];
    if (value.mode == RegionMode::Each || countVaries) return std::nullopt;
    std::vector<bool> varies;
    for (const ValueId id : value.operands) varies.push_back(varies_[id]);
    std::vector<ValueId> operands = operandsOf(value);
    if (value.mode != RegionMode::Once) {
      varies[0] = true;
      operands[0] = whole(value.operands[0]);
    }
    std::optional<Program> body = Batcher(*value.body, width_, exactProducts_).run(varies);
    if (!body) return std::nullopt;
    value.body = std::make_shared<const Program>(std::move(*body));
    return copy(value, std::move(operands));
  }

  const Program& source_;
  int64_t width_;
  bool exactProducts_;
  Program result_;
  std::vector<ValueId> ids_;
  std::vector<bool> varies_;
};

}  // namespace

std::optional<Program> batched(const Program& body, int64_t width, bool exactProducts) {
  std::vector<bool> varies(body.inputs.size());
  varies[0] = true;
  return Batcher(body, width, exactProducts).run(varies);
}

}  // namespace xir::interp
