#pragma once

// Reading paged tensors, which are views of stored names. An op takes such an operand whole where
// it fits in memory, and otherwise, if the op can, one part at a time.

#include <optional>
#include <span>

#include "engine/memory/executor.h"

namespace tensoryard {

// The most bytes that the executor's session could ever allocate, both on its device and on the
// host.
std::int64_t MemoryCapacity(const Executor& executor);
// The size of the largest name that is brought into memory whole for an op that could also read it
// in parts. The rest of the capacity is left for results.
inline std::int64_t LargestKept(const Executor& executor) {
  return MemoryCapacity(executor) / 8 * 7;
}
// The size of the parts in which a tensor that does not fit is processed. It suits the last-level
// cache.
std::int64_t PartBytes(const Executor& executor);

// The size of a tensor's elements, counting those that a broadcast repeats only once.
std::int64_t DistinctBytes(const Tensor& tensor);
// Returns the axis with the largest stride. Axes of length 1 and broadcast axes do not count.
std::optional<int> OutermostAxis(const Tensor& tensor);

// Whether the tensor can be used without reading or copying. It never waits, and is only a hint.
bool IsAtHand(const Tensor& tensor);
// Whether an op that could read the tensor in parts should first try to read it whole.
bool IsWorthTakingWhole(const Executor& executor, const Tensor& tensor);

// These two return an ordinary tensor with the same values and the same order of axes. A tensor
// that is not paged is returned as it is. Resident may leave the name cached in memory for later
// ops. ReadOnce is for one pass over many parts, and caches nothing.
absl::StatusOr<Tensor> Resident(const Executor& executor, const Tensor& tensor);
absl::StatusOr<Tensor> ReadOnce(const Executor& executor, const Tensor& tensor);

// Reads some consecutive elements of a paged tensor, in row-major order from number `first` on,
// into a host tensor of any shape. `first` must be within the paged tensor.
absl::StatusOr<Tensor> ReadFrom(const Executor& host, const Tensor& paged, std::int64_t first);

// Like Resident, for an op that picks `bytes` of the tensor out of blocks that total about
// `touched` bytes. Returns nullopt rather than make a copy for that op alone.
absl::StatusOr<std::optional<Tensor>> Borrowed(const Executor& executor, const Tensor& tensor,
                                               std::int64_t bytes, double touched);

// Fills `to`, which is dense and on the host, with rows of a paged buffer. Row i is the view `row`
// shifted by offsets[i] elements, where `offsets` is a dense int64 tensor. Only the blocks that the
// rows touch are read.
absl::Status ReadRows(const Executor& host, const Tensor& to, const Tensor& row,
                      const Tensor& offsets);

}  // namespace tensoryard
