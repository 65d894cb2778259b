#pragma once

// Reading paged tensors, which are views of stored names. An op takes such an operand whole where
// it fits in memory, and otherwise, if the op can, one part at a time.

#include <optional>
#include <span>

#include "engine/memory/executor.h"

namespace tensoryard {

// The most that the executor's session could ever allocate, on its device and on the host alike.
std::int64_t MemoryCapacity(const Executor& executor);
// The largest name that is brought into memory for an op that could do without. The rest of the
// capacity is left for results.
inline std::int64_t LargestKept(const Executor& executor) {
  return MemoryCapacity(executor) / 8 * 7;
}
// How much of a tensor that does not fit is worked on at a time. It suits the last level of cache.
std::int64_t PartBytes(const Executor& executor);

// The bytes of its elements, counting those that a broadcast repeats only once.
std::int64_t DistinctBytes(const Tensor& tensor);
// The axis with the longest steps in memory, of those that have any.
std::optional<int> OutermostAxis(const Tensor& tensor);

// Whether using the tensor would take no reading or copying. This is a hint that never waits.
bool IsAtHand(const Tensor& tensor);
// Whether an op that could go part by part should try the tensor whole.
bool IsWorthTakingWhole(const Executor& executor, const Tensor& tensor);

// These two give an ordinary tensor with the same values, and with its axes in the same order. One
// that is not paged is given as it is. The first may leave the name in memory for later ops, and
// the second, which is for one pass over many parts, leaves nothing.
absl::StatusOr<Tensor> Resident(const Executor& executor, const Tensor& tensor);
absl::StatusOr<Tensor> ReadOnce(const Executor& executor, const Tensor& tensor);

// The next elements of a paged tensor in row-major order, from the `first` on, in a tensor of any
// shape on the host. The paged tensor must have that element.
absl::StatusOr<Tensor> ReadFrom(const Executor& host, const Tensor& paged, std::int64_t first);

// As Resident, for an op that picks `bytes` of the tensor from blocks of about `touched` bytes. It
// gives nothing rather than make a copy for that op alone.
absl::StatusOr<std::optional<Tensor>> Borrowed(const Executor& executor, const Tensor& tensor,
                                               std::int64_t bytes, double touched);

// Fills `to`, which is dense and on the host, with views of a paged buffer one after another. Each
// is like `row`, and starts as many elements after it as one of the dense int64 `offsets` says.
// Only the blocks that they touch are read.
absl::Status ReadRows(const Executor& host, const Tensor& to, const Tensor& row,
                      const Tensor& offsets);

}  // namespace tensoryard
