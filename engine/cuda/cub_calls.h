#pragma once

// Our call of CUB. Given no workspace, it only sets `bytes` to the size that it needs.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace tensoryard::cuda {

// Unsigned keys and their positions, each in two arrays that a sort moves them between.
struct KeyedPositions {
  int count;
  int key_bytes;  // 4 or 8.
  int key_bits;   // Higher bits are ignored.
  int current;    // Which array of each pair holds the data now.
  void* keys[2];
  std::uint32_t* positions[2];
};
// Sorts the pairs by key. The sort is stable.
cudaError_t SortPairs(cudaStream_t stream, KeyedPositions& pairs, void* work, std::size_t& bytes);

}  // namespace tensoryard::cuda
