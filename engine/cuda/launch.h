#pragma once

// A kernel is a struct with a call operator. It does the work of one index, or, in the phases of
// block.h, of one block. So a kernel also runs as plain loops on the host, which is how machines
// without a GPU test it.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

#include "engine/core/sizes.h"
#include "engine/cuda/atomics.h"
#include "engine/cuda/block.h"
#include "engine/cuda/pack.h"

#ifndef __CUDACC__
#include <cstring>
#include <functional>
#endif

namespace tensoryard::cuda {

// Enough threads to fill the largest GPU, for kernels whose threads each loop over a share.
inline constexpr std::int64_t kResidentThreads = std::int64_t{1} << 18;

#ifdef __CUDACC__

inline unsigned GridFor(std::int64_t blocks) {
  return static_cast<unsigned>(std::min<std::int64_t>(blocks, 1 << 30));
}

template <typename Kernel>
__global__ void __launch_bounds__(kBlockThreads)
    RunEach(std::int64_t count, const __grid_constant__ Kernel kernel) {
  const std::int64_t step = std::int64_t{gridDim.x} * kBlockThreads;
  TY_DO_NOT_UNROLL
  for (std::int64_t i = (std::int64_t{blockIdx.x} * kBlockThreads) + threadIdx.x; i < count;
       i += step)
    kernel(i);
}

template <typename Kernel>
__global__ void __launch_bounds__(kBlockThreads)
    RunBlocks(std::int64_t count, const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Shared shared;
  TY_DO_NOT_UNROLL
  for (std::int64_t block = blockIdx.x; block < count; block += gridDim.x) {
    kernel(block, shared);
    __syncthreads();
  }
}

// Queues `kernel(0)` to `kernel(count - 1)`. The count is not zero.
template <typename Kernel>
cudaError_t Launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  // To start a block takes longer than most kernels do for one index, so with very many indices
  // each thread takes several.
  const unsigned blocks = GridFor(std::min(CeilDiv(count, kBlockThreads), 32 * kKiB));
  RunEach<<<blocks, kBlockThreads, 0, stream>>>(count, kernel);
  return cudaGetLastError();
}

// Queues `kernel(block, shared)` for each block, whose Kernel::Shared starts out uninitialized.
template <typename Kernel>
cudaError_t LaunchBlocks(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  RunBlocks<<<GridFor(count), kBlockThreads, 0, stream>>>(count, kernel);
  return cudaGetLastError();
}

#else

// Defined by the tests' simulation of the CUDA runtime.
cudaError_t LaunchOnHost(cudaStream_t stream, std::int64_t count,
                         std::function<void(std::int64_t)> work);

template <typename Kernel>
cudaError_t Launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  return LaunchOnHost(stream, count, kernel);
}

template <typename Kernel>
cudaError_t LaunchBlocks(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  return LaunchOnHost(stream, count, [kernel](std::int64_t block) {
    typename Kernel::Shared shared;
    std::memset(&shared, 0xff, sizeof(shared));
    kernel(block, shared);
  });
}

#endif

template <typename T>
TY_HOST_DEVICE T Least(T a, T b) {
  return b < a ? b : a;
}

// Returns the first number in [low, high) for which `holds` is false, or else `high`. `holds` must
// be true for all numbers before that one, and for none after.
template <typename Predicate>
TY_HOST_DEVICE std::int64_t Bisect(std::int64_t low, std::int64_t high, Predicate holds) {
  while (low < high) {
    const std::int64_t middle = low + ((high - low) / 2);
    if (holds(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace tensoryard::cuda
