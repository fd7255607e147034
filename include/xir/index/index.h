// Index algebra: integer expressions that are affine in variables, floor-divisions and remainders.
//
// Every expression is kept in a normal form, is hash-consed, and carries its range, so `==` is cheap and
// finds most equal expressions. Ranges are what remove the modulus of a rotation, choose 32-bit arithmetic
// and discharge checks at compile time.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "xir/index/integers.h"

namespace xir {

/// What an expression depends on. Whoever makes a variable chooses its bits; the algebra only unites them.
using Uses = std::bitset<128>;

/// An unknown in 0 .. extent - 1.
struct Variable {
  enum class Kind : uint8_t {
    Axis,     ///< Of a stage.
    Counter,  ///< The trip of the enclosing loop at depth `id`.
    Data,     ///< The value of the scalar expression `id`.
    Kernel,   ///< The value of the kernel instruction `id`.
  };
  Kind kind = Kind::Axis;
  int id = 0;
  int64_t extent = 1;
  bool operator==(const Variable&) const = default;
};

struct Atom;
class IndexPool;

struct Term {
  const Atom* atom = nullptr;
  int64_t factor = 0;
  bool operator==(const Term&) const = default;
};

/// The terms of an index, in the order that their atoms were made.
struct Sum {
  std::vector<Term> terms;
  int64_t least = 0, greatest = 0;
  Uses uses;
  int weight = 0;
  int id = 0;
};

class Index {
 public:
  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  Index(const Sum* sum, int64_t constant) : sum_(sum), constant_(constant) {}

  bool isConstant() const { return sum_ == nullptr; }
  int64_t constant() const { return constant_; }
  /// This index less its constant.
  Index varyingPart() const { return {sum_, 0}; }
  Index shifted(int64_t by) const { return {sum_, constant_ + by}; }
  std::span<const Term> terms() const { return sum_ ? std::span(sum_->terms) : std::span<const Term>(); }
  int64_t least() const { return saturatingAdd(sum_ ? sum_->least : 0, constant_); }
  int64_t greatest() const { return saturatingAdd(sum_ ? sum_->greatest : 0, constant_); }
  Uses uses() const { return sum_ ? sum_->uses : Uses(); }
  /// The atoms in it, written out as a tree. Passes stop composing indices before this grows large.
  int weight() const { return sum_ ? sum_->weight : 0; }
  /// The variable that this index is, or null if it is anything more.
  const Variable* asVariable() const;
  /// The greatest number that divides every factor; 0 for a constant.
  int64_t commonFactor() const;

  size_t hash() const { return mixHash(sum_ ? sum_->id + 1 : 0, constant_); }
  bool operator==(const Index&) const = default;

 private:
  const Sum* sum_ = nullptr;
  int64_t constant_ = 0;
};

struct Atom {
  enum class Kind : uint8_t { Variable, Quotient, Remainder, Within };
  Kind kind = Kind::Variable;
  Variable variable;
  Index operand;
  int64_t bound = 0;  ///< The divisor, or the length that `Within` keeps to.
  int64_t least = 0, greatest = 0;
  Uses uses;
  int id = 0;
  IndexPool* pool = nullptr;
};

/// Owns expressions. Those of different pools never meet.
class IndexPool {
 public:
  IndexPool();
  IndexPool(const IndexPool&) = delete;
  IndexPool& operator=(const IndexPool&) = delete;
  ~IndexPool();

  /// A variable of extent 1 is the constant 0.
  Index variable(Variable variable, Uses uses = {});
  /// These two intern their arguments as they stand; the operators below are what simplifies.
  Index intern(const Atom& atom);
  Index intern(std::vector<Term> terms, int64_t constant);

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

Index operator+(Index a, Index b);
Index operator*(Index a, int64_t factor);
inline Index operator-(Index a, Index b) { return a + b * -1; }
/// Both round down, and take a positive divisor.
Index operator/(Index a, int64_t divisor);
Index operator%(Index a, int64_t divisor);

/// `a` where that is in 0 .. length - 1, and some other number in that range elsewhere. This makes an access
/// safe where its result is not wanted, and leaves the algebra free to keep neighbours contiguous.
Index within(Index a, int64_t length);

/// The simplest index that is negative exactly where `a` is.
Index signOf(Index a);

/// Row-major conversions between coordinates and offsets.
Index flatten(std::span<const Index> coordinates, std::span<const int64_t> shape);
std::vector<Index> unflatten(Index offset, std::span<const int64_t> shape);

/// Replaces each variable, given as its atom, and simplifies.
Index substitute(Index a, const std::function<Index(const Atom&)>& replace);
void forEachVariable(Index a, const std::function<void(const Variable&)>& visit);
/// Whether it depends on items of an array, as that of a lookup does.
bool isIndirect(Index a);

/// How far `a` moves when `variable` steps by one, away from the edges of remainders and bounds.
/// A variable under a quotient moves it by 0.
int64_t strideOf(Index a, const Variable& variable);

/// The sum of the terms of `a` that `wanted` picks, without its constant.
Index termsWhere(Index a, const std::function<bool(const Atom&)>& wanted);

std::string toString(Index a, const std::function<std::string(const Variable&)>& name);

}  // namespace xir

template <>
struct std::hash<xir::Index> {
  size_t operator()(const xir::Index& index) const { return index.hash(); }
};
