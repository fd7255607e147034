// Halves: an f32 as two f16 pieces, which the matrix unit multiplies twice as fast as tf32 ones.
//
// An f16 has little range, so each line of a factor, a row of the left or a column of the right, is scaled by
// a power of two that suits its peak, the greatest of its magnitudes. Items far below the peak lose bits.
// That is harmless while enough terms have two large operands, which holds if the gaps of the two lines are
// together no more than the terms. docs/numerics.md has the argument.
#pragma once

#include "xir/fuse/layout.h"

namespace xir {

/// What a product on halves reads in place of its factors.
struct Halves {
  struct Factor {
    const Stage* words =
        nullptr;  ///< The tiles. Of each four terms: two words of high pieces, then two of low.
    const Stage* unscales = nullptr;
    const Stage* gaps = nullptr;
  };
  /// A streamed product scales its left factor itself, and has one scale for each block of columns.
  Factor left, right;
};

/// The arithmetic of one product's lines.
class Halver {
 public:
  Halver(ExprPool& exprs, const MatrixProduct& product) : exprs_(exprs), streamed_(product.streamed) {}

  /// The power of two that undoes the scale of a line.
  Expr unscaleOf(Expr peak) const;
  /// What `item` adds to the gaps of its line.
  Expr gapOf(Expr item, Expr peak, Expr unscale) const;
  /// Word `which`, from 0 to 3, of the four terms that `item` gives by their numbers.
  Expr wordOf(Index which, Expr unscale, const std::function<Expr(Index)>& item) const;

 private:
  Expr real(double value) const { return exprs_.literal(Number::ofReal(Scalar::F32, value)); }
  Expr exponentBits(int64_t exponent) const { return exprs_.number(Scalar::I32, exponent << 23); }

  ExprPool& exprs_;
  bool streamed_;
};

/// Whether a product takes long enough to repay the launches that make its halves.
bool isWorthHalving(const Anatomy& anatomy, const Member& member, const Device& device);
/// The same tiles, laid out for operands that are unfit to be halves.
Layout withoutHalves(Layout layout, const Anatomy& anatomy, const Device& device);

}  // namespace xir
