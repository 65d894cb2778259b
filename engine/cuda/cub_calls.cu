#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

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

struct IsTrueAt {
  __device__ bool operator()(std::int64_t position) const { return mask[position] != 0; }

  const std::uint8_t* mask;
};

}  // namespace

cudaError_t SortPairs(cudaStream_t stream, KeyedPositions& pairs, void* work, std::size_t& bytes) {
  return pairs.key_bytes == 4 ? SortPairsOf<std::uint32_t>(stream, pairs, work, bytes)
                              : SortPairsOf<std::uint64_t>(stream, pairs, work, bytes);
}

cudaError_t SelectTrue(cudaStream_t stream, const Selection& selection, void* work,
                       std::size_t& bytes) {
  return cub::DeviceSelect::If(work, bytes, thrust::counting_iterator<std::int64_t>(0),
                               selection.positions, selection.found, selection.count,
                               IsTrueAt{selection.mask}, stream);
}

}  // namespace tensoryard::cuda
