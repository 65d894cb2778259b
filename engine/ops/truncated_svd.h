#pragma once

#include "engine/ops/op.h"

namespace tensoryard {

// The settings of a randomized, truncated SVD.
struct Truncation {
  std::int64_t rank;  // From 1 to the length of the matrix's shorter side.
  std::int64_t oversamples;
  std::int64_t iterations;
  std::uint64_t seed;
};

// Approximates the leading (u, s, vh) of a matrix by block Krylov iteration from a random start.
// The factors are orthonormal whatever the error, and no value of s is too large.
absl::StatusOr<Tensors> TruncatedSvd(const Executor& executor, const Tensor& a,
                                     const Truncation& truncation);

}  // namespace tensoryard
