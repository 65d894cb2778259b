#pragma once

// Elimination divides one row by another, which overflows or underflows if their sizes are far
// enough apart. Equilibrating brings the largest element of every row and column near 1. It is done
// in float64 and by powers of two, so it rounds nothing.

#include "engine/ops/composer.h"

namespace tensoryard {

// Whether a matrix whose largest element has this magnitude must be equilibrated.
inline bool NeedsEquilibrating(DType dtype, double largest) {
  const double limit = ComponentType(dtype) == DType::kFloat32 ? 0x1p40 : 0x1p400;
  return largest > limit || (largest > 0 && largest < 1 / limit);
}

// Splits each 2^exponent into three factors, each of which is within the range of float64.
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

// Returns the powers of two, as exponents, that bring the largest element of each line along `axis`
// near 1, after x has been scaled by 2^first.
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

// Equilibrates a stack of non-empty matrices. `rows` and `columns` are the exponents of the powers
// of two by which the rows and the columns were scaled.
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
