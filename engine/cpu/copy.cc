#include <algorithm>
#include <cstddef>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/row_copy.h"

namespace tensoryard::cpu {
namespace {

constexpr int kTo = 0;
constexpr int kFrom = 1;
// Shorter rows are copied many to a call, since locating each would take longer than copying it.
constexpr std::int64_t kShortRowBytes = 256;
// Shorter rows are not worth non-temporal stores.
constexpr std::int64_t kStreamedRowBytes = 512;
// A plane with no more rows than this is too small to pay for a call of its own.
constexpr std::int64_t kFewRows = 7;
// Small planes are copied as a stack of cells. These bound the stack's length, a cell's rows, and
// its extent along one axis.
constexpr std::int64_t kShortestStack = 16;
constexpr std::int64_t kLargestCell = 64;
constexpr std::int64_t kLongestSide = 18;

// An outer axis along which the source is dense, when the inner one is not.
std::optional<int> TransposedAxis(const Walk<2>& walk) {
  if (walk.inner().stride[kTo] != 1 || walk.inner().stride[kFrom] == 1) return std::nullopt;
  // A long row of one value is filled faster than it is transposed.
  if (walk.inner().stride[kFrom] == 0 && walk.inner().extent >= 32) return std::nullopt;
  for (int axis = walk.rank - 1; axis-- > 0;) {
    if (walk.axes[axis].stride[kFrom] == 1) return axis;
  }
  return std::nullopt;
}

absl::Status CopyByRows(CpuStream& stream, const CopyArgs& args) {
  const auto& inner = args.walk.inner();
  const std::int64_t count = args.walk.count();
  const bool streaming = IsWorthStreaming(count * args.width) && inner.stride[kTo] == 1 &&
                         inner.stride[kFrom] == 1 && inner.extent * args.width >= kStreamedRowBytes;
  const std::int64_t weight =
      std::clamp<std::int64_t>(std::abs(inner.stride[kFrom]) * args.width, args.width, 64);
  return stream.ForEachRange(count, weight, [&](std::int64_t first, std::int64_t length) {
    args.walk.ForEachRun(first, length, [&](Walk<2>::Offsets at, std::int64_t run) {
      std::byte* to = static_cast<std::byte*>(args.to) + (at.of[kTo] * args.width);
      const std::byte* from =
          static_cast<const std::byte*>(args.from) + (at.of[kFrom] * args.width);
      if (streaming) return StreamBytes(to, from, run * args.width);
      CopyRectangle(args.width, 1, run, to, {0, inner.stride[kTo]}, from, {0, inner.stride[kFrom]});
    });
    if (streaming) FinishStreaming();
  });
}

// Calls `copy(rows, columns, to, from)` on cache-sized tiles of the plane that `row_axis` and the
// inner axis span.
template <typename CopyTile>
absl::Status CopyByTiles(CpuStream& stream, const CopyArgs& args, int row_axis, CopyTile copy) {
  const std::int64_t tile_bytes = Threshold(16 * kKiB, 64);
  const std::int64_t tiles_per_task = Threshold(16, 1);
  const auto row = args.walk.axes[row_axis];
  const auto column = args.walk.inner();
  Walk<2> planes;
  planes.Append({.extent = 1, .stride = {0, 0}});
  for (int axis = 0; axis < args.walk.rank - 1; ++axis) {
    if (axis != row_axis) planes.Append(args.walk.axes[axis]);
  }
  // A plane of very few rows, such as an image's channels, needs wider tiles to pay for each call.
  const bool is_flat = row.extent <= kFewRows;
  const std::int64_t tile_columns = std::min<std::int64_t>(
      column.extent, is_flat ? CeilDiv(tile_bytes, 8 * args.width) : Threshold(64, 16));
  const std::int64_t tile_rows =
      RoundUp(CeilDiv(tile_bytes, tile_columns * args.width), is_flat ? 8 : 16);
  const std::int64_t across = CeilDiv(column.extent, tile_columns);
  const std::int64_t per_plane = across * CeilDiv(row.extent, tile_rows);
  const std::int64_t tiles = planes.count() * per_plane;
  const std::int64_t per_task = tiles_per_task * CeilDiv(tile_rows, row.extent);
  return stream.ForEach(CeilDiv(tiles, per_task), [&](std::int64_t task) {
    for (std::int64_t i = task * per_task; i < std::min(tiles, (task + 1) * per_task); ++i) {
      const std::int64_t r = i % per_plane / across * tile_rows;
      const std::int64_t c = i % across * tile_columns;
      const Walk<2>::Offsets plane = planes.Locate(i / per_plane);
      const auto offset = [&](int array) {
        return (plane.of[array] + (r * row.stride[array]) + (c * column.stride[array])) *
               args.width;
      };
      copy(std::min(tile_rows, row.extent - r), std::min(tile_columns, column.extent - c),
           static_cast<std::byte*>(args.to) + offset(kTo),
           static_cast<const std::byte*>(args.from) + offset(kFrom));
    }
  });
}

// Whether the planes that the loops would take have few elements, or a few short, dense rows.
bool HasSmallPlanes(const CopyArgs& args) {
  const Walk<2>& walk = args.walk;
  if (walk.rank < 3) return false;
  const auto& column = walk.inner();
  const std::optional<int> transposed = TransposedAxis(walk);
  if (transposed && walk.axes[*transposed].extent * column.extent <= kLargestCell) return true;
  const std::int64_t rows = walk.axes[walk.rank - 2].extent;
  return rows * column.extent <= 36 ||
         (rows <= kFewRows && column.extent * args.width < kShortRowBytes &&
          column.stride[kTo] == 1 && column.stride[kFrom] == 1);
}

// Of the outer axes that are long enough for a loop, the one with the shortest steps.
std::optional<int> StackAxis(const Walk<2>& walk) {
  const auto step = [&](int axis) {
    return std::abs(walk.axes[axis].stride[kTo]) + std::abs(walk.axes[axis].stride[kFrom]);
  };
  std::optional<int> best;
  for (int axis = 0; axis < walk.rank - 1; ++axis) {
    if (walk.axes[axis].extent >= kShortestStack && (!best || step(axis) <= step(*best)))
      best = axis;
  }
  return best;
}

// Takes the array as a stack of cells, where a cell is the rows that the short outer axes reach.
// Each call of a loop copies the same row of many cells, so that it has enough to do.
absl::Status CopyCells(CpuStream& stream, const CopyArgs& args, int stack_axis) {
  const auto stack = args.walk.axes[stack_axis];
  const auto column = args.walk.inner();
  absl::InlinedVector<Walk<2>::Offsets, kLargestCell> rows_of_cell = {{}};
  CopyArgs first_rows = args;
  for (int i = args.walk.rank - 2; i >= 0; --i) {
    const auto axis = args.walk.axes[i];
    const std::int64_t rows = std::ssize(rows_of_cell);
    if (i == stack_axis || axis.extent > kLargestCell / rows || axis.extent > kLongestSide)
      continue;
    for (std::int64_t k = 0; k < (axis.extent - 1) * rows; ++k) {
      const auto [to, from] = rows_of_cell[k].of;
      rows_of_cell.push_back({{to + axis.stride[kTo], from + axis.stride[kFrom]}});
    }
    first_rows.walk.axes[i].extent = 1;
  }
  return CopyByTiles(
      stream, first_rows, stack_axis, [&](auto cells, auto columns, auto* to, auto* from) {
        constexpr std::int64_t kCellsInCache = 64;
        for (std::int64_t first = 0; first < cells; first += kCellsInCache) {
          for (const Walk<2>::Offsets& row : rows_of_cell) {
            const auto offset = [&](int array) {
              return ((first * stack.stride[array]) + row.of[array]) * args.width;
            };
            CopyRectangle(args.width, std::min(kCellsInCache, cells - first), columns,
                          to + offset(kTo), {stack.stride[kTo], column.stride[kTo]},
                          from + offset(kFrom), {stack.stride[kFrom], column.stride[kFrom]});
          }
        }
      });
}

}  // namespace

absl::Status CpuStream::Copy(const CopyArgs& args) {
  const Walk<2>& walk = args.walk;
  const auto& column = walk.inner();
  if (const std::optional<int> axis = HasSmallPlanes(args) ? StackAxis(walk) : std::nullopt)
    return CopyCells(*this, args, *axis);
  if (const std::optional<int> axis = TransposedAxis(walk)) {
    return CopyByTiles(*this, args, *axis, [&](auto rows, auto columns, auto* to, auto* from) {
      // Splitting a few channels reads the source in order, so it needs no prefetching from us.
      const bool is_one_stream = rows <= kFewRows && column.stride[kFrom] == rows;
      CopyTransposed(args.width, rows, columns, to, walk.axes[*axis].stride[kTo], from,
                     column.stride[kFrom], /*expects_next=*/!is_one_stream);
    });
  }
  if (walk.rank > 1 && column.extent * args.width < kShortRowBytes &&
      walk.axes[walk.rank - 2].extent > std::min(column.extent, kFewRows)) {
    const auto& row = walk.axes[walk.rank - 2];
    return CopyByTiles(
        *this, args, walk.rank - 2, [&](auto rows, auto columns, auto* to, auto* from) {
          CopyRectangle(args.width, rows, columns, to, {row.stride[kTo], column.stride[kTo]}, from,
                        {row.stride[kFrom], column.stride[kFrom]});
        });
  }
  return CopyByRows(*this, args);
}

}  // namespace tensoryard::cpu
