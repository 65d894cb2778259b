#pragma once

// Products with a paged factor. One that does not fit in memory is multiplied part by part.

#include "engine/memory/executor.h"

namespace tensoryard {

// Multiplies two tensors that are not paged.
using Multiplier = absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor& a, const Tensor& b)>;

// Returns `multiply(a, b)` with both factors wholly in memory, or nullopt if they or the product's
// workspace do not fit.
absl::StatusOr<std::optional<Tensor>> MultiplyWhole(const Executor& executor, const Tensor& a,
                                                    const Tensor& b, Multiplier multiply);

// Computes a @ b, dense and of the dtype `accumulator`, by calling `multiply` on parts of them.
// Both have rank 2 or more, and their leading axes broadcast. Partial sums are added pairwise.
absl::StatusOr<Tensor> MultiplyInParts(const Executor& executor, const Tensor& a, const Tensor& b,
                                       DType accumulator, Multiplier multiply);

// Like MultiplyInParts, for a product with a vector. Sums that overflow are computed again with
// more range.
absl::StatusOr<Tensor> MultiplyByVectorInParts(const Executor& executor, const Tensor& matrix,
                                               const Tensor& vector, DType accumulator);

}  // namespace tensoryard
