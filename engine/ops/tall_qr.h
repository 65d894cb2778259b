#pragma once

// QR of a non-empty matrix with at least as many rows as columns, which is ReadyToFactor.

#include <optional>

#include "engine/memory/executor.h"

namespace tensoryard {

// a = Q @ r, where Q has orthonormal columns and r is upper triangular.
struct TallQr {
  // Q @ `right`, which takes one pass over the rows.
  absl::StatusOr<Tensor> TimesQ(const Executor& executor, const Tensor& right) const;

  // Q is `basis` @ `correction`, or `basis` alone.
  Tensor basis;
  std::optional<Tensor> correction;
  Tensor r;
};

// CholeskyQR2, which is nearly all matrix products. Gives nothing unless it can show that its
// result is as accurate as Householder's: so nothing for a matrix that is not finite, or whose
// condition, with its columns scaled alike, nears the inverse root of epsilon.
absl::StatusOr<std::optional<TallQr>> CholeskyQr(const Executor& executor, const Tensor& a);

// For any finite matrix that IsModerate, or a stack of them. Without `wants_q`, only `r` means
// anything.
absl::StatusOr<TallQr> HouseholderQr(const Executor& executor, const Tensor& a, bool wants_q);

}  // namespace tensoryard
