// How a kernel's shared memories are declared and reached in WGSL, which cannot view one array under two
// types, and has no bytes.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "xir/kernel/kernel.h"

namespace xir::wgsl {

/// One array: a binding, or a memory of the work-group.
class Storage {
 public:
  /// Spells the index of an access's first item, divided by a number that divides it.
  using Start = std::function<std::string(int divisor)>;

  /// `accesses` are all the loads and stores of it, of which there is at least one.
  Storage(std::string name, std::span<const Instr* const> accesses);

  const std::string& name() const { return name_; }
  /// The type of an array of that many items, or with 0, of as many as its buffer holds.
  std::string arrayType(int64_t items = 0) const;

  std::string load(const Instr& access, const Start& start) const;
  /// Statements, on one line.
  std::string store(const Instr& access, const Start& start, std::span<const std::string> items) const;

 private:
  std::string elementAt(const Start& start, int divisor, int offset) const;
  std::string readWord(const std::string& index) const;
  std::string writeWord(const std::string& index, const std::string& word) const;
  std::string readItem(Scalar type, const std::string& index) const;
  std::string writeItem(Scalar type, const std::string& index, const std::string& item) const;

  std::string name_;
  Scalar type_;
  /// Its elements are plain words, since its items are bytes, pairs of words, or of several types.
  bool words_ = false;
  /// Lanes write single bytes of it, and so share words.
  bool atomic_ = false;
  int width_ = 4;  ///< Items in each element: those of its narrowest access.
};

}  // namespace xir::wgsl
