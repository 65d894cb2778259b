#pragma once

// Small pieces that the factorizations share.

#include <initializer_list>
#include <string_view>

#include "engine/memory/executor.h"

namespace tensoryard {

// The dtype in which a matrix of `dtype` is factored.
constexpr DType FactorDType(DType dtype) {
  if (IsIntegerOrBool(dtype)) return DType::kFloat64;
  return IsNarrowFloat(dtype) ? DType::kFloat32 : dtype;
}

// The type with the leading axes of a stack of matrices, and `extents` in place of the last two.
inline TensorType Stacked(const Shape& stack, DType dtype,
                          std::initializer_list<std::int64_t> extents) {
  Shape shape(stack.begin(), stack.end() - 2);
  shape.insert(shape.end(), extents);
  return {.dtype = dtype, .shape = std::move(shape)};
}

// Returns `count` columns of a matrix, or of each in a stack, starting at column `first`.
inline Tensor ColumnsOf(const Tensor& matrix, std::int64_t first, std::int64_t count) {
  return matrix.Part(matrix.rank() - 1, first, first + count);
}

// Returns the error for matrix `number` of a stack of this shape, or for a single matrix. `why`
// completes a sentence that starts with "the matrix".
absl::Status NotFactorable(const Shape& stack, std::int64_t number, std::string_view why);

// Returns identity matrices. `type` is that of a square matrix or a stack of them, or has no
// elements.
absl::StatusOr<Tensor> Identities(const Executor& executor, const TensorType& type);

// Returns the matrix in its FactorDType, dense and row- or column-major. It copies only if it must.
absl::StatusOr<Tensor> ReadyToFactor(const Executor& executor, const Tensor& matrix);

// Returns the largest magnitude among the real and imaginary parts of a tensor that is dense, or
// whose transpose is. Refuses NaN and Inf: LAPACK can loop forever on them, and cuSOLVER can hide
// them.
absl::StatusOr<double> RequireFinite(const Executor& executor, const Tensor& matrix);

// Whether sums of products can be formed from values up to this size without overflow or underflow.
// LAPACK's drivers rescale matrices that fail this test.
bool IsModerate(DType dtype, double magnitude);

}  // namespace tensoryard
