#pragma once

// What the ops that run on the host, along the last axis, share.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {

template <typename T>
T* ElementsOf(const Tensor& on_host) {
  return reinterpret_cast<T*>(on_host.host_data());
}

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

  template <typename T>
  T* line(std::int64_t index) const {
    return ElementsOf<T>(tensor) + (index * length);
  }

  Tensor tensor;
  int axis;
  std::int64_t length;
  std::int64_t count;  // Zero if they are empty.
};

// Calls `task(i)` for i in [0, count), on several cores if there is enough to do. Each takes about
// `work` nanoseconds.
template <typename Task>
absl::Status ForEachItem(const Executor& host, std::int64_t count, std::int64_t work, Task task) {
  const std::int64_t step = CeilDiv(128 * kKiB, std::max<std::int64_t>(work, 1));
  return host.stream().ForEach(CeilDiv(count, step), [&](std::int64_t chunk) {
    for (std::int64_t i = chunk * step; i < std::min(count, (chunk + 1) * step); ++i) task(i);
  });
}

// The `axis` attribute, from 0.
inline absl::StatusOr<int> AxisOf(const Settings& settings, int rank) {
  return NormalizeAxis(settings.Get<std::int64_t>("axis"), rank);
}

// Integers of any dtype as dense int64, of which a uint64 that is too large becomes the largest.
absl::StatusOr<Tensor> AsIndices(const Executor& executor, const Tensor& x);
absl::Status RequireIntegers(std::string_view what, const TensorType& type);

}  // namespace tensoryard
