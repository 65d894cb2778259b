#pragma once

// What the ops that work along one axis, or with indices, share.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {

// A view with one axis moved. Both are from 0.
Tensor WithAxisMoved(const Tensor& x, int from, int to);

// A tensor as dense lines of one length.
struct Lines {
  // With `axis` last. With `to_change`, always a copy.
  static absl::StatusOr<Lines> Of(const Executor& executor, const Tensor& x, int axis, DType dtype,
                                  bool to_change = false);

  // As many lines, of another dtype and length.
  absl::StatusOr<Lines> Like(const Executor& executor, DType dtype, std::int64_t new_length) const;
  // With the axis back in its place.
  Tensor Restored() const { return WithAxisMoved(tensor, tensor.rank() - 1, axis); }

  Tensor tensor;
  int axis;
  std::int64_t length;
  std::int64_t count;  // Zero if they are empty.
};

// The `axis` attribute, from 0.
inline absl::StatusOr<int> AxisOf(const Settings& settings, int rank) {
  return NormalizeAxis(settings.Get<std::int64_t>("axis"), rank);
}

// Integers of any dtype as dense int64, of which a uint64 that is too large becomes the largest.
absl::StatusOr<Tensor> AsIndices(const Executor& executor, const Tensor& x);
// Looks each of the wanted values up in a sorted vector. Neither is complex.
absl::StatusOr<Tensor> LookUp(const Executor& executor, SearchArgs::Answer answer,
                              const Tensor& sorted, const Tensor& wanted);

absl::Status RequireIntegers(std::string_view what, const TensorType& type);
inline absl::Status RequireOrdered(DType dtype) {
  return IsComplex(dtype) ? TypeError("%v has no order", dtype) : absl::OkStatus();
}

}  // namespace tensoryard
