#pragma once

// Python's slices, as ops and changes to names both take them.

#include "engine/memory/tensor.h"

namespace tensoryard {

// One axis of a slice. A step of zero takes one index and drops the axis.
struct AxisSlice {
  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};
using AxisSlices = absl::InlinedVector<AxisSlice, 4>;

// Python's start:stop:step on an axis of this length, or with a step of zero, the index `start`.
absl::StatusOr<AxisSlice> SliceAxis(std::int64_t extent, std::int64_t start, std::int64_t stop,
                                    std::int64_t step);

// Returns the view of `x` that the slices select. There must be a slice for each axis.
Tensor SliceOf(const Tensor& x, const AxisSlices& slices);

// Whether `values` convert and broadcast to `part`.
absl::Status CheckAssignable(const TensorType& part, const TensorType& values);

}  // namespace tensoryard
