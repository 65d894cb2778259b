#include "engine/ops/broadcast_stacks.h"

#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/multiply.h"

namespace tensoryard {

int AxesWorthJoining(const Tensor& a, const Tensor& b) {
  int axes = 0;
  std::int64_t joined = 1;
  for (; axes < a.rank() - 2; ++axes) {
    const std::int64_t extent = a.shape()[a.rank() - 3 - axes];
    const int axis = b.rank() - 3 - axes;
    if (axis >= 0 && b.shape()[axis] != 1 && (b.strides()[axis] != 0 || b.shape()[axis] != extent))
      break;
    joined *= extent;
  }
  // Unless `a` is dense, joining means a copy of it, which must be small beside what `b` stores.
  const bool is_cheap = a.is_dense() || a.byte_size() <= std::min(b.byte_size(), b.span().size());
  return joined > 1 && is_cheap ? axes : 0;
}

absl::StatusOr<Tensor> TimesSharedMatrices(const Executor& executor, const Tensor& a,
                                           const Tensor& b, int axes, const TensorType& type,
                                           DType wanted) {
  Shape taller(a.shape().begin(), a.shape().end() - 2 - axes);
  const std::int64_t depth = a.shape().back();
  taller.insert(taller.end(), {a.element_count() / ElementCount(taller) / depth, depth});
  Shape shape = b.shape();
  Strides strides = b.strides();
  const int dropped = std::min(axes, b.rank() - 2);
  shape.erase(shape.end() - 2 - dropped, shape.end() - 2);
  strides.erase(strides.end() - 2 - dropped, strides.end() - 2);
  TY_ASSIGN_OR_RETURN(const Tensor dense, executor.Dense(a, a.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor product, Matmul(executor, dense.Reshaped(taller),
                                                   b.View(shape, strides), type.dtype, wanted));
  return product.Reshaped(type.shape);
}

}  // namespace tensoryard
