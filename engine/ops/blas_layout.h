#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/memory/executor.h"

namespace tensoryard {

// The last two axes of a tensor as BLAS sees them: column-major storage that holds either the
// matrices or their transposes.
struct BlasMatrix {
  Tensor tensor;
  bool stores_transpose;
  std::int64_t leading;
};

// Returns a view if the strides allow and the dtype is already `dtype`, and otherwise a copy.
absl::StatusOr<BlasMatrix> AsBlasMatrix(const Executor& executor, const Tensor& tensor,
                                        DType dtype);

}  // namespace tensoryard
