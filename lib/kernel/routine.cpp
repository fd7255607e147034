#include "xir/kernel/routine.h"

#include <optional>

#include "xir/kernel/builder.h"
#include "xir/math/elementary.h"

namespace xir {
namespace {

using enum Operator;

template <class T>
constexpr Scalar kScalarOf = std::is_same_v<T, bool>       ? Scalar::Bool
                             : std::is_floating_point_v<T> ? (sizeof(T) == 4 ? Scalar::F32 : Scalar::F64)
                                                           : (sizeof(T) == 4 ? Scalar::I32 : Scalar::I64);

/// A `T` whose operators build instructions. A constant has no builder, and becomes a literal where it is
/// used.
template <class T>
struct Traced {
  Traced(T value) : constant(value) {}
  Traced(KernelBuilder* in, Instr* value) : builder(in), instr(value) {}

  Instr* in(KernelBuilder& user) const {
    if (instr) return instr;
    if constexpr (std::is_unsigned_v<T> && sizeof(T) > 1)
      return user.literal(Number::of(kScalarOf<T>, std::make_signed_t<T>(constant)));
    else
      return user.literal(Number::ofReal(kScalarOf<T>, constant));
  }

  /// Some operand must be no constant.
  template <class... Operands>
  static Traced of(Operator op, Traced<Operands>... operands) {
    KernelBuilder* builder = nullptr;
    ((builder = builder ? builder : operands.builder), ...);
    return {builder, builder->apply(op, kScalarOf<T>, {operands.in(*builder)...})};
  }

  using Truth = Traced<bool>;
  friend Traced operator-(Traced a) { return of(Neg, a); }
  friend Traced operator+(Traced a, Traced b) { return of(Add, a, b); }
  friend Traced operator-(Traced a, Traced b) { return of(Sub, a, b); }
  friend Traced operator*(Traced a, Traced b) { return of(Mul, a, b); }
  friend Traced operator/(Traced a, Traced b) { return of(Div, a, b); }
  friend Traced operator&(Traced a, Traced b) { return of(BitAnd, a, b); }
  friend Traced operator^(Traced a, Traced b) { return of(BitXor, a, b); }
  friend Traced operator<<(Traced a, Traced b) { return of(ShiftLeft, a, b); }
  friend Traced operator>>(Traced a, Traced b) { return of(ShiftRight, a, b); }
  friend Traced operator!(Traced a) { return of(Not, a); }
  friend Traced operator&&(Traced a, Traced b) { return of(And, a, b); }
  friend Traced operator||(Traced a, Traced b) { return of(Or, a, b); }
  friend Truth operator==(Traced a, Traced b) { return Truth::of(Eq, a, b); }
  friend Truth operator!=(Traced a, Traced b) { return Truth::of(Ne, a, b); }
  friend Truth operator<(Traced a, Traced b) { return Truth::of(Lt, a, b); }
  friend Truth operator<=(Traced a, Traced b) { return Truth::of(Le, a, b); }
  friend Truth operator>(Traced a, Traced b) { return Truth::of(Gt, a, b); }
  friend Truth operator>=(Traced a, Traced b) { return Truth::of(Ge, a, b); }

  KernelBuilder* builder = nullptr;
  Instr* instr = nullptr;
  T constant{};
};

template <class T>
struct Tracing {
  using Item = T;
  using Real = Traced<T>;
  using Word = Traced<typename math::Constants<T>::Word>;
  using Truth = Traced<bool>;

  static Real fma(Real a, Real b, Real c) { return Real::of(Fma, a, b, c); }
  static Real abs(Real x) { return Real::of(Abs, x); }
  static Real floor(Real x) { return Real::of(Floor, x); }
  static Real select(Truth truth, Real a, Real b) { return Real::of(Select, truth, a, b); }
  static Word selectWord(Truth truth, Word a, Word b) { return Word::of(Select, truth, a, b); }
  static Word bitsOf(Real x) { return Word::of(Bits, x); }
  static Real fromBits(Word bits) { return Real::of(Bits, bits); }
  static Word mulHigh(Word a, Word b) { return Word::of(MulHigh, a, b); }

  Real rarely(Truth truth, auto compute, Real usual) const {
    if (part == RoutinePart::Rare) return compute();
    KernelBuilder& b = *truth.builder;
    Memory* merged = b.declareVariable("merged", usual.instr);
    b.when(b.any(truth.instr), [&] {
      b.store(merged, 0, select(truth, {&b, b.apply(op, operands)}, usual).instr);
    });
    return {&b, b.load(merged)};
  }

  Operator op;
  RoutinePart part;
  std::vector<Instr*> operands;
};

std::optional<math::Function> elementaryOf(Operator op) {
  switch (op) {
    case Exp: return math::Function::Exp;
    case Log: return math::Function::Log;
    case Sin: return math::Function::Sin;
    case Cos: return math::Function::Cos;
    case Pow: return math::Function::Pow;
    default: return std::nullopt;
  }
}

template <class T>
Instr* trace(KernelBuilder& b, Operator op, RoutinePart part, const std::vector<Instr*>& x) {
  return math::Elementary(Tracing<T>{op, part, x})(*elementaryOf(op), {&b, x.front()}, {&b, x.back()}).instr;
}

}  // namespace

bool hasRoutine(Operator op) { return elementaryOf(op).has_value(); }

Routine buildRoutine(IndexPool& indices, Operator op, RoutinePart part, Scalar type, int lanes) {
  Routine routine{.code = {.lanes = lanes, .simd = lanes > 1}, .parameters = op == Pow ? 2U : 1U};
  KernelBuilder b(routine.code, indices);
  std::vector<Instr*> operands;
  for (size_t i = 0; i < routine.parameters; ++i)
    operands.push_back(
        b.load(b.declare({.space = Memory::Space::Private, .type = type, .name = i == 0 ? "x" : "y"})));
  b.declareVariable("result", (type == Scalar::F32 ? trace<float> : trace<double>)(b, op, part, operands));
  removeUnused(routine.code);
  verify(routine.code);
  return routine;
}

}  // namespace xir
