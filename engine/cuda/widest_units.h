#pragma once

#include <cstdint>
#include <span>

#include "engine/backend/walk.h"

namespace tensoryard::cuda {

// One of the two arrays that a kernel moves elements between.
struct MovedArray {
  int number;  // The array's number within the walk.
  const void* data;
};

// Where both arrays are dense along the inner axis, this treats pairs of neighbours as single
// elements for as long as both stay aligned. `other_stride` counts elements too, so it must stay
// whole. Returns how many of the old elements make a new one.
template <int kArrays>
std::int64_t JoinNeighbours(Walk<kArrays>& walk, std::int64_t width, MovedArray one,
                            MovedArray other, std::int64_t other_stride = 0) {
  auto& inner = walk.axes[walk.rank - 1];
  if (inner.stride[one.number] != 1 || inner.stride[other.number] != 1) return 1;
  const std::span outer(walk.axes, walk.rank - 1);
  std::int64_t counts = inner.extent | other_stride;
  for (const auto& axis : outer) counts |= axis.stride[one.number] | axis.stride[other.number];
  const auto addresses =
      reinterpret_cast<std::intptr_t>(one.data) | reinterpret_cast<std::intptr_t>(other.data);
  std::int64_t joined = 1;
  while (joined * width < 16 && addresses % (2 * joined * width) == 0 && counts % (2 * joined) == 0)
    joined *= 2;
  inner.extent /= joined;
  for (auto& axis : outer) {
    axis.stride[one.number] /= joined;
    axis.stride[other.number] /= joined;
  }
  return joined;
}

}  // namespace tensoryard::cuda
