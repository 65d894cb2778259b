#pragma once

#include <cstdint>

#include "engine/core/sizes.h"

namespace tensoryard {

// A row-major loop nest over several strided arrays at once. Strides count elements.
// Plain arrays make it a valid CUDA kernel argument.
template <int kArrays>
struct Walk {
  struct Offsets {
    std::int64_t of[kArrays];
  };
  struct Axis {
    std::int64_t extent;
    std::int64_t stride[kArrays];
  };

  int rank = 0;
  Axis axes[kMaxRank];

  // Adds an innermost axis, merging it into the previous one where all arrays allow.
  void Append(const Axis& axis) {
    if (rank > 0 && axis.extent == 1) return;
    if (rank > 0 && (inner().extent == 1 || Continues(axis))) {
      const std::int64_t extent = inner().extent * axis.extent;
      axes[rank - 1] = axis;
      axes[rank - 1].extent = extent;
    } else {
      axes[rank++] = axis;
    }
  }

  TY_HOST_DEVICE const Axis& inner() const { return axes[rank - 1]; }

  TY_HOST_DEVICE std::int64_t count() const {
    std::int64_t total = 1;
    for (int i = 0; i < rank; ++i) total *= axes[i].extent;
    return total;
  }

  // Returns the offset in each array of iteration number `index`.
  TY_HOST_DEVICE Offsets Locate(std::int64_t index) const {
    Offsets offsets{};
    for (int i = rank - 1; i >= 0; --i) {
      const std::int64_t outer = i == 0 ? 0 : index / axes[i].extent;
      const std::int64_t position = index - (outer * axes[i].extent);
      for (int a = 0; a < kArrays; ++a) offsets.of[a] += position * axes[i].stride[a];
      index = outer;
    }
    return offsets;
  }

  // Covers `count` iterations from number `first` on, calling `visit(offsets, length)` for each run
  // along the innermost axis.
  template <typename Visitor>
  void ForEachRun(std::int64_t first, std::int64_t count, Visitor visit) const {
    for (std::int64_t room = inner().extent - (first % inner().extent); count > 0;) {
      const std::int64_t length = room < count ? room : count;
      visit(Locate(first), length);
      first += length;
      count -= length;
      room = inner().extent;
    }
  }

 private:
  bool Continues(const Axis& axis) const {
    for (int a = 0; a < kArrays; ++a) {
      if (inner().stride[a] != axis.stride[a] * axis.extent) return false;
    }
    return true;
  }
};

// The walk over `shape` for arrays with the given strides. It has at least one axis.
template <typename Extents, typename... StrideLists>
Walk<sizeof...(StrideLists)> MakeWalk(const Extents& shape, const StrideLists&... strides) {
  Walk<sizeof...(StrideLists)> walk;
  walk.Append({1, {(static_cast<void>(strides), 1)...}});
  for (std::size_t i = 0; i < shape.size(); ++i) walk.Append({shape[i], {strides[i]...}});
  return walk;
}

// Returns a walk over array number `array` of `walk` and a dense array of the same shape. `place`,
// which is 0 or 1, is the former's number in the new walk.
template <int kArrays>
Walk<2> BesideDense(const Walk<kArrays>& walk, int array, int place) {
  Walk<2> both;
  std::int64_t inside = walk.count();
  for (int i = 0; i < walk.rank; ++i) {
    inside /= walk.axes[i].extent;
    Walk<2>::Axis axis = {walk.axes[i].extent, {inside, inside}};
    axis.stride[place] = walk.axes[i].stride[array];
    both.Append(axis);
  }
  return both;
}

}  // namespace tensoryard
