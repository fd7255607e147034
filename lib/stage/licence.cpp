#include "licence.h"

#include "xir/ir/ops.h"

namespace xir {
namespace {

bool isSum(const Value& user) { return user.op == Op::Reduce && user.fn == Fn::Add; }

/// Whether `user` gives each item of `operand` exactly once.
bool rearranges(const Value& user, const Value& operand) {
  const bool view = user.op == Op::Ravel || user.op == Op::Reshape || user.op == Op::Transpose;
  return view && user.type.count() == operand.type.count();
}

bool keepsErrorsRelative(const Value& user) {
  switch (user.op) {
    case Op::Map:
    case Op::Table:
      return user.fn == Fn::Mul || user.fn == Fn::Div || user.fn == Fn::Neg || user.fn == Fn::Sqrt ||
             user.fn == Fn::Left || user.fn == Fn::Right;
    case Op::Take:
    case Op::Drop:
    case Op::Ravel:
    case Op::Reshape:
    case Op::Transpose:
    case Op::Rotate: return true;
    default: return false;
  }
}

}  // namespace

std::vector<Licence> licencesOf(const Program& program, Order order) {
  if (isFixed(order)) return std::vector<Licence>(program.values.size());
  std::vector<Licence> licences(program.values.size(), {true, true});
  std::vector<int> uses(program.values.size());
  for (const ValueId output : program.outputs) licences[output] = {};
  for (size_t id = program.values.size(); id-- > 0;) {
    const Value& user = program.values[id];
    Licence& own = licences[id];
    if (uses[id] != 1) own.contractible = false;
    if (!isFloat(user.type.scalar)) own = {};
    for (size_t i = 0; i < user.operands.size(); ++i) {
      if (int(i) == shapeOnlyOperand(user)) continue;
      const Value& operand = program.values[user.operands[i]];
      const bool adds =
          user.op == Op::Map && (user.fn == Fn::Add || user.fn == Fn::Sub) && user.type == operand.type;
      Licence& licence = licences[user.operands[i]];
      ++uses[user.operands[i]];
      licence.contractible &= adds || isSum(user) || (rearranges(user, operand) && own.contractible);
      licence.loose &= isSum(user) || user.op == Op::Matmul || (keepsErrorsRelative(user) && own.loose);
    }
  }
  return licences;
}

}  // namespace xir
