#include "engine/cpu/transposed_band.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tensoryard::cpu {

std::optional<int> TransposedBand::AxisOf(const StridedArray& array) {
  for (int axis = array.walk.rank - 1; axis-- > 0;) {
    if (LiesCrosswise(array.walk, 0, array.width, axis)) return axis;
  }
  return std::nullopt;
}

TransposedBand::TransposedBand(const StridedArray& array, int axis, std::span<std::byte> room)
    : array_(array), room_(room), rows_in_array_(array.walk.axes[axis].extent) {
  while (++axis < array.walk.rank) row_length_ *= array.walk.axes[axis].extent;
}

const std::byte* TransposedBand::Read(std::int64_t first, std::int64_t count, std::byte* dense) {
  // A reader that goes straight on will want whole rows. One that jumps is going down some columns.
  const bool wants_whole_rows =
      std::exchange(next_, first + count) == first || (first % row_length_) + count > row_length_;
  for (std::int64_t step = first; step < next_;) {
    std::byte* const to = dense + ((step - first) * array_.width);
    if (HeldFrom(step).empty() &&
        !(wants_whole_rows ? Load(step - (step % row_length_), row_length_)
                           : Load(step, next_ - step))) {
      array_.Read(step, next_ - step, to);
      break;
    }
    const std::span<const std::byte> held = HeldFrom(step);
    const std::int64_t some = std::min(next_ - step, std::ssize(held) / array_.width);
    if (some == count) return held.data();
    std::memcpy(to, held.data(), some * array_.width);
    step += some;
  }
  return dense;
}

std::span<const std::byte> TransposedBand::HeldFrom(std::int64_t step) const {
  const std::int64_t row = (step - first_) / row_length_;
  const std::int64_t column = (step - first_) % row_length_;
  if (step < first_ || row >= rows_ || column >= columns_) return {};
  const std::int64_t end = (columns_ == row_length_ ? rows_ : row + 1) * columns_;
  return room_.first(end * array_.width).subspan(((row * columns_) + column) * array_.width);
}

bool TransposedBand::Load(std::int64_t first, std::int64_t columns) {
  const std::int64_t width = array_.width;
  const std::int64_t row_bytes = columns * width;
  // Each column should fill a cache line. Beyond that, more rows would only crowd the cache.
  const std::int64_t rows = std::min(
      {std::max(Threshold(kCacheLineBytes, 16) / width, Threshold(128 * kKiB, 256) / row_bytes),
       std::ssize(room_) / row_bytes, rows_in_array_ - (first / row_length_ % rows_in_array_)});
  if (rows < Threshold(4, 2)) return false;
  first_ = first;
  rows_ = rows;
  columns_ = columns;
  const std::int64_t pitch = array_.walk.inner().stride[0];
  std::byte* to = room_.data();
  array_.walk.ForEachRun(first, columns, [&](Walk<1>::Offsets at, std::int64_t run) {
    // Few columns at a time, so that their lines stay in L1 until every row has been taken.
    const std::int64_t most = Threshold(64, 16);
    for (std::int64_t done = 0; done < run; done += most) {
      CopyTransposed(width, rows, std::min(most, run - done), to + (done * width), columns,
                     array_.data + ((at.of[0] + (done * pitch)) * width), pitch);
    }
    to += run * width;
  });
  return true;
}

}  // namespace tensoryard::cpu
