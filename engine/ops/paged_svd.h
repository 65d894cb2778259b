#pragma once

#include "engine/ops/op.h"

namespace tensoryard {

// As LeadingSvd, for a tall paged matrix, which it reads twice and never holds whole. With a
// `basis` of orthonormal columns, it factors only what the matrix does to their span.
absl::StatusOr<Tensors> LeadingSvdInPasses(const Executor& executor, const Tensor& a,
                                           const std::optional<Tensor>& basis, std::int64_t rank);

}  // namespace tensoryard
