#include "evaluator.h"

#include <cfloat>
#include <cmath>

namespace xir {

using enum Operator;

namespace {

/// Whether `x` is a power of two that is normal, as is its reciprocal.
bool hasExactReciprocal(const Instr& x) {
  int exponent = 0;
  return x.kind == Instr::Kind::Literal && std::abs(std::frexp(x.number.real, &exponent)) == 0.5 &&
         std::abs(exponent - 1) <= 1 - (x.type == Scalar::F32 ? FLT_MIN_EXP : DBL_MIN_EXP);
}

}  // namespace

Instr* Evaluator::operator()(Expr e) {
  if (const auto known = values_.find(e); known != values_.end() && known->second->depth >= 0)
    return known->second;
  Instr* value = compute(e);
  return values_[e] = value;
}

Instr* Evaluator::compute(Expr e) {
  switch (e->kind) {
    case ExprNode::Kind::Literal: return builder_.literal(e->number);
    case ExprNode::Kind::Position: return builder_.position(e->type, resolved(e->index));
    case ExprNode::Kind::Negative: return builder_.negative(resolved(e->index));
    case ExprNode::Kind::Read: return read(e->stage, resolved(e->index));
    case ExprNode::Kind::Apply: break;
  }
  std::vector<Instr*> args;
  for (Expr arg : e->args()) args.push_back((*this)(arg));
  Instr* outer = builder_.setGuard(e->guard ? (*this)(e->guard) : nullptr);
  Instr* value = apply(e->op, e->type, args);
  builder_.setGuard(outer);
  return value;
}

Index Evaluator::resolved(Index index) {
  if (!isIndirect(index)) return index;
  return substitute(index, [&](const Atom& atom) {
    const Variable& v = atom.variable;
    return v.kind == Variable::Kind::Data ? builder_.variable((*this)(exprs_.dataOf(v)), v.extent)
                                          : exprs_.indices().variable(v);
  });
}

Expr Evaluator::wrap(Instr* value) {
  const Stage*& wrapper = wrappers_[value->type];
  if (!wrapper) {
    std::deque<Stage>& stages = context_.pool.stages;
    wrapper = &stages.emplace_back(
        Stage{.kind = Stage::Kind::Input, .type = value->type, .id = int(stages.size())});
  }
  return exprs_.read(wrapper, value->id);
}

Memory* Evaluator::global(const Place& place, Scalar type, bool written) {
  Memory*& memory = globals_[{place.buffer, type, written}];
  if (!memory) {
    memory = builder_.declare({.type = type,
                               .size = place.capacity,
                               .name = place.name,
                               .written = written,
                               .buffer = place.buffer});
  }
  return memory;
}

Instr* Evaluator::read(const Stage* stage, Index offset) {
  if (const auto wrapper = wrappers_.find(stage->type);
      wrapper != wrappers_.end() && wrapper->second == stage) {
    return &builder_.kernel().instrs[offset.constant()];
  }
  if (const auto memory = bound_.find(stage); memory != bound_.end())
    return builder_.load(memory->second, offset);
  const Place place = context_.placeOf(stage);
  Instr* value =
      builder_.load(global(place, stage->type, false), within(offset, stage->size()) + place.offset);
  value->name = stage->origin.name;
  return value;
}

Instr* Evaluator::addressOf(const Stage* stage, Index offset) {
  const Place place = context_.placeOf(stage);
  return builder_.address(global(place, stage->type, false),
                          within(resolved(offset), stage->size()) + place.offset);
}

void Evaluator::storeGlobal(const Stage* stage, Index offset, Instr* value, Instr* mask) {
  const Place place = context_.placeOf(stage);
  builder_.store(global(place, stage->type, true), within(offset, stage->size()) + place.offset, value, mask);
}

void Evaluator::prefetch(const Stage* stage, Index offset, bool written) {
  const Place place = context_.placeOf(stage);
  builder_.prefetch(global(place, stage->type, written), offset + place.offset);
}

Instr* Evaluator::apply(Operator op, Scalar type, const std::vector<Instr*>& x) {
  KernelBuilder& b = builder_;
  const Scalar from = x[0]->type;
  switch (op) {
    case Product: return b.apply(Mul, x);
    case Div:
      // NVIDIA's compiler would make this product itself, and then merge it with an addition.
      if (!hasExactReciprocal(*x[1])) break;
      return b.apply(Mul, {x[0], b.literal(Number::ofReal(type, 1 / x[1]->number.real))});
    case Fma:
      // A CPU negates for nothing within a multiply-add, unless that was done before the loop, in a register.
      if (!b.kernel().simd || x[0]->kind != Instr::Kind::Apply || x[0]->op != Neg ||
          x[0]->depth >= x[1]->depth)
        break;
      return b.apply(Fma, {x[0]->args[0], b.apply(Neg, {x[1]}), x[2]});
    case Cast: return isFloat(from) && !isFloat(type) ? toInteger(x[0], type) : b.apply(Convert, type, x);
    case IsFinite: return b.apply(Lt, {b.apply(Abs, x), b.literal(Number::ofReal(from, HUGE_VAL))});
    case HighPiece:
    case LowPiece:
    case Smallness:
    case Fitness: return piece(op, x[0]);
    case Idiv:
    case Mod: return divide(op, x[0], x[1]);
    case Neg: return isFloat(type) ? b.apply(Neg, x) : b.apply(Sub, {number(type, 0), x[0]});
    case Abs:
      if (isFloat(type)) break;
      return b.apply(Select, {b.apply(Lt, {x[0], number(type, 0)}), apply(Neg, type, x), x[0]});
    default: break;
  }
  return b.apply(op, type, x);
}

Instr* Evaluator::piece(Operator op, Instr* x) {
  KernelBuilder& b = builder_;
  const auto n = [&](int64_t value) { return number(Scalar::I32, value); };
  Instr* bits = b.apply(Bits, Scalar::I32, {x});
  const auto real = [&](double value) { return b.literal(Number::ofReal(Scalar::F32, value)); };
  // Adding 2^13 x rounds away the bits that tf32 lacks, and taking it off again is exact.
  Instr* high = b.apply(Fma, {x, real(-0x1p13), b.apply(Fma, {x, real(0x1p13), x})});
  if (op == HighPiece) return high;
  // Two pieces hold 23 bits. The last is rounded away from zero, against the unit's own rounding toward it.
  if (op == LowPiece)
    return b.apply(
        Sub, {b.apply(Bits, Scalar::F32, {b.apply(BitAnd, {b.apply(Add, {bits, n(1)}), n(-2)})}), high});
  Instr* smallness = b.apply(Add, {b.apply(Add, {bits, bits}), n(INT32_MAX)});
  if (op == Smallness) return smallness;
  return b.apply(Select, {b.apply(Gt, {b.apply(Abs, {x}), real(kGreatestFit)}), n(INT32_MIN), smallness});
}

Instr* Evaluator::toInteger(Instr* x, Scalar type) {
  KernelBuilder& b = builder_;
  const auto real = [&](double value) { return b.literal(Number::ofReal(x->type, value)); };
  Instr* beyond = b.apply(
      Select,
      {b.apply(Gt, {x, real(0)}), number(Scalar::I64, INT64_MAX),
       b.apply(Select, {b.apply(Lt, {x, real(0)}), number(Scalar::I64, INT64_MIN), number(Scalar::I64, 0)})});
  Instr* fits = b.apply(Lt, {b.apply(Abs, {x}), real(0x1p63)});
  Instr* whole = b.apply(Convert, Scalar::I64, {b.apply(Floor, {b.apply(Select, {fits, x, real(0)})})});
  Instr* wide = b.apply(Select, {fits, whole, beyond});
  return type == Scalar::I64 ? wide : b.apply(Convert, type, {wide});
}

Instr* Evaluator::divide(Operator op, Instr* a, Instr* divisor) {
  KernelBuilder& b = builder_;
  const auto n = [&](int64_t value) { return number(a->type, value); };
  const int64_t known = divisor->kind == Instr::Kind::Literal ? divisor->number.whole : 0;
  if (known > 0 && known == powerOfTwoBelow(known)) {
    return op == Mod ? b.apply(BitAnd, {a, n(known - 1)})
                     : b.apply(Quotient, {b.apply(BitAnd, {a, n(-known)}), divisor});
  }
  Instr* traps =
      known > 0 ? b.truth(false) : b.apply(Or, {b.apply(Eq, {divisor, n(0)}), b.apply(Eq, {divisor, n(-1)})});
  Instr* safe = b.apply(Select, {traps, n(1), divisor});
  Instr* quotient = b.apply(Quotient, {a, safe});
  Instr* rest = b.apply(Sub, {a, b.apply(Mul, {quotient, safe})});
  Instr* overshot = b.apply(Lt, {rest, n(0)});
  if (known <= 0)
    overshot = b.apply(Select, {b.apply(Lt, {safe, n(0)}), b.apply(Gt, {rest, n(0)}), overshot});
  if (op == Mod) return b.apply(Select, {overshot, b.apply(Add, {rest, safe}), rest});
  return b.apply(Select, {traps, b.apply(Sub, {n(0), a}),
                          b.apply(Select, {overshot, b.apply(Sub, {quotient, n(1)}), quotient})});
}

}  // namespace xir
