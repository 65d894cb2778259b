#pragma once

// The choice of an algorithm for the exact SVD, on any device.

#include "engine/ops/op.h"

namespace tensoryard {

// Factors a non-empty matrix, or a stack of them, of any layout and aspect. Gives (u, s, vh), or s
// alone.
absl::StatusOr<Tensors> Svd(const Executor& executor, const Tensor& a, SvdVectors vectors);

// Returns the first `rank` singular triplets of one matrix with at least as many rows as columns.
absl::StatusOr<Tensors> LeadingSvd(const Executor& executor, const Tensor& a, std::int64_t rank);

// Turns the factors of a matrix into those of its transpose.
absl::StatusOr<Tensors> OfTranspose(absl::StatusOr<Tensors> factors);

}  // namespace tensoryard
