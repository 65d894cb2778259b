#pragma once

// Elimination divides one row by another, which overflows or underflows if their sizes are far
// enough apart. Equilibrating brings the largest element of every row and column near 1. It is done
// in float64 and by powers of two, so it rounds nothing.

#include "engine/ops/composer.h"

namespace tensoryard {

// For a matrix whose largest element has this size.
inline bool NeedsEquilibrating(DType dtype, double largest) {
  const double limit = ComponentType(dtype) == DType::kFloat32 ? 0x1p40 : 0x1p400;
  return largest > limit || (largest > 0 && largest < 1 / limit);
}

// Three factors that make up 2 to the power of each whole number, none of which leaves the range.
inline Terms FactorsOfPowerOfTwo(Composer& c, const Term& exponents) {
  const auto number = [&](double value) { return c.Scalar(value, DType::kFloat64); };
  const Term third =
      c("clip", {c("round", {c("divide", {exponents, number(3)})}), number(-1000), number(1000)});
  const Term rest = c(
      "clip", {c("subtract", {exponents, c("add", {third, third})}), number(-1000), number(1000)});
  return {c("pow", {number(2), third}), c("pow", {number(2), third}), c("pow", {number(2), rest})};
}

inline Term ScaledByPowersOfTwo(Composer& c, Term x, const Term& exponents) {
  for (const Term& factor : FactorsOfPowerOfTwo(c, exponents)) x = c("multiply", {x, factor});
  return x;
}

// The exponents that bring each line along an axis near 1, once x has been scaled by `first`.
inline Term BalancingExponents(Composer& c, const Term& x, const Term& first, int axis) {
  const Term sizes = IsComplex(x.dtype())
                         ? c("maximum", {c("abs", {c("real", {x})}), c("abs", {c("imag", {x})})})
                         : c("abs", {x});
  const Term exponents =
      c("add", {c("floor", {c("log2", {c.Convert(sizes, DType::kFloat64)})}), first});
  const Term largest = c.Reduce("max", exponents, {axis}, /*keepdims=*/true);
  return c("where",
           {c("isfinite", {largest}), c("negative", {largest}), c.Scalar(0, DType::kFloat64)});
}

// Of a stack of matrices that are not empty. `rows` and `columns` are the exponents that were
// applied.
struct Equilibrated {
  Equilibrated(Composer& c, const Term& a)
      : rows(BalancingExponents(c, a, c.Scalar(0, DType::kFloat64), -1)),
        columns(BalancingExponents(c, a, rows, -2)),
        matrix(ScaledByPowersOfTwo(c, a, c("add", {rows, columns}))) {}

  Term rows;
  Term columns;
  Term matrix;
};

}  // namespace tensoryard
