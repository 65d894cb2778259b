#pragma once

// QR and the pseudo-inverse can overflow or underflow where their results would not. Matrices near
// the ends of their dtype's range are therefore scaled by a power of two first, which rounds
// nothing.

#include <cmath>

#include "engine/ops/composer.h"

namespace tensoryard {

// A matrix is rescaled if its largest magnitude is above HighestUnscaled or below LowestUnscaled.
inline double HighestUnscaled(DType dtype) {
  return ComponentType(dtype) == DType::kFloat32 ? 0x1p108 : 0x1p1004;
}
inline double LowestUnscaled(DType dtype) {
  return ComponentType(dtype) == DType::kFloat32 ? 0x1p-90 : 0x1p-960;
}

inline bool NeedsRescaling(DType dtype, double largest) {
  return largest > HighestUnscaled(dtype) || (largest > 0 && largest < LowestUnscaled(dtype));
}

// Returns the real factor, usually 1, by which to scale each matrix of a stack. The last two axes
// are kept with length 1.
inline Term RescalingFactors(Composer& c, const Term& a) {
  const DType dtype = ComponentType(a.dtype());
  const Term largest = c.ReduceOr(1, "max", c("abs", {a}), {-2, -1}, /*keepdims=*/true);
  const Term unless_high = c("where", {c("less", {largest, c.Scalar(LowestUnscaled(dtype), dtype)}),
                                       c.Scalar(0x1p60, dtype), c.Scalar(1, dtype)});
  return c("where", {c("greater", {largest, c.Scalar(HighestUnscaled(dtype), dtype)}),
                     c.Scalar(0x1p-20, dtype), unless_high});
}

}  // namespace tensoryard
