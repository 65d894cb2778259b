#pragma once

// Where several matrices of a stack `a` in a row meet one matrix of a stack `b`, they are just one
// taller matrix, and the product then reads that matrix of `b` once.

#include "absl/status/statusor.h"
#include "engine/memory/executor.h"

namespace tensoryard {

// Returns how many of the last batch axes are of that kind, or 0 if joining them would not pay.
int AxesWorthJoining(const Tensor& a, const Tensor& b);

// Joins the last `axes` batch axes of `a` with its rows, and multiplies as Matmul does. `type` has
// the product's shape and its accumulator.
absl::StatusOr<Tensor> TimesSharedMatrices(const Executor& executor, const Tensor& a,
                                           const Tensor& b, int axes, const TensorType& type,
                                           DType wanted);

}  // namespace tensoryard
