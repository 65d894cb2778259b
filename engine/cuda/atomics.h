#pragma once

// The atomic operations of kernels. On the host a kernel runs as one loop, so they are plain there.

#include <algorithm>

#include "engine/core/portability.h"

namespace tensoryard::cuda {

// Counters are `unsigned long long`, because that is what CUDA's atomics take.
using Counter = unsigned long long;  // NOLINT(google-runtime-int)

template <typename T>
TY_HOST_DEVICE void AtomicAdd(T* counter, T amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(counter, amount);
#else
  *counter += amount;
#endif
}

// Returns the previous value.
TY_HOST_DEVICE Counter AtomicMax(Counter* largest, Counter value) {
#ifdef __CUDA_ARCH__
  return atomicMax(largest, value);
#else
  const Counter before = *largest;
  *largest = std::max(before, value);
  return before;
#endif
}

// Stores `value` if the word holds `expected`, and returns what it held.
template <typename T>
TY_HOST_DEVICE T AtomicReplace(T* word, T expected, T value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(word, expected, value);
#else
  const T before = *word;
  if (before == expected) *word = value;
  return before;
#endif
}

}  // namespace tensoryard::cuda
