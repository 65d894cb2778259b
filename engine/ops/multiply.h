#pragma once

// Products of tensors of any layout and dtype, expressed as calls to the column-major kernels. Each
// result is dense and has the dtype `accumulator`, to which the operands must convert. Operands may
// be paged.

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
// The dot product of x's conjugate and y. The accumulator is the one for their promoted dtype.
absl::StatusOr<Tensor> ConjugatedDot(const Executor& executor, const Tensor& x, const Tensor& y,
                                     DType accumulator);

// The scale factors and the added vector of Gemv.
struct GemvTerms {
  Complex<double> alpha = {1, 0};
  Complex<double> beta = {0, 0};
  const Tensor* y = nullptr;  // May be null if beta is zero.
};

// Computes alpha * a @ x + beta * y. The matrix is never converted, and is copied only if no axis
// is dense.
absl::StatusOr<Tensor> Gemv(const Executor& executor, const Tensor& a, const Tensor& x,
                            DType accumulator, const GemvTerms& terms = {});

// Computes adjoint(a) @ b, for two non-empty matrices of one accumulator dtype. Unlike the other
// products, the result may be column-major. Only `a` may be paged, and may then have a narrower
// dtype.
absl::StatusOr<Tensor> AdjointProduct(const Executor& executor, const Tensor& a, const Tensor& b);

// Computes a @ b. Both have rank 2 or more, and their leading axes broadcast. If the caller will
// round the result to `final_dtype`, the result may already have that dtype.
absl::StatusOr<Tensor> Matmul(const Executor& executor, const Tensor& a, const Tensor& b,
                              DType accumulator, std::optional<DType> final_dtype = std::nullopt);

}  // namespace tensoryard
