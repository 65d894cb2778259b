#pragma once

#include <algorithm>
#include <cstddef>

#include "engine/backend/walk.h"
#include "engine/cpu/row_copy.h"

namespace tensoryard::cpu {

// Moves stretches of a strided array, counted along its walk, to and from dense memory.
struct StridedArray {
  void Read(std::int64_t first, std::int64_t count, std::byte* dense) const {
    ForEachRectangle(first, count, [&](const Rectangle& part) {
      CopyRectangle(width, part.rows, part.columns, dense + ((part.first - first) * width),
                    {part.steps_apart, 1}, At(part.first), part.pitch);
    });
  }

  void Write(std::int64_t first, std::int64_t count, const std::byte* dense) const {
    ForEachRectangle(first, count, [&](const Rectangle& part) {
      CopyRectangle(width, part.rows, part.columns, At(part.first), part.pitch,
                    dense + ((part.first - first) * width), {part.steps_apart, 1});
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

  // Rows of the walk, or parts of them, that lie evenly spaced both along the walk and in memory.
  struct Rectangle {
    std::int64_t first;  // A step of the walk.
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t steps_apart;
    Pitch pitch;
  };

  // Cuts the range of elements into rectangles: parts of a row, and stacks of whole rows. Where the
  // innermost axes span only a tiny cell, such as a 3 by 3 matrix, a rectangle takes the same row
  // of many cells.
  template <typename Copy>
  void ForEachRectangle(std::int64_t first, std::int64_t count, Copy copy) const {
    constexpr std::int64_t kLargestCell = 36;
    constexpr std::int64_t kFewestCells = 8;
    const std::int64_t row_length = walk.inner().extent;
    const std::int64_t plane_rows = walk.rank > 1 ? walk.axes[walk.rank - 2].extent : 1;
    int axis = walk.rank - 1;
    std::int64_t cell = 1;
    while (axis > 0 && walk.axes[axis].extent <= kLargestCell / cell)
      cell *= walk.axes[axis--].extent;
    const Walk<1>::Axis stack = walk.axes[axis];
    const bool has_cells = axis < walk.rank - 2 && stack.extent >= kFewestCells;
    for (const std::int64_t end = first + count; first < end;) {
      if (has_cells && first % cell == 0 && end - first >= kFewestCells * cell) {
        const std::int64_t cells =
            std::min((end - first) / cell, stack.extent - (first / cell % stack.extent));
        for (std::int64_t row = first; row < first + cell; row += row_length)
          copy(Rectangle{row, cells, row_length, cell, {stack.stride[0], pitch().column}});
        first += cells * cell;
        continue;
      }
      const std::int64_t columns = std::min(end - first, row_length - (first % row_length));
      const std::int64_t rows = columns < row_length
                                    ? 1
                                    : std::min((end - first) / row_length,
                                               plane_rows - (first / row_length % plane_rows));
      copy(Rectangle{first, rows, columns, columns, pitch()});
      first += rows * columns;
    }
  }

  std::byte* data;
  std::int64_t width;  // The size of an element, in bytes.
  Walk<1> walk;
};

}  // namespace tensoryard::cpu
