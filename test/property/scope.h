// One program or body under generation. A recipe draws operands from the scope's pool, or makes them, and
// gives a new value; scope.cpp holds the means, recipes.cpp the operations, idioms.cpp what real programs
// make of them, and regions.cpp the regions.
#pragma once

#include <functional>
#include <optional>

#include "builder.h"
#include "generator.h"
#include "random.h"

namespace xir::property {

/// What all the scopes of one case share.
struct Context {
  Random random;
  GeneratorOptions options;
  bool mayFail = false;
  bool idiomatic = false;  ///< The program is mostly idioms, which reach the rarer kinds of kernel.
  bool specials = false;   ///< Any float input may hold NaNs and infinities.
  int bodies = 0;
  std::vector<Array> inputs;
};

class Scope : public Builder {
 public:
  /// No value may have many more than `budget` items.
  Scope(Context& context, Scope* outer, int64_t budget);

  /// Runs that many recipes, and gives the last one's value.
  ValueId grow(int64_t steps);
  /// Makes outputs of the values that nothing uses, and of a few that something does.
  void chooseOutputs();

 private:
  using Filter = std::function<bool(const Type&)>;

  // scope.cpp
  int64_t length(int64_t room);
  Shape shape(int64_t rank, int64_t room);
  Scalar numberScalar();
  Scalar floatScalar() { return random_.among({Scalar::F32, Scalar::F32, Scalar::F64}); }
  int axisOf(ValueId id);
  int lastAxisOf(ValueId id) const { return static_cast<int>(typeOf(id).shape.size()) - 1; }
  bool riskFailure() { return context_.mayFail && random_.percent(40); }
  Array roughFloats(const Type& type, double bound);
  Array randomItems(const Type& type, double bound);
  void addSpecials(const Array& items);
  ValueId supply(const Array& items, double bound);
  ValueId capture(ValueId outerId);
  ValueId source(const Type& type);
  ValueId pick(const Filter& filter);
  ValueId pickAny();
  ValueId pickArray();
  ValueId pickNumbers();
  ValueId pickFloats();
  ValueId operand(const Type& type);
  ValueId operandOrSingle(const Type& type);
  ValueId convert(ValueId id, Scalar scalar);
  ValueId adapt(ValueId id, const Type& type);
  ValueId condition();
  ValueId remember(ValueId id);

  // recipes.cpp
  ValueId applyRecipe();
  ValueId positive(ValueId id);
  ValueId combine(Op op, ValueId a, ValueId b, std::optional<Fn> given = {});
  ValueId positions(const Shape& shape, int64_t length);
  ValueId unaryMap();
  ValueId binaryMap();
  ValueId division();
  ValueId selection();
  ValueId conversion();
  ValueId reduction();
  ValueId product();
  ValueId slice();
  ValueId reshaping();
  ValueId pairing();
  ValueId transposition();
  ValueId rotation();
  ValueId gather();
  ValueId concatenation();
  ValueId topItems();
  ValueId guard();

  // idioms.cpp
  int64_t side(int64_t least);
  int64_t height(int64_t least);
  ValueId matrix(Scalar scalar, int64_t rows, int64_t columns);
  ValueId batchedProduct(ValueId a, ValueId b);
  ValueId longSum();
  ValueId softmax();
  ValueId softmaxOf(ValueId a);
  ValueId argmax();
  ValueId argmaxOf(ValueId a);
  ValueId windows();
  ValueId finiteTest();
  ValueId specialFloats();
  ValueId layers();
  ValueId pairwise();
  ValueId attention();
  ValueId convolution();
  ValueId normalization();
  ValueId forces();
  ValueId indexArithmetic();

  // regions.cpp
  ValueId region(RegionMode mode, Scope& body, ValueId result, std::vector<int64_t> numbers = {});
  ValueId loop(ValueId initial, const std::function<ValueId(Scope& body, ValueId state)>& step,
               int64_t trips = 0);
  ValueId advance(ValueId state);
  ValueId once();
  ValueId each();
  ValueId repeat();
  ValueId shifted(ValueId state, int axis, int64_t distance);
  ValueId stencil();
  ValueId packedLoop();
  ValueId search();

  Context& context_;
  Random& random_;
  Scope* outer_;
  int depth_;
  int64_t budget_;
  std::vector<ValueId> pool_;
  std::vector<ValueId> arguments_;  ///< In the outer scope, one for each input.
};

}  // namespace xir::property
