#pragma once

#include "absl/functional/function_ref.h"
#include "engine/ops/op.h"

namespace tensoryard {

struct LanczosOptions {
  DType dtype;  // float64 or complex128.
  std::int64_t side;
  std::int64_t count;  // Of the eigenvectors, from 1 to the side.
  // How many vectors the basis holds besides the `count` that are wanted.
  std::int64_t spare;
  std::int64_t most_restarts;
  // For each eigenvalue t and its vector v, the most that norm(G @ v - t * v) / t should be.
  double tolerance;
  std::uint64_t seed;
};

struct LeadingEigenvectors {
  // Orthonormal rows, in descending order of their values.
  Tensor vectors;
  // The largest norm(G @ v - t * v) / t that was reached. It is above the tolerance only if the
  // restarts ran out.
  double residual;
};

// Finds the leading eigenvectors of a Hermitian matrix G, which must have no negative eigenvalue
// and a moderate norm. `times` multiplies G by a matrix of one or two columns.
absl::StatusOr<LeadingEigenvectors> Lanczos(
    const Executor& executor, const LanczosOptions& options,
    absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> times);

}  // namespace tensoryard
