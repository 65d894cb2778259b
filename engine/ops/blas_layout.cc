#include "engine/ops/blas_layout.h"

#include <algorithm>
#include <optional>

#include "engine/core/status.h"

namespace tensoryard {
namespace {

// The distance between the lines of a matrix, if each is dense and they do not overlap. The lines
// run along one of its two axes, and follow each other along the other.
std::optional<std::int64_t> LinePitch(const Tensor& tensor, int along, int across) {
  const std::int64_t length = tensor.shape()[along];
  const std::int64_t pitch = tensor.shape()[across] == 1 ? length : tensor.strides()[across];
  if (pitch < length || (length != 1 && tensor.strides()[along] != 1)) return std::nullopt;
  return pitch;
}

}  // namespace

absl::StatusOr<BlasMatrix> AsBlasMatrix(const Executor& executor, const Tensor& tensor,
                                        DType dtype) {
  const bool runs_forward = std::ranges::none_of(tensor.strides(), [](auto s) { return s < 0; });
  if (tensor.dtype() == dtype && runs_forward) {
    const int last = tensor.rank() - 1;
    const std::optional<std::int64_t> by_rows = LinePitch(tensor, last, last - 1);
    const std::optional<std::int64_t> by_columns = LinePitch(tensor, last - 1, last);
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
