// Hindley-Milner inference. Types describe items, not shapes, and a Bool is an Int that holds 0 or 1. Besides
// finding faults, inference decides which integer literals are Floats; no value could say so in
// `{ x -> x < 0.0 ? 0; x }`.
#pragma once

#include <span>

#include "syntax.h"

namespace xir::xetal {

struct Term {
  enum class Kind : uint8_t { Variable, Int, Float, Char, Unit, Tuple, Function };

  /// The level of a variable that each use of a function chooses afresh.
  static constexpr int kGeneric = INT32_MAX;

  Kind kind = Kind::Variable;
  std::vector<Term*> parts;  ///< Of a function: its parameter and its result.
  /// Of a variable: what it has turned out to be, and the depth of the definition that may generalise it.
  Term* link = nullptr;
  int level = 0;
  bool isNumeric = false;
};

/// The end of the links from `term`.
Term* settled(Term* term);

/// Types the statements, which have been resolved, and gives the terms that the tree now points at. A binding
/// that no statement defines, such as a parameter of the program, must have its type already.
std::deque<Term> infer(std::span<const Statement* const> statements);

}  // namespace xir::xetal
