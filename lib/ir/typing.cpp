#include "xir/ir/typing.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "xir/ir/handwritten.h"
#include "xir/ir/ops.h"

namespace xir {
namespace {

std::string_view describe(Domain domain) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"anything", "numbers", "floats", "integers", "bools"});
  return kNames[static_cast<size_t>(domain)];
}

int rankOf(const Type& type) { return static_cast<int>(type.shape.size()); }
bool isSingleBool(const Type& type) { return type.scalar == Scalar::Bool && type.shape.empty(); }

Shape joined(std::span<const int64_t> a, std::span<const int64_t> b) {
  Shape shape(a.begin(), a.end());
  shape.insert(shape.end(), b.begin(), b.end());
  return shape;
}

class Checker {
 public:
  Checker(const Program& program, const Value& value) : program_(program), value_(value) {}

  Type check() const {
    checkPredicates();
    checkOperandCount();
    Type type = infer();
    checkLimits(type.shape);
    return type;
  }

 private:
  const Type& operand(size_t i) const { return program_.values[value_.operands[i]].type; }

  std::string typed(ValueId id) const {
    return fmt::format("%{} is {}", program_.values[id].name, program_.values[id].type.str());
  }

  [[noreturn]] void fail(std::string_view rule) const {
    std::string text = fmt::format("{}: {}", titleOf(value_), rule);
    // A region may have hundreds of arguments; its rules name the one at fault.
    const size_t shown = value_.op >= Op::Region ? 0 : std::min<size_t>(value_.operands.size(), 3);
    for (size_t i = 0; i < shown; ++i)
      if (i == 0 || value_.operands[i] != value_.operands[i - 1])
        text += (i ? ", " : "; ") + typed(value_.operands[i]);
    throw TypeError(text);
  }

  template <class... Args>
  void require(bool holds, fmt::format_string<const Args&...> rule, const Args&... args) const {
    if (!holds) fail(fmt::format(rule, args...));
  }

  void checkPredicates() const {
    require(value_.predicates.size() <= kMaxNesting, "predicates nest more than {} deep", kMaxNesting);
    for (ValueId id : value_.predicates)
      if (!isSingleBool(program_.values[id].type))
        throw TypeError("predicated: the condition must be a single bool; " + typed(id));
    require(value_.predicates.empty() || infoOf(value_.op).operands != 0, "cannot be predicated");
  }

  void checkOperandCount() const {
    const int wanted = value_.op == Op::Map ? infoOf(value_.fn).operands : infoOf(value_.op).operands;
    require(wanted == kVariadic || std::cmp_equal(wanted, value_.operands.size()),
            "takes {} operand{}, not {}", wanted, wanted == 1 ? "" : "s", value_.operands.size());
  }

  void checkLimits(const Shape& shape) const {
    require(shape.size() <= kMaxRank, "the rank is {}, and the limit is {}", shape.size(), kMaxRank);
    int64_t count = 1;
    for (int64_t length : shape) {
      require(length >= 0, "a length cannot be negative");
      const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(length, 1), &count);
      require(!overflows && count <= kMaxItems, "the shape is too large: the limit is 2^59 items");
    }
  }

  int64_t axisLength(const Type& type) const {
    require(!type.shape.empty(), "needs an array, not a single value");
    require(value_.axis >= 0 && value_.axis < rankOf(type), "axis {} is outside 1..{}", value_.axis + 1,
            rankOf(type));
    return type.shape[value_.axis];
  }

  Scalar commonScalar(Domain domain, size_t first = 0) const {
    const Scalar scalar = operand(first).scalar;
    for (size_t i = first + 1; i < value_.operands.size(); ++i)
      require(operand(i).scalar == scalar, "the types differ, and nothing converts without a cast");
    require(contains(domain, scalar), "needs {}", describe(domain));
    return scalar;
  }

  Shape commonShape() const {
    Shape shape;
    for (size_t i = 0; i < value_.operands.size(); ++i) {
      if (shape.empty()) shape = operand(i).shape;
      require(operand(i).shape.empty() || operand(i).shape == shape,
              "the shapes differ, and only a single value extends");
    }
    return shape;
  }

  Scalar functionScalar() const {
    const Scalar scalar = commonScalar(infoOf(value_.fn).domain);
    return infoOf(value_.fn).givesBool ? Scalar::Bool : scalar;
  }

  Type infer() const {
    switch (value_.op) {
      case Op::Input:
      case Op::Const: return value_.type;
      case Op::Iota: return iota();
      case Op::Map: return map();
      case Op::Select: return select();
      case Op::Cast: return {value_.type.scalar, operand(0).shape};
      case Op::Reduce: return reduce();
      case Op::Matmul: return matmul();
      case Op::Take:
      case Op::Drop: return slice();
      case Op::Ravel: return {operand(0).scalar, {operand(0).count()}};
      case Op::Reshape: return reshape();
      case Op::Table: return table();
      case Op::Transpose: return transpose();
      case Op::Rotate: return rotate();
      case Op::Lookup: return lookup();
      case Op::Concat: return concat();
      case Op::Topk: return topk();
      case Op::Guard: return guard();
      case Op::Kernel: return kernel();
      case Op::Result: return program_.values[value_.operands[0]].kernel->results()[value_.numbers[0]].type;
      case Op::Region: break;
    }
    return region();
  }

  Type iota() const {
    const Type& type = value_.type;
    checkLimits(type.shape);
    require(type.scalar != Scalar::Bool, "needs a numeric type");
    if (type.count() == 0) return type;
    const std::optional<int64_t> last = iotaItem(value_.numbers[0], value_.numbers[1], type.count() - 1);
    require(last.has_value(), "the last item does not fit i64");
    for (int64_t end : {value_.numbers[0], last.value_or(0)})
      require(type.scalar != Scalar::I32 || std::in_range<int32_t>(end), "the item {} does not fit i32", end);
    return type;
  }

  Type map() const {
    require(value_.fn != Fn::Left && value_.fn != Fn::Right, "only a table takes left or right");
    return {functionScalar(), commonShape()};
  }

  Type select() const {
    require(operand(0).scalar == Scalar::Bool, "the condition must be bool");
    return {commonScalar(Domain::Any, 1), commonShape()};
  }

  Type reduce() const {
    require(infoOf(value_.fn).reduces, "only add, mul, min and max reduce");
    Type type{commonScalar(Domain::Numbers), operand(0).shape};
    require(!type.shape.empty(), "needs an array, not a single value");
    const bool whole = value_.axis == kAllAxes;
    require((whole ? type.count() : axisLength(type)) > 0, "there are no items to reduce");
    if (whole) return {type.scalar, {}};
    type.shape.erase(type.shape.begin() + value_.axis);
    return type;
  }

  Type matmul() const {
    const Scalar scalar = commonScalar(Domain::Numbers);
    const std::span<const int64_t> a = operand(0).shape, b = operand(1).shape;
    require(!a.empty() && !b.empty(), "needs arrays, not single values");
    require(a.back() == b.front(), "the contracted lengths differ, {} and {}", a.back(), b.front());
    require(a.back() > 0, "the contracted axis is empty");
    return {scalar, joined(a.first(a.size() - 1), b.subspan(1))};
  }

  Type slice() const {
    Type type = operand(0);
    const int64_t length = axisLength(type), n = value_.numbers[0];
    require(n >= -length && n <= length, "the count is {}, but axis {} has length {}", n, value_.axis + 1,
            length);
    type.shape[value_.axis] = value_.op == Op::Take ? std::abs(n) : length - std::abs(n);
    return type;
  }

  Type reshape() const {
    const Shape& shape = value_.type.shape;
    require(operand(0).count() > 0 || std::ranges::count(shape, 0) > 0, "an empty array cannot fill a shape");
    return {operand(0).scalar, shape};
  }

  Type table() const {
    require(infoOf(value_.fn).operands == 2, "needs a function of two arguments");
    const int unread = shapeOnlyOperand(value_);
    return {unread < 0 ? functionScalar() : operand(1 - unread).scalar,
            joined(operand(0).shape, operand(1).shape)};
  }

  Type transpose() const {
    const Type& source = operand(0);
    const int rank = rankOf(source);
    require(std::cmp_equal(value_.numbers.size(), rank), "the list's length is {}, but the rank is {}",
            value_.numbers.size(), rank);
    Type type{source.scalar, Shape(rank, -1)};
    for (int from = 0; from < rank; ++from) {
      const int64_t to = value_.numbers[from];
      require(to >= 0 && to < rank && type.shape[to] < 0, "the list must hold each of 1..{} once", rank);
      type.shape[to] = source.shape[from];
    }
    return type;
  }

  Type rotate() const {
    Type type = operand(0);
    axisLength(type);
    if (value_.numbers.size() > 1) type.shape.insert(type.shape.begin(), std::ssize(value_.numbers));
    return type;
  }

  Type lookup() const {
    const Type& positions = operand(0);
    Type type = operand(1);
    require(isInteger(positions.scalar), "the positions must be integers");
    axisLength(type);
    require(value_.axis == 0 || rankOf(positions) <= 1, "beyond axis 1, the positions have rank 0 or 1");
    const auto place = type.shape.erase(type.shape.begin() + value_.axis);
    type.shape.insert(place, positions.shape.begin(), positions.shape.end());
    return type;
  }

  Type concat() const {
    commonScalar(Domain::Any);
    Type a = operand(0), b = operand(1);
    for (Type* type : {&a, &b})
      if (type->shape.empty()) type->shape = {1};
    require(rankOf(a) == rankOf(b), "the ranks differ");
    const int64_t length = axisLength(a) + axisLength(b);
    a.shape[value_.axis] = b.shape[value_.axis] = length;
    require(a == b, "the shapes may differ only along axis {}", value_.axis + 1);
    return a;
  }

  Type topk() const {
    commonScalar(Domain::Numbers);
    axisLength(operand(0));
    require(value_.numbers[0] >= 1, "the count must be at least 1");
    return {Scalar::Bool, operand(0).shape};
  }

  Type guard() const {
    require(isSingleBool(operand(0)), "the condition must be a single bool");
    return operand(0);
  }

  void checkArguments(const Program& body) const {
    require(body.inputs.size() == value_.operands.size(), "the body has {} input{}, but is given {}",
            body.inputs.size(), body.inputs.size() == 1 ? "" : "s", value_.operands.size());
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      Type wanted = operand(i);
      if (i == 0 && value_.mode == RegionMode::Each) {
        if (rankOf(wanted) != 1) fail("the first argument must be a vector; " + typed(value_.operands[0]));
        wanted.shape.clear();
      }
      const Value& input = body.values[body.inputs[i]];
      if (input.type != wanted)
        fail(fmt::format("the body's input %{} must be {}, not {}; {}", input.name, wanted.str(),
                         input.type.str(), typed(value_.operands[i])));
    }
  }

  Type region() const {
    const Program& body = *value_.body;
    require(body.outputs.size() == 1, "the body must have one output, not {}", body.outputs.size());
    checkArguments(body);
    const Type& result = body.values[body.outputs[0]].type;
    if (value_.mode == RegionMode::Once) return result;
    require(!value_.operands.empty(), "needs at least one argument");
    if (value_.mode == RegionMode::Each) {
      require(result.shape.empty(), "the body must give a single value, not {}", result.str());
      return {result.scalar, operand(0).shape};
    }
    if (result != operand(0))
      fail(fmt::format("the body must give the state's type, not {}; {}", result.str(),
                       typed(value_.operands[0])));
    const Type& last = operand(value_.operands.size() - 1);
    if (value_.mode == RegionMode::Repeat)
      require(value_.numbers[0] >= 0, "the count cannot be negative");
    else if (!isInteger(last.scalar) || !last.shape.empty())
      fail("the last argument is the count, a single integer; " + typed(value_.operands.back()));
    return result;
  }

  void checkLaunch(const Handwritten& kernel) const {
    constexpr int64_t kMostLanes = 1024;
    require(!kernel.grid.empty() && kernel.grid.size() <= 3, "a grid has one, two or three lengths");
    require(kernel.group.empty() || kernel.group.size() == kernel.grid.size() ||
                kernel.language == Language::Triton,
            "the group needs as many lengths as the grid");
    for (const Shape* shape : {&kernel.grid, &kernel.group}) {
      require(std::ranges::all_of(*shape, [](int64_t length) { return length >= 1 && length <= INT32_MAX; }),
              "the lengths of a grid and of a group are from 1 to {}", INT32_MAX);
      checkLimits(*shape);
    }
    require(xirrt::countOf(kernel.group) <= kMostLanes, "a group has at most {} work-items", kMostLanes);
  }

  Type kernel() const {
    const Handwritten& kernel = *value_.kernel;
    require(kernel.parameters.size() <= kMaxParameters, "has more than {} parameters", kMaxParameters);
    for (const Handwritten::Parameter& parameter : kernel.parameters) {
      checkLimits(parameter.type.shape);
      require(parameter.type.count() > 0, "%{} is {}, which has no items", parameter.name,
              parameter.type.str());
    }
    checkLaunch(kernel);
    const std::span<const Handwritten::Parameter> results = kernel.results();
    if (const Program* body = value_.body.get()) {
      checkArguments(*body);
      require(body->outputs.size() == results.size(), "the reference must have {} output{}, not {}",
              results.size(), results.size() == 1 ? "" : "s", body->outputs.size());
      for (size_t i = 0; i < results.size(); ++i) {
        const Value& output = body->values[body->outputs[i]];
        require(output.type == results[i].type, "the reference's output %{} is {}, but %{} is {}",
                output.name, output.type.str(), results[i].name, results[i].type.str());
      }
    }
    return results[0].type;
  }

  const Program& program_;
  const Value& value_;
};

}  // namespace

Type inferType(const Program& program, const Value& value) { return Checker(program, value).check(); }

std::optional<int64_t> iotaItem(int64_t first, int64_t step, int64_t index) {
  int64_t item = 0;
  if (__builtin_mul_overflow(index, step, &item) || __builtin_add_overflow(item, first, &item))
    return std::nullopt;
  return item;
}

std::pair<int64_t, int64_t> integerBounds(const Array& items) {
  const auto boundsOf = [](auto integers) {
    const auto [least, greatest] = std::ranges::minmax(integers);
    return std::pair<int64_t, int64_t>(least, greatest);
  };
  return items.type().scalar == Scalar::I32 ? boundsOf(items.items<int32_t>())
                                            : boundsOf(items.items<int64_t>());
}

}  // namespace xir
