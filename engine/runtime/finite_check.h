#pragma once

#include <span>

#include "engine/ops/registry.h"

namespace tensoryard {

// Fails, naming the op, if a result that the op computed has NaN or Inf. Views are not checked.
absl::Status CheckFinite(const BoundOp& op, std::span<const Tensor> operands,
                         std::span<const Tensor> results, Streams& streams);

}  // namespace tensoryard
