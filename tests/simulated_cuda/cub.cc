// The calls of CUB, by the standard library.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "engine/cuda/cub_calls.h"
#include "tests/simulated_cuda/internals.h"

namespace tensoryard::cuda {
namespace {

// Gives the size of the workspace, or else scribbles on it and queues the work.
cudaError_t QueueCub(cudaStream_t stream, void* space, std::size_t& bytes, std::int64_t count,
                     const std::function<void()>& work) {
  const std::size_t needed = 1024 + (count / 4);
  if (space == nullptr) bytes = needed;
  if (space == nullptr) return cudaSuccess;
  if (bytes < needed) return cudaErrorInvalidValue;
  simulated_cuda::RequireOnDevice(space);
  return simulated_cuda::Enqueue(stream, [=] {
    std::memset(space, 1, needed);
    work();
  });
}

template <typename Key>
void SortPairsNow(const KeyedPositions& pairs) {
  Key* const keys = static_cast<Key*>(pairs.keys[pairs.current]);
  std::uint32_t* const positions = pairs.positions[pairs.current];
  const Key mask = ~Key{0} >> ((8 * sizeof(Key)) - pairs.key_bits);
  std::vector<int> order(pairs.count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return keys[i] & mask; });
  for (int i = 0; i < pairs.count; ++i) {
    static_cast<Key*>(pairs.keys[1 - pairs.current])[i] = keys[order[i]];
    pairs.positions[1 - pairs.current][i] = positions[order[i]];
  }
  std::fill_n(keys, pairs.count, ~Key{0});
  std::fill_n(positions, pairs.count, ~0U);
}

}  // namespace

cudaError_t SortPairs(cudaStream_t stream, KeyedPositions& pairs, void* work, std::size_t& bytes) {
  if (pairs.key_bits < 1 || pairs.key_bits > 8 * pairs.key_bytes) return cudaErrorInvalidValue;
  const cudaError_t error = QueueCub(stream, work, bytes, pairs.count, [pairs] {
    simulated_cuda::CountCall("radix sort");
    (pairs.key_bytes == 4 ? SortPairsNow<std::uint32_t> : SortPairsNow<std::uint64_t>)(pairs);
  });
  if (work != nullptr) pairs.current = 1 - pairs.current;
  return error;
}

}  // namespace tensoryard::cuda
