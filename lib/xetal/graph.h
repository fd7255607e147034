// The XIR that evaluation leaves behind. Every array is a value here. One that depends on no input is static:
// its items are computed only if something asks for them, so a range stays a range.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>

#include "source.h"

namespace xir::xetal {

/// A fault that would go away if more were known at compile time, as it may be once a loop is written out.
class NotStatic : public Error {
 public:
  using Error::Error;
};

/// What is being evaluated.
struct Site {
  Place place;
  Place caller;  ///< The innermost call outside any library.
  Place root;    ///< The top-level statement.
  std::string_view primitive;
};

/// Who gave a value its name. The higher claim wins.
enum class Claim : uint8_t { None, Library, Local, Result, TopLevel, Input };

class Graph {
 public:
  /// The values of the program, or of one region's body, in order. Constants and ranges belong to none.
  struct Scope {
    std::vector<ValueId> values;
    ValueId output = -1;
  };

  /// While it lives, checks fire only where the conditions that it has assumed hold.
  class Branch {
   public:
    explicit Branch(Graph& graph)
        : graph_(graph), predicate_(graph.predicate_), contexts_(graph.contexts_.size()) {}
    Branch(const Branch&) = delete;
    ~Branch();

    void assume(ValueId condition);

   private:
    Graph& graph_;
    ValueId predicate_;
    size_t contexts_;
  };

  explicit Graph(Scalar floatType) : floatType(floatType) {}

  const Scalar floatType;
  Site site;

  [[noreturn]] void fail(std::string_view problem) const { throw Error(diagnostic(problem)); }
  [[noreturn]] void failNotStatic(std::string_view problem) const { throw NotStatic(diagnostic(problem)); }
  /// The words of a run-time failure here.
  std::string failure(std::string_view problem) const;

  /// The reference lasts until the next value is added.
  const Value& operator[](ValueId id) const { return all_.values[id]; }
  Shape shape(ValueId id) const { return all_.values[id].type.shape; }
  Scalar scalar(ValueId id) const { return all_.values[id].type.scalar; }
  int rank(ValueId id) const { return static_cast<int>(all_.values[id].type.shape.size()); }
  int64_t count(ValueId id) const { return all_.values[id].type.count(); }
  bool mayBeNegative(ValueId id) const { return bounds_[id] < 0; }
  bool isPositive(ValueId id) const { return bounds_[id] > 0; }

  /// Infers the type. A small result of constants is a constant. A check that can fail must have a message.
  ValueId add(Value value);
  ValueId addUnfolded(Value value);
  ValueId constant(const Array& items);
  /// The value to use from now on: a constant that others share is copied first.
  ValueId named(ValueId id, std::string_view name, Claim claim);

  /// The items, or null if they depend on an input, cost too much, or fail a check.
  const Array* known(ValueId id);
  /// Fails, saying why `what` is not known.
  Array need(ValueId id, std::string_view what);

  /// Counts bytes that a step copies, and fails once there are too many. A few lines can repeat one very
  /// often.
  void spend(size_t bytes);

  /// The conjunction of the conditions assumed in this scope, or -1.
  ValueId predicate() const { return predicate_; }
  bool inRegion() const { return regions_ > 0; }
  /// A value can be used for as long as the context in which it was made is open.
  int context() const { return contexts_.back(); }
  bool isOpen(int context) const;

  /// Gathers a region's body, whose first value is its input. Nothing comes of it unless it goes to `region`.
  Scope trace(const Type& input, const std::function<ValueId(ValueId)>& body);
  /// Completes `region`, whose operands are its first argument and any count, with what the body uses.
  ValueId region(Value region, const Scope& body);

  Program finish(std::span<const ValueId> outputs) const;

 private:
  enum class Knowledge : uint8_t { Known, Pending, Costly, Failed, Dynamic };

  struct Node {
    Knowledge knowledge = Knowledge::Pending;
    Claim claim = Claim::None;
    bool checks = false;  ///< Whether it may fail, and so must stay though nothing uses it.
    Place place;
    const Array* items = nullptr;
    const std::string* failure = nullptr;
  };

  class Extraction;

  std::string diagnostic(std::string_view problem) const;
  void setType(Value& value) const;
  ValueId append(Value value);
  Array compute(const Value& value) const;
  void settle(ValueId id);

  Program all_;  ///< The values of every scope, dead ones too.
  std::vector<Node> nodes_;
  std::vector<double> bounds_;
  std::map<std::pair<Scalar, uint64_t>, ValueId> singles_;  ///< Constants of one item, by their bits.
  std::deque<Array> items_;
  std::deque<std::string> failures_;
  double work_ = 0;
  size_t spent_ = 0;
  int abandoned_ = 0;  ///< Bodies that were traced in vain.

  Scope scope_;
  int regions_ = 0;
  ValueId predicate_ = -1;
  std::vector<int> contexts_ = {0};
  int lastContext_ = 0;
};

/// A constant of no more items than this is folded, and copied into each body that uses it. It holds a shape.
inline constexpr int64_t kFewItems = kMaxRank;

}  // namespace xir::xetal
