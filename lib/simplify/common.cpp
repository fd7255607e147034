// A repeated check can fail only if its first copy has already ended the run, so merging keeps the first
// failure.
#include <array>
#include <string>
#include <unordered_map>

#include "rewrite.h"
#include "xir/simplify/simplify.h"

namespace xir {
namespace {

/// Bytes that are equal exactly when two values are computed in the same way, whatever their names and
/// messages.
class Signature {
 public:
  explicit Signature(const Value& value) { add(value); }
  std::string take() && { return std::move(bytes_); }

 private:
  template <class Range>
  void addList(const Range& list) {
    addBytes(std::array{list.size()});
    addBytes(list);
  }

  template <class Range>
  void addBytes(const Range& list) {
    bytes_.append(reinterpret_cast<const char*>(list.data()), std::span(list).size_bytes());
  }

  void add(const Value& value) {
    addBytes(std::array{static_cast<int>(value.op), static_cast<int>(value.fn), static_cast<int>(value.mode),
                        static_cast<int>(value.type.scalar), value.axis});
    addList(value.type.shape);
    addList(value.operands);
    addList(value.predicates);
    addList(value.numbers);
    addList(value.items.bytes());
    addBytes(std::array{value.kernel.get()});
    if (!value.body) return;
    addList(value.body->outputs);
    addBytes(std::array{value.body->values.size()});
    for (const Value& inner : value.body->values) add(inner);
  }

  std::string bytes_;
};

}  // namespace

Program eliminateCommon(Program program) {
  simplify::rewriteBodies(program, eliminateCommon);
  std::unordered_map<std::string, ValueId> seen(program.values.size());
  std::vector<Value> kept;
  std::vector<ValueId> newIds;
  kept.reserve(program.values.size());
  newIds.reserve(program.values.size());
  for (Value& value : program.values) {
    simplify::renumberUses(value, newIds);
    const auto next = static_cast<ValueId>(kept.size());
    newIds.push_back(value.op == Op::Input ? next
                                           : seen.try_emplace(Signature(value).take(), next).first->second);
    if (newIds.back() == next) kept.push_back(std::move(value));
  }
  simplify::replaceValues(program, std::move(kept), newIds);
  return program;
}

}  // namespace xir
