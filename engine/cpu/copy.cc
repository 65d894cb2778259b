#include <algorithm>
#include <cstddef>
#include <optional>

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

// Whether the copy is of a long stack of planes that have few elements, or a few short, dense rows.
bool HasSmallPlanes(const CopyArgs& args) {
  const Walk<2>& walk = args.walk;
  if (walk.rank < 3 || walk.axes[walk.rank - 3].extent < 16) return false;
  const std::int64_t rows = walk.axes[walk.rank - 2].extent;
  const auto& column = walk.inner();
  return rows * column.extent <= 36 ||
         (rows <= kFewRows && column.extent * args.width < kShortRowBytes &&
          column.stride[kTo] == 1 && column.stride[kFrom] == 1);
}

// For a stack of small planes, the loops run along the stack.
absl::Status CopySmallPlanes(CpuStream& stream, const CopyArgs& args) {
  const int middle = args.walk.rank - 2;
  const auto stack = args.walk.axes[middle - 1];
  const auto row = args.walk.axes[middle];
  const auto column = args.walk.inner();
  CopyArgs first_rows = args;
  first_rows.walk.axes[middle] = column;
  --first_rows.walk.rank;
  return CopyByTiles(
      stream, first_rows, middle - 1, [&](auto planes, auto columns, auto* to, auto* from) {
        constexpr std::int64_t kPlanesInCache = 64;
        for (std::int64_t first = 0; first < planes; first += kPlanesInCache) {
          for (std::int64_t i = 0; i < row.extent; ++i) {
            const auto offset = [&](int array) {
              return ((first * stack.stride[array]) + (i * row.stride[array])) * args.width;
            };
            CopyRectangle(args.width, std::min(kPlanesInCache, planes - first), columns,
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
  if (HasSmallPlanes(args)) return CopySmallPlanes(*this, args);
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
