#pragma once

// Reductions and scans of expressions, which are computed as they are read and never stored.

#include "engine/memory/expression.h"

namespace tensoryard {

// Says which reduction to compute, and how to turn its totals into results.
struct Totalling {
  Reduction reduction;
  DType dtype;  // The dtype of the result.
  Finishing finishing = {};
};

// Refuses a reduction over too many terms. Broadcast or computed terms take no memory, so the
// memory limit alone would not bound the work.
absl::Status CheckTermCount(const Executor& executor, const TensorType& terms);

// Reduces over `axes`, which are distinct and not negative. The result keeps those axes with length
// 1, and argmin and argmax count through them in row-major order. `terms` must not be empty, and
// must have the reduction's TermDType.
absl::StatusOr<Tensor> Reduce(const Executor& executor, const Expression& terms, const Shape& axes,
                              const Totalling& totalling);

// The states of a reduction to which more terms may be added.
struct UnfinishedTotals {
  Tensor memory;  // Owns the states that `totals` points to.
  PartialTotals totals;
  // The strides that Reduce would give its result. The totals lie in that order.
  Strides strides;
};

// Like Reduce, on the host, for a caller that has more terms to add. No input may be paged.
absl::StatusOr<UnfinishedTotals> ReducePartly(const Executor& host, const Expression& terms,
                                              const Shape& axes, Reduction reduction);

// Returns the running totals along `axis`. The terms must meet the conditions of Reduce.
absl::StatusOr<Tensor> Scan(const Executor& executor, const Expression& terms, int axis,
                            const Totalling& totalling);

}  // namespace tensoryard
