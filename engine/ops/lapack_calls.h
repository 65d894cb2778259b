#pragma once

// LAPACK on one non-empty n by n matrix on the host. Each tensor is dense, and LAPACK reads its
// rows as columns.

#include <optional>

#include "engine/memory/tensor.h"

namespace tensoryard::lapack {

// Overwrites `a` with its LU. False if it is singular.
absl::StatusOr<bool> Factor(Stream& host, const Tensor& a, const Tensor& pivots);

// The rest are for calling inside Stream::WithAllCores.

// Overwrites each row of `b` with its solution under the transpose of what was factored.
void SolveTransposed(const Tensor& lu, const Tensor& pivots, const Tensor& b);

// These destroy `a`, and say whether they converged.
bool HermitianEigen(const Tensor& a, const Tensor& values, const std::optional<Tensor>& vectors);
bool Eigen(const Tensor& a, const Tensor& values, const std::optional<Tensor>& vectors);

}  // namespace tensoryard::lapack
