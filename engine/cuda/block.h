#pragma once

// The threads of a block cooperate in phases, with a barrier after each. They keep nothing between
// phases but what is in the block's shared memory, so the host can run each phase as a loop.

#include "engine/core/portability.h"

namespace tensoryard::cuda {

inline constexpr int kBlockThreadBits = 8;
inline constexpr int kBlockThreads = 1 << kBlockThreadBits;

// Has every thread of the block call `phase` with its number. Another phase may follow only
// after a Barrier.
template <typename Phase>
TY_HOST_DEVICE void LastPhase(Phase phase) {
#ifdef __CUDA_ARCH__
  phase(static_cast<int>(threadIdx.x));
#else
  // The order is jumbled, so that no kernel can come to depend on it.
  for (int i = 0; i < kBlockThreads; ++i) phase(((i * 167) + 13) % kBlockThreads);
#endif
}

// Waits for all the threads of the block.
TY_HOST_DEVICE void Barrier() {
#ifdef __CUDA_ARCH__
  __syncthreads();
#endif
}

// Like LastPhase, followed by a barrier.
template <typename Phase>
TY_HOST_DEVICE void EachThread(Phase phase) {
  LastPhase(phase);
  Barrier();
}

// Merges the values of each group of `1 << bits` threads that lie `step` apart into the group's
// first.
template <typename T, typename Merge>
TY_HOST_DEVICE void MergeAcross(T* values, int bits, int step, Merge merge) {
  const int span = step << bits;
  for (int distance = span / 2; distance >= step; distance /= 2) {
    EachThread([&](int thread) {
      if ((thread & (span - 1)) < distance)
        values[thread] = merge(values[thread], values[thread + distance]);
    });
  }
}

}  // namespace tensoryard::cuda
