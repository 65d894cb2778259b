#pragma once

// Products of tensors of any layout and dtype, on the kernels' column-major terms. Each result is
// dense and has the dtype `accumulator`, to which the operands must convert. Operands may be paged.

#include <optional>

#include "absl/status/statusor.h"
#include "engine/memory/executor.h"

namespace tensoryard {

// The dtype that sums of products of `dtype` are kept in.
constexpr DType AccumulatorFor(DType dtype) {
  if (IsIntegerOrBool(dtype)) return DType::kInt64;
  return IsNarrowFloat(dtype) ? DType::kFloat32 : dtype;
}

absl::StatusOr<Tensor> Dot(const Executor& executor, const Tensor& x, const Tensor& y,
                           DType accumulator);

struct GemvTerms {
  Complex<double> alpha = {1, 0};
  Complex<double> beta = {0, 0};
  const Tensor* y = nullptr;  // May be null if beta is zero.
};

// alpha * a @ x + beta * y. The matrix is never converted, and copied only if no axis is dense.
absl::StatusOr<Tensor> Gemv(const Executor& executor, const Tensor& a, const Tensor& x,
                            DType accumulator, const GemvTerms& terms = {});

// adjoint(a) @ b, for two non-empty matrices of one accumulator dtype. Unlike the others, the
// result may be dense by columns. Only `a` may be paged, and may then have a narrower dtype.
absl::StatusOr<Tensor> AdjointProduct(const Executor& executor, const Tensor& a, const Tensor& b);

// Both have rank 2 or more, and their leading axes broadcast. If the caller will round the result
// to `final_dtype`, it may come in that already.
absl::StatusOr<Tensor> Matmul(const Executor& executor, const Tensor& a, const Tensor& b,
                              DType accumulator, std::optional<DType> final_dtype = std::nullopt);

}  // namespace tensoryard
