#pragma once

#include "engine/ops/op.h"

namespace tensoryard {

// Like LeadingSvd, for a tall paged matrix, which it reads twice and never holds whole. Given a
// `basis` of orthonormal columns, it factors only the matrix's restriction to their span.
absl::StatusOr<Tensors> LeadingSvdInPasses(const Executor& executor, const Tensor& a,
                                           const std::optional<Tensor>& basis, std::int64_t rank);

}  // namespace tensoryard
