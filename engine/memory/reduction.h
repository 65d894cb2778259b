#pragma once

// Reductions and scans of expressions, which are computed as they are read and never stored.

#include "engine/memory/expression.h"

namespace tensoryard {

struct Totalling {
  Reduction reduction;
  DType dtype;  // Of the result.
  Finishing finishing = {};
};

// Terms take no memory if they are broadcast or computed, so their number needs a bound of its own.
absl::Status CheckTermCount(const Executor& executor, const TensorType& terms);

// `terms` are not empty, and have the reduction's TermDType. `axes` are distinct and count from 0.
// The result keeps them, with length 1. An index counts through them in row-major order.
absl::StatusOr<Tensor> Reduce(const Executor& executor, const Expression& terms, const Shape& axes,
                              const Totalling& totalling);

struct UnfinishedTotals {
  Tensor memory;  // It holds the states.
  PartialTotals totals;
  // Those that Reduce would give its result, which has the totals in this order.
  Strides strides;
};

// As Reduce, on the host, for a caller that has more terms to add. No input may be paged.
absl::StatusOr<UnfinishedTotals> ReducePartly(const Executor& host, const Expression& terms,
                                              const Shape& axes, Reduction reduction);

// The running totals of such terms, for kSum or kProduct.
absl::StatusOr<Tensor> Scan(const Executor& executor, const Expression& terms, int axis,
                            const Totalling& totalling);

}  // namespace tensoryard
