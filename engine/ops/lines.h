#pragma once

// Helpers for the ops that work along one axis, or with indices.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {

// Returns a view with one axis moved. Neither `from` nor `to` may be negative.
Tensor WithAxisMoved(const Tensor& x, int from, int to);

// A tensor rearranged so that its lines along one axis are dense and follow each other.
struct Lines {
  // Moves `axis` last and converts to `dtype`. With `to_change`, the result is always a copy, which
  // the caller may overwrite.
  static absl::StatusOr<Lines> Of(const Executor& executor, const Tensor& x, int axis, DType dtype,
                                  bool to_change = false);

  // Allocates the same number of lines, with another dtype and length.
  absl::StatusOr<Lines> Like(const Executor& executor, DType dtype, std::int64_t new_length) const;
  // Returns a view with the axis back in its original position.
  Tensor Restored() const { return WithAxisMoved(tensor, tensor.rank() - 1, axis); }

  Tensor tensor;
  int axis;
  std::int64_t length;
  std::int64_t count;  // The number of lines, or zero if the lines are empty.
};

// Returns the `axis` attribute, counted from 0.
inline absl::StatusOr<int> AxisOf(const Settings& settings, int rank) {
  return NormalizeAxis(settings.Get<std::int64_t>("axis"), rank);
}

// Converts integers of any dtype to dense int64. A uint64 that is too large becomes the largest
// int64.
absl::StatusOr<Tensor> AsIndices(const Executor& executor, const Tensor& x);
// Counts a mask's true values. On an accelerator this waits for the count.
absl::StatusOr<std::int64_t> CountOfTrue(const Executor& executor, const Tensor& mask);
// Looks each of the wanted values up in a sorted vector. Neither tensor may be complex.
absl::StatusOr<Tensor> LookUp(const Executor& executor, SearchArgs::Answer answer,
                              const Tensor& sorted, const Tensor& wanted);

absl::Status RequireIntegers(std::string_view what, const TensorType& type);
inline absl::Status RequireOrdered(DType dtype) {
  return IsComplex(dtype) ? TypeError("%v has no order", dtype) : absl::OkStatus();
}

}  // namespace tensoryard
