#pragma once

// Reductions and scans must take their terms in order, so they cannot go by tiles as crosswise.h
// does. They read an input that lies across their rows from a transposed copy of the next few rows.

#include <cstddef>
#include <optional>
#include <span>

#include "engine/cpu/prefetch.h"
#include "engine/cpu/strided_array.h"

namespace tensoryard::cpu {

// Whether an array is dense along `axis` of a walk, and so far apart along the inner axis that it
// is best transposed before it is read.
template <int kArrays>
bool LiesCrosswise(const Walk<kArrays>& walk, int array, std::int64_t width, int axis) {
  const std::int64_t rows = walk.axes[axis].extent;
  const std::int64_t columns = walk.inner().extent;
  return walk.axes[axis].stride[array] == 1 &&
         std::abs(walk.inner().stride[array] * width) >= Threshold(kCacheLineBytes, 8) &&
         std::min(rows, columns) >= Threshold(16, 2) && rows * columns >= Threshold(4 * kKiB, 16);
}

// A *row* here is one index of the axis along which the array is dense, with all the axes inside
// it.
class TransposedBand {
 public:
  // Returns the axis along which the array lies crosswise, if there is one.
  static std::optional<int> AxisOf(const StridedArray& array);

  // The array and the room must outlive the band.
  TransposedBand(const StridedArray& array, int axis, std::span<std::byte> room);

  // Returns `count` dense elements from step `first` of the walk on, which are valid until the next
  // call. They may be written to `dense`.
  const std::byte* Read(std::int64_t first, std::int64_t count, std::byte* dense);

 private:
  // Returns the elements from `step` on that lie densely in the band, which may be none.
  std::span<const std::byte> HeldFrom(std::int64_t step) const;
  // Fills the band with `columns` steps from `first` on, and the same columns of the next rows.
  // Returns false, and leaves the band alone, if too few rows would fit.
  bool Load(std::int64_t first, std::int64_t columns);

  const StridedArray& array_;
  const std::span<std::byte> room_;
  const std::int64_t rows_in_array_;
  std::int64_t row_length_ = 1;
  // The band's first step, and its size.
  std::int64_t first_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  // The step that follows the last one read.
  std::int64_t next_ = -1;
};

}  // namespace tensoryard::cpu
