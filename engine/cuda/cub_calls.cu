#include <cub/device/device_radix_sort.cuh>

#include "engine/cuda/cub_calls.h"

namespace tensoryard::cuda {
namespace {

template <typename Key>
cudaError_t SortPairsOf(cudaStream_t stream, KeyedPositions& pairs, void* work,
                        std::size_t& bytes) {
  cub::DoubleBuffer<Key> keys(static_cast<Key*>(pairs.keys[0]), static_cast<Key*>(pairs.keys[1]));
  cub::DoubleBuffer<std::uint32_t> positions(pairs.positions[0], pairs.positions[1]);
  keys.selector = positions.selector = pairs.current;
  const cudaError_t error = cub::DeviceRadixSort::SortPairs(work, bytes, keys, positions,
                                                            pairs.count, 0, pairs.key_bits, stream);
  // CUB moves the keys and the values together.
  if (work != nullptr) pairs.current = keys.selector;
  return error;
}

}  // namespace

cudaError_t SortPairs(cudaStream_t stream, KeyedPositions& pairs, void* work, std::size_t& bytes) {
  return pairs.key_bytes == 4 ? SortPairsOf<std::uint32_t>(stream, pairs, work, bytes)
                              : SortPairsOf<std::uint64_t>(stream, pairs, work, bytes);
}

}  // namespace tensoryard::cuda
