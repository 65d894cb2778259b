// Products with sparse matrices, and their transposes.

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/backend/device.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/row_dots.h"
#include "engine/cpu/row_structure.h"

namespace tensoryard::cpu {
namespace {

// Roughly.
double NanosecondsPerRow(const CsrArgs& args) {
  return (1 + (static_cast<double>(args.a.count) / static_cast<double>(args.rows))) *
         (1 + (static_cast<double>(args.width) / 4));
}

// A task that finds a pointer falling stops the later ones, which bounds the work.
template <typename T, typename Index, typename Line>
absl::Status CsrTimesNarrow(CpuStream& stream, const CsrArgs& args) {
  const RowDots<T, Index, Line> a = {RowStructure<Index>(args), &stream,
                                     static_cast<const T*>(args.a.values),
                                     static_cast<const Line*>(args.x)};
  const auto multiply = [&](std::int64_t first, std::int64_t count, std::byte*) {
    const std::int64_t reached = a.Multiply(a, first, first + count, static_cast<Line*>(args.out));
    return reached == first + count ? absl::OkStatus() : a.ErrorIn(reached);
  };
  return stream.TryEachRun({args.rows, NanosecondsPerRow(args)}, multiply);
}

template <typename T>
void AddMultiple(T* __restrict to, T factor, const T* __restrict line, std::int64_t width) {
  for (std::int64_t j = 0; j < width; ++j) to[j] = to[j] + (factor * line[j]);
}

template <typename T, typename Index>
absl::Status CsrTimesMatrix(CpuStream& stream, const CsrArgs& args) {
  constexpr std::int64_t kLinesAhead = 24;
  const RowStructure<Index> a(args);
  TY_RETURN_IF_ERROR(a.CheckPointers(stream));
  const auto* values = static_cast<const T*>(args.a.values);
  const auto* x = static_cast<const T*>(args.x);
  const std::int64_t width = args.width;
  const auto multiply = [&](std::int64_t first, std::int64_t count, std::byte*) {
    for (std::int64_t row = first; row < first + count; ++row) {
      T* const out = static_cast<T*>(args.out) + (row * width);
      std::fill_n(out, width, T{});
      for (std::int64_t k = a.pointers[row], end = a.pointers[row + 1];
           k < end && !stream.cancelled(); ++k) {
        if (a.ColumnAt(k) >= a.columns) return a.ErrorIn(row);
        // No processor can guess which line of x comes next.
        if (k + kLinesAhead < a.entries && a.ColumnAt(k + kLinesAhead) < a.columns)
          __builtin_prefetch(x + (a.ColumnAt(k + kLinesAhead) * width));
        AddMultiple(out, values[k], x + (a.ColumnAt(k) * width), width);
      }
    }
    return absl::OkStatus();
  };
  return stream.TryEachRun({args.rows, NanosecondsPerRow(args)}, multiply);
}

// Any row may add to any output, so each part of the rows has sums of its own. The sizes alone set
// the parts, which makes the bits the same on any number of threads. Their sums take at most half
// of what the values do.
std::int64_t PartsOfTransposedProduct(const CsrArgs& args) {
  constexpr std::int64_t kMostParts = 8;
  const std::int64_t outputs = std::max<std::int64_t>(args.a.extent * args.width, 1);
  const std::int64_t parts = std::min(
      {kMostParts, 1 + (args.a.count / outputs / 2), args.a.count / Threshold(64 * kKiB, 16)});
  // Cores mostly come in powers of two.
  return std::bit_floor<std::uint64_t>(std::max<std::int64_t>(parts, 1));
}

template <typename T, typename Index>
absl::Status TransposedCsrProduct(CpuStream& stream, const CsrArgs& args) {
  const RowStructure<Index> a(args);
  TY_RETURN_IF_ERROR(a.CheckPointers(stream));
  const std::int64_t width = args.width;
  const std::int64_t outputs = args.a.extent * width;
  const std::int64_t parts = PartsOfTransposedProduct(args);
  const std::int64_t part_bytes = outputs * std::int64_t{sizeof(T)};
  Block spare;
  if (parts > 1 && outputs > 0) {
    TY_ASSIGN_OR_RETURN(spare, stream.device().Allocate((parts - 1) * part_bytes, stream));
    TY_RETURN_IF_ERROR(stream.Zero(spare.get(), (parts - 1) * part_bytes));
  }
  TY_RETURN_IF_ERROR(stream.Zero(args.out, part_bytes));
  const auto sums_of = [&](std::int64_t part) {
    return part == 0 ? static_cast<T*>(args.out)
                     : reinterpret_cast<T*>(spare.get()) + ((part - 1) * outputs);
  };
  const auto first_row_of = [&](std::int64_t part) -> std::int64_t {
    if (part == parts) return a.rows;
    return std::lower_bound(a.pointers, a.pointers + a.rows, a.entries / parts * part) - a.pointers;
  };

  // The columns of a wide x are shared out too, in bands.
  const std::int64_t band = Threshold(512 / sizeof(T), 2);
  const std::int64_t bands = std::max<std::int64_t>(CeilDiv(width, band), 1);
  const auto* values = static_cast<const T*>(args.a.values);
  TY_RETURN_IF_ERROR(stream.TryEach(parts * bands, 0, [&](std::int64_t task, std::byte*) {
    const std::int64_t part = task / bands;
    const std::int64_t skipped = task % bands * band;
    const std::int64_t length = std::min(band, width - skipped);
    T* const sums = sums_of(part) + skipped;
    const T* const x = static_cast<const T*>(args.x) + skipped;
    const auto add_all = [&](auto add) {
      return a.ForEachEntry(stream, first_row_of(part), first_row_of(part + 1), add);
    };
    if (width == 1) {
      return add_all([=](std::int64_t row, std::int64_t k, std::uint64_t column) {
        sums[column] = sums[column] + (values[k] * x[row]);
      });
    }
    return add_all([=](std::int64_t row, std::int64_t k, std::uint64_t column) {
      AddMultiple(sums + (column * width), values[k], x + (row * width), length);
    });
  }));
  if (parts == 1) return absl::OkStatus();
  return stream.ForEachRange(outputs, sizeof(T), [&](std::int64_t first, std::int64_t count) {
    T* const total = sums_of(0);
    for (std::int64_t part = 1; part < parts; ++part) {
      const T* const more = sums_of(part);
      for (std::int64_t i = first; i < first + count; ++i) total[i] = total[i] + more[i];
    }
  });
}

template <typename T, typename Index>
absl::Status CsrProductAs(CpuStream& stream, const CsrArgs& args) {
  if (args.transpose) return TransposedCsrProduct<T, Index>(stream, args);
  if (args.rows == 0) return absl::OkStatus();
  if (args.width == 1) return CsrTimesNarrow<T, Index, T>(stream, args);
  if constexpr (std::is_floating_point_v<T>) {
    if (args.width == 2) return CsrTimesNarrow<T, Index, NarrowLine<T, 2>>(stream, args);
    if (args.width == 3) return CsrTimesNarrow<T, Index, NarrowLine<T, 3>>(stream, args);
    if (args.width == 4) return CsrTimesNarrow<T, Index, NarrowLine<T, 4>>(stream, args);
  }
  return CsrTimesMatrix<T, Index>(stream, args);
}

// A counting sort. While the entries are placed, pointer c + 1 says where column c's next one goes,
// so it ends up at the start of the column after.
template <typename T, typename Index>
absl::Status CsrTransposeAs(CpuStream& stream, const CsrTransposeArgs& args) {
  const RowStructure<Index> a(args);
  TY_RETURN_IF_ERROR(a.CheckPointers(stream));
  TY_RETURN_IF_ERROR(stream.Zero(args.out_pointers, (args.a.extent + 1) * sizeof(Index)));
  Index* const next = static_cast<Index*>(args.out_pointers) + 1;
  TY_RETURN_IF_ERROR(
      a.ForEachEntry(stream, 0, a.rows,
                     [=](std::int64_t, std::int64_t, std::uint64_t column) { ++next[column]; }));
  Index used = 0;
  for (std::int64_t column = 0; column < args.a.extent && !stream.cancelled(); ++column)
    used += std::exchange(next[column], used);
  TY_RETURN_IF_ERROR(stream.CancellationStatus());

  const auto* values = static_cast<const T*>(args.a.values);
  auto* out_values = static_cast<T*>(args.out_values);
  auto* out_indices = static_cast<Index*>(args.out_indices);
  TY_RETURN_IF_ERROR(stream.Zero(out_values + used, (a.entries - used) * sizeof(T)));
  TY_RETURN_IF_ERROR(stream.Zero(out_indices + used, (a.entries - used) * sizeof(Index)));
  return a.ForEachEntry(stream, 0, a.rows,
                        [=](std::int64_t row, std::int64_t k, std::uint64_t column) {
                          const Index place = next[column]++;
                          out_values[place] = values[k];
                          out_indices[place] = static_cast<Index>(row);
                        });
}

}  // namespace

absl::Status CpuStream::CsrProduct(const CsrArgs& args) {
  return VisitAccumulator(args.a.dtype, [&]<typename T>(T) {
    return args.a.index_dtype == DType::kInt32 ? CsrProductAs<T, std::int32_t>(*this, args)
                                               : CsrProductAs<T, std::int64_t>(*this, args);
  });
}

absl::Status CpuStream::CsrTranspose(const CsrTransposeArgs& args) {
  return VisitWidth(ItemSize(args.a.dtype), [&]<typename T>(T) {
    return args.a.index_dtype == DType::kInt32 ? CsrTransposeAs<T, std::int32_t>(*this, args)
                                               : CsrTransposeAs<T, std::int64_t>(*this, args);
  });
}

}  // namespace tensoryard::cpu
