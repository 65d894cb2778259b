#pragma once

#include <algorithm>
#include <cstddef>

#include "engine/backend/walk.h"
#include "engine/cpu/row_copy.h"

namespace tensoryard::cpu {

// Moves stretches of a strided array, counted along its walk, to and from dense memory.
struct StridedArray {
  void Read(std::int64_t first, std::int64_t count, std::byte* dense) const {
    ForEachRectangle(first, count, dense, [&](auto rows, auto columns, auto* strided, auto* block) {
      CopyRectangle(width, rows, columns, block, {columns, 1}, strided, pitch());
    });
  }

  void Write(std::int64_t first, std::int64_t count, const std::byte* dense) const {
    ForEachRectangle(first, count, dense, [&](auto rows, auto columns, auto* strided, auto* block) {
      CopyRectangle(width, rows, columns, strided, pitch(), block, {columns, 1});
    });
  }

  // Returns the address of the elements if they are already dense, and otherwise null.
  std::byte* InPlace(std::int64_t first, std::int64_t count) const {
    const auto& row = walk.inner();
    if (count > 1 && row.stride[0] != 1) return nullptr;
    if (walk.rank > 1 && (first % row.extent) + count > row.extent) return nullptr;
    return At(first);
  }

  std::byte* At(std::int64_t index) const { return data + (walk.Locate(index).of[0] * width); }

  Pitch pitch() const {
    return {walk.rank > 1 ? walk.axes[walk.rank - 2].stride[0] : 0, walk.inner().stride[0]};
  }

  // Cuts the range of elements into rectangles: parts of a row, and stacks of whole rows.
  template <typename Byte, typename Copy>
  void ForEachRectangle(std::int64_t first, std::int64_t count, Byte* dense, Copy copy) const {
    const std::int64_t row_length = walk.inner().extent;
    const std::int64_t plane_rows = walk.rank > 1 ? walk.axes[walk.rank - 2].extent : 1;
    std::int64_t row = first / row_length % plane_rows;
    for (std::int64_t column = first % row_length; count > 0; column = 0) {
      const std::int64_t columns = std::min(count, row_length - column);
      const std::int64_t rows =
          columns < row_length ? 1 : std::min(count / row_length, plane_rows - row);
      copy(rows, columns, At(first), dense);
      first += rows * columns;
      count -= rows * columns;
      dense += rows * columns * width;
      row = row + rows == plane_rows ? 0 : row + rows;
    }
  }

  std::byte* data;
  std::int64_t width;  // The size of an element, in bytes.
  Walk<1> walk;
};

}  // namespace tensoryard::cpu
