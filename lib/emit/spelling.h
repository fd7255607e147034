// How OpenCL C spells types, numbers and operators, and the helper functions that kernels call.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "xir/kernel/routine.h"
#include "xir/schedule/schedule.h"

namespace xir {

/// A type of `width` items. A vector of bools is one of ints that are 0 or -1.
std::string typeName(Scalar type, int width = 1);
/// The type of items in memory, where a bool is a byte.
std::string storedTypeName(Scalar type, int width = 1);
std::string spell(const Number& number);
std::string_view spaceName(Memory::Space space);

/// `x` as another type, both of `width` items. Neither is bool.
std::string converted(const std::string& x, Scalar type, int width);
std::string unsignedMinimum(const std::string& x, const std::string& bound, Scalar type, int width);

/// Each function defines a helper, once, and gives its name.
class Helpers {
 public:
  Helpers(const Device& device, xirrt::Order order, std::map<std::string, std::string>& definitions)
      : device_(device), order_(order), definitions_(definitions) {}

  /// For the code of a Routine, whose own calls go to its rare part.
  Helpers insideRoutine() const {
    Helpers inside = *this;
    inside.callee_ = RoutinePart::Rare;
    return inside;
  }
  RoutinePart callee() const { return callee_; }
  const Device& device() const { return device_; }
  /// The name of the Routine that `instr` calls on `width` items, if it does not use the driver's function.
  std::optional<std::string> routineOf(const Instr& instr, int width) const;
  /// `instr` is an `Apply`, and `x` its operands, each of `width` items.
  std::string apply(const Instr& instr, std::span<const std::string> x, int width);

  /// (status, key...), or with `lanes` above 1, (status, mask, vectors of keys...).
  std::string report(size_t numbers, int lanes);
  /// Whether any of the `width` items of a mask holds.
  std::string any(const std::string& mask, int width);
  /// (claims, work-groups) gives a work-group's number; see `Kernel::claims`.
  std::string claim();
  /// (array, offset in bytes).
  std::string prefetch();
  /// Of a number above zero: a truth that NVIDIA's compiler does not know.
  std::string always();
  std::string settled(size_t numbers);
  /// The `width` items at `address`, as an lvalue.
  std::string unaligned(Memory::Space space, const std::string& item, int width, const std::string& address);
  /// (base, offsets) and (base, offsets, values, mask), where `item` names the type in memory.
  std::string gather(Memory::Space space, const std::string& item, Scalar offset, int lanes, bool contiguous,
                     bool repeats);
  std::string scatter(Memory::Space space, const std::string& item, Scalar offset, int lanes);
  /// (base, offsets, vectors) loads 16 bytes for each lane, and (base, offsets, vectors, mask) stores them.
  std::string turn(bool loads, Scalar type, Scalar offset, int lanes);
  /// (value, bits in which the lanes differ), (value, lane of the warp) or (value, lane of the quad).
  enum class Exchange : uint8_t { Butterfly, Warp, Quad };
  std::string shuffle(Scalar type, Exchange exchange);
  /// (to local, from global, whether), which is asynchronous if the device can make it so.
  std::string copy(Scalar type, int width);
  /// (signal), (to local, from global, items, signal) and (signal, parity). Only one lane's call does
  /// anything in the first two.
  std::string signal();
  std::string fetch(Scalar type);
  std::string receive();
  /// (sums, four left items for each term, two right items for each): sixteen rows by eight columns.
  std::string mma(Scalar type, size_t terms);
  /// (word, which): undoes `Operator::PackHalves`.
  std::string halfOf();

 private:
  std::string define(std::string name, std::string_view definition);
  /// One of PTX's own instructions for `instr`, if it has one that is quicker.
  std::optional<std::string> applyByPtx(const Instr& instr, std::span<const std::string> x);
  /// Whether the offsets `at` rise by `step` from each lane to the next.
  std::string isRun(Scalar offset, int lanes, int step);
  std::string wholeSelect();
  std::string packHalves();
  std::string signedExtreme(Operator op, Scalar type, int width);
  std::string approximate(std::string_view name, std::string_view instruction, int operands);

  const Device& device_;
  xirrt::Order order_;
  RoutinePart callee_ = RoutinePart::Usual;
  std::map<std::string, std::string>& definitions_;
};

/// The names that the text of a product needs.
struct ProductText {
  std::vector<std::string> left;
  std::string right, offset, sums;
};

/// The lines that start a `Multiply`, and those of its `Await`.
std::string spellMultiply(Helpers& helpers, const TileProduct& product, const ProductText& text);
std::string spellAwait(const Device& device, const TileProduct& product, const std::string& sums);

/// The local array through which an emulated unit's lanes see each other's left items.
inline std::string exchangeName(Scalar type) { return "exchange_" + typeName(type); }

}  // namespace xir
