#pragma once

// What Walk::Locate does, without its divisions.

#include <cstdint>

#include "engine/backend/walk.h"
#include "engine/cuda/divisor.h"

namespace tensoryard::cuda {

// One axis of a Walk.
template <int kArrays>
struct LocatorAxis {
  Divisor extent;
  std::int64_t stride[kArrays];
};

// A position in each array of a walk.
template <typename Index, int kArrays>
struct Located {
  Index of[kArrays];
};

// Finds iteration number `index`. Its type must hold every extent and every offset.
template <typename Index, int kArrays>
TY_HOST_DEVICE Located<Index, kArrays> Locate(const LocatorAxis<kArrays>* axes, int rank,
                                              Index index) {
  Located<Index, kArrays> at = {};
  const auto move = [&](int axis, Index steps) {
    for (int a = 0; a < kArrays; ++a) at.of[a] += steps * static_cast<Index>(axes[axis].stride[a]);
  };
  TY_UNROLL
  for (int axis = rank - 1; axis > 0; --axis) {
    const Index outer = index / axes[axis].extent;
    move(axis, index - (outer * static_cast<Index>(axes[axis].extent.value())));
    index = outer;
  }
  move(0, index);
  return at;
}

#ifndef __CUDACC_RTC__

// Writes the walk's axes from `to` on. They may have room for more arrays than the walk has.
template <int kArrays, int kRoom>
void WriteAxes(const Walk<kArrays>& walk, LocatorAxis<kRoom>* to) {
  for (int i = 0; i < walk.rank; ++i) {
    to[i] = {Divisor(walk.axes[i].extent), {}};
    for (int a = 0; a < kArrays; ++a) to[i].stride[a] = walk.axes[i].stride[a];
  }
}

// A walk of any rank, for a kernel that is compiled ahead.
template <int kArrays>
struct Locator {
  explicit Locator(const Walk<kArrays>& walk) : rank(walk.rank) { WriteAxes(walk, axes); }

  TY_HOST_DEVICE Located<std::int64_t, kArrays> operator()(std::int64_t index) const {
    return Locate(axes, rank, index);
  }

  int rank;
  LocatorAxis<kArrays> axes[kMaxRank];
};

#endif

}  // namespace tensoryard::cuda
