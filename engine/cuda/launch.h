#pragma once

// A kernel is a struct whose call operator does the work of one index. Threads never cooperate, so
// a kernel also runs as a plain loop on the host, which is how machines without a GPU test it.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

#include "engine/core/sizes.h"
#include "engine/cuda/pack.h"

#ifndef __CUDACC__
#include <functional>
#endif

namespace tensoryard::cuda {

// Enough threads to fill the largest GPU, for kernels whose threads each loop over a share.
inline constexpr std::int64_t kResidentThreads = std::int64_t{1} << 18;

#ifdef __CUDACC__

template <typename Kernel>
__global__ void RunEach(std::int64_t count, const __grid_constant__ Kernel kernel) {
  const std::int64_t step = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count;
       i += step) {
    kernel(i);
  }
}

// Queues `kernel(0)` to `kernel(count - 1)`.
template <typename Kernel>
cudaError_t Launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  constexpr int kBlockThreads = 256;
  const auto blocks =
      static_cast<unsigned>(std::min<std::int64_t>(CeilDiv(count, kBlockThreads), 1 << 20));
  RunEach<<<blocks, kBlockThreads, 0, stream>>>(count, kernel);
  return cudaGetLastError();
}

#else

// Defined by the tests' simulation of the CUDA runtime.
cudaError_t LaunchOnHost(cudaStream_t stream, std::function<void()> work);

template <typename Kernel>
cudaError_t Launch(cudaStream_t stream, std::int64_t count, const Kernel& kernel) {
  // Backwards, so that nothing can lean on the order.
  return LaunchOnHost(stream, [=] {
    for (std::int64_t i = count; i-- > 0;) kernel(i);
  });
}

#endif

// Counters are `unsigned long long`, because that is what CUDA's atomics take.
using Counter = unsigned long long;  // NOLINT(google-runtime-int)

TY_HOST_DEVICE void AtomicIncrement(Counter* counter) {
#ifdef __CUDA_ARCH__
  atomicAdd(counter, 1ULL);
#else
  ++*counter;
#endif
}

TY_HOST_DEVICE void AtomicMax(Counter* largest, Counter value) {
#ifdef __CUDA_ARCH__
  atomicMax(largest, value);
#else
  *largest = std::max(*largest, value);
#endif
}

}  // namespace tensoryard::cuda
