#include "engine/ops/blas_layout.h"

#include <algorithm>
#include <optional>

#include "engine/core/status.h"

namespace tensoryard {
namespace {

// The distance between rows, if each is dense and they do not overlap.
std::optional<std::int64_t> RowPitch(const Tensor& tensor) {
  const int row_axis = tensor.rank() - 2;
  const std::int64_t columns = tensor.shape()[row_axis + 1];
  const std::int64_t pitch = tensor.shape()[row_axis] == 1 ? columns : tensor.strides()[row_axis];
  if (pitch < columns || (columns != 1 && tensor.strides()[row_axis + 1] != 1)) return std::nullopt;
  return pitch;
}

}  // namespace

absl::StatusOr<BlasMatrix> AsBlasMatrix(const Executor& executor, const Tensor& tensor,
                                        DType dtype) {
  const bool runs_forward = std::ranges::none_of(tensor.strides(), [](auto s) { return s < 0; });
  if (tensor.dtype() == dtype && runs_forward) {
    const std::optional<std::int64_t> by_rows = RowPitch(tensor);
    const std::optional<std::int64_t> by_columns = RowPitch(tensor.Transposed());
    // A single column qualifies both ways, and is best read as one long line.
    if (by_columns && (!by_rows || tensor.shape().back() == 1)) {
      return BlasMatrix{tensor, false, *by_columns};
    }
    if (by_rows) return BlasMatrix{tensor, true, *by_rows};
  }
  // A dense transpose converts faster as it lies.
  if (const Tensor transposed = tensor.Transposed(); transposed.is_dense() && !tensor.is_dense()) {
    TY_ASSIGN_OR_RETURN(const Tensor copy, executor.Copy(transposed, dtype));
    return BlasMatrix{copy.Transposed(), false, copy.shape().back()};
  }
  TY_ASSIGN_OR_RETURN(const Tensor copy, executor.Copy(tensor, dtype));
  return BlasMatrix{copy, true, copy.shape().back()};
}

}  // namespace tensoryard
