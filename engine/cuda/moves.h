#pragma once

// Kernels that move elements. With one load at a time, a thread would leave the memory half idle,
// so each thread takes several elements through each step before it begins the next.
//
// A type of Mover has these steps:
//   Find(i)               where element number i comes from and goes to
//   Load(place)           its value
//   Store(place, value)

#include "engine/cuda/launch.h"

namespace tensoryard::cuda {

template <typename Mover>
struct MovesKernel {
  static constexpr int kEach = 4;

  TY_HOST_DEVICE void operator()(std::int64_t thread) const {
    const std::int64_t first =
        ((thread >> kBlockThreadBits) * kEach * kBlockThreads) + (thread & (kBlockThreads - 1));
    if (first >= count) return;
    const auto exists = [&](int j) { return first + (j * std::int64_t{kBlockThreads}) < count; };
    decltype(mover.Find(0)) places[kEach];
    decltype(mover.Load(places[0])) values[kEach];
    TY_UNROLL
    for (int j = 0; j < kEach; ++j)
      places[j] = mover.Find(first + (exists(j) ? j * kBlockThreads : 0));
    TY_UNROLL
    for (int j = 0; j < kEach; ++j) values[j] = mover.Load(places[j]);
    TY_UNROLL
    for (int j = 0; j < kEach; ++j) {
      if (exists(j)) mover.Store(places[j], values[j]);
    }
  }

  std::int64_t count;
  Mover mover;
};

template <typename Mover>
cudaError_t LaunchMoves(cudaStream_t stream, std::int64_t count, const Mover& mover) {
  constexpr std::int64_t kInBlock = MovesKernel<Mover>::kEach * kBlockThreads;
  return Launch(stream, CeilDiv(count, kInBlock) * kBlockThreads, MovesKernel<Mover>{count, mover});
}

}  // namespace tensoryard::cuda
