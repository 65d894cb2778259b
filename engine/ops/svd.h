#pragma once

#include "absl/status/statusor.h"
#include "engine/ops/op.h"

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

// Factors a non-empty matrix, or a stack of them, of any layout and aspect. Gives (u, s, vh), or s
// alone.
absl::StatusOr<Tensors> Svd(const Executor& executor, const Tensor& a, SvdVectors vectors);

}  // namespace tensoryard
