#pragma once

// QR of a non-empty matrix with at least as many rows as columns, as ReadyToFactor returns it.

#include <optional>

#include "engine/memory/executor.h"

namespace tensoryard {

// a = Q @ r, where Q has orthonormal columns and r is upper triangular.
struct TallQr {
  // Computes Q @ `right`, in one pass over the rows.
  absl::StatusOr<Tensor> TimesQ(const Executor& executor, const Tensor& right) const;

  // Q is `basis` @ `correction`, or `basis` alone.
  Tensor basis;
  std::optional<Tensor> correction;
  Tensor r;
};

// Factors by CholeskyQR2, which is nearly all matrix products. Returns nullopt unless it can show
// that the result is as accurate as Householder's. So it declines a matrix that is not finite, or
// whose condition number, with its columns scaled alike, nears 1 / sqrt(epsilon).
absl::StatusOr<std::optional<TallQr>> CholeskyQr(const Executor& executor, const Tensor& a);

// Factors any finite matrix that passes IsModerate, or a stack of them. Without `wants_q`, only `r`
// is valid.
absl::StatusOr<TallQr> HouseholderQr(const Executor& executor, const Tensor& a, bool wants_q);

}  // namespace tensoryard
