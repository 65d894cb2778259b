#pragma once

// What the factorizations of stacks of matrices share.

#include "engine/core/status.h"
#include "engine/ops/matrices.h"
#include "engine/ops/op.h"

namespace tensoryard {

inline absl::StatusOr<DType> SquareDType(const TensorType& a) {
  if (a.rank() >= 2 && a.shape[a.rank() - 2] == a.shape.back()) return FactorDType(a.dtype);
  return InvalidArgument("needs a square matrix or a stack of them, got %v", a);
}

inline std::int64_t MatrixCount(const Tensor& stack) {
  return ElementCount(std::span(stack.shape()).first(stack.rank() - 2));
}

// Returns a dense copy of the transpose of `a`, which is `a` in column-major order. Refuses NaN and
// Inf.
inline absl::StatusOr<Tensor> FiniteColumns(const Executor& executor, const Tensor& a,
                                            DType dtype) {
  TY_ASSIGN_OR_RETURN(Tensor columns, executor.Copy(a.Transposed(), dtype));
  TY_RETURN_IF_ERROR(RequireFinite(executor, columns).status());
  return columns;
}

inline double CostOfFactoring(OperandTypes operands) {
  return 50 + static_cast<double>(operands[0].shape.back());
}

inline absl::StatusOr<Tensors> AllocateResults(const OpCall& call) {
  Tensors results;
  for (std::size_t i = 0; i < call.result_types.size(); ++i) {
    TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate(call.result_type(i)));
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace tensoryard
