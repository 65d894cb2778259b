// Products with sparse matrices, and adding sparse vectors.

#include <algorithm>
#include <numeric>
#include <span>

#include "engine/backend/index_errors.h"
#include "engine/core/status.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/scattered_sums.h"

namespace tensoryard::cpu {
namespace {

template <typename Index>
absl::Status CheckIndices(std::span<const Index> indices, std::int64_t extent) {
  const auto bad = std::ranges::find_if(indices, [&](Index i) { return i < 0 || i >= extent; });
  if (bad == indices.end()) return absl::OkStatus();
  return BadSparseIndex(*bad, extent);
}

// Pointers that never fall give each entry to one row at most, which bounds the work.
template <typename Index>
absl::Status CheckPointers(CpuStream& stream, const CsrArgs& args) {
  const auto* pointers = static_cast<const Index*>(args.pointers);
  return stream.TryEachRun({args.rows, 0.5},
                           [&](std::int64_t first, std::int64_t count, std::byte*) {
                             for (std::int64_t row = first; row < first + count; ++row) {
                               const Index start = pointers[row];
                               const Index end = pointers[row + 1];
                               if (start < 0 || start > end || end > args.a.count) {
                                 return BadRowPointers(row, start, end, args.a.count);
                               }
                             }
                             return absl::OkStatus();
                           });
}

template <typename T, typename Index>
struct CsrRows {
  static constexpr std::int64_t kEntriesAhead = 256;
  static constexpr std::int64_t kLinesAhead = 24;

  // False at an index that is out of range.
  bool Row(std::int64_t row) const {
    T* out = result + (row * width);
    if (width == 1) return Dot(pointers[row], pointers[row + 1], *out);
    std::fill_n(out, width, T{});
    for (std::int64_t k = pointers[row], end = pointers[row + 1]; k < end && !stream->cancelled();
         ++k) {
      if (ColumnAt(k) >= columns) return false;
      PrefetchLineFor(k + kLinesAhead);
      const T factor = values[k];
      const T* __restrict line = x + (ColumnAt(k) * width);
      for (std::int64_t j = 0; j < width; ++j) out[j] = out[j] + (factor * line[j]);
    }
    return true;
  }

  // No processor can guess which line of x comes next.
  void PrefetchLineFor(std::int64_t k) const {
    if (k >= entries || ColumnAt(k) >= columns) return;
    __builtin_prefetch(x + (ColumnAt(k) * width));
  }

  std::uint64_t ColumnAt(std::int64_t k) const {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(indices[k]));
  }

  // Pairwise, down to short runs.
  bool Dot(std::int64_t first, std::int64_t end, T& total) const {
    if (end - first <= 256) return ShortDot(first, end, total);
    if (stream->cancelled()) return true;
    const std::int64_t middle = std::midpoint(first, end);
    T left{};
    T right{};
    const bool valid = Dot(first, middle, left) && Dot(middle, end, right);
    total = left + right;
    return valid;
  }

  bool ShortDot(std::int64_t k, std::int64_t end, T& total) const {
    T sums[4] = {};
    const auto add = [&](std::int64_t entry, T& sum) {
      if (ColumnAt(entry) >= columns) return false;
      sum = sum + (values[entry] * x[ColumnAt(entry)]);
      return true;
    };
    for (; k + 4 <= end; k += 4) {
      __builtin_prefetch(values + k + kEntriesAhead);
      __builtin_prefetch(indices + k + kEntriesAhead);
      if (!(add(k, sums[0]) && add(k + 1, sums[1]) && add(k + 2, sums[2]) && add(k + 3, sums[3])))
        return false;
    }
    for (; k < end; ++k) {
      if (!add(k, sums[0])) return false;
    }
    total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return true;
  }

  const Stream* stream;
  const T* values;
  const Index* indices;
  const Index* pointers;
  std::int64_t entries;
  const T* x;
  std::uint64_t columns;
  std::int64_t width;
  T* result;
};

template <typename T, typename Index>
absl::Status CsrProductAs(CpuStream& stream, const CsrArgs& args) {
  TY_RETURN_IF_ERROR(CheckPointers<Index>(stream, args));
  const CsrRows<T, Index> rows = {&stream,
                                  static_cast<const T*>(args.a.values),
                                  static_cast<const Index*>(args.a.indices),
                                  static_cast<const Index*>(args.pointers),
                                  args.a.count,
                                  static_cast<const T*>(args.x),
                                  static_cast<std::uint64_t>(args.a.extent),
                                  args.width,
                                  static_cast<T*>(args.out)};
  const double each = (1 + (static_cast<double>(args.a.count) / static_cast<double>(args.rows))) *
                      (1 + (static_cast<double>(args.width) / 4));
  return stream.TryEachRun(
      {args.rows, each}, [rows](std::int64_t first, std::int64_t count, std::byte*) {
        for (std::int64_t row = first; row < first + count && !rows.stream->cancelled(); ++row) {
          if (rows.Row(row)) continue;
          const std::span<const Index> own(rows.indices + rows.pointers[row],
                                           rows.indices + rows.pointers[row + 1]);
          return InRow(row, CheckIndices(own, static_cast<std::int64_t>(rows.columns)));
        }
        return absl::OkStatus();
      });
}

template <typename T, typename Index>
absl::Status ScatterAddAs(const Stream& stream, const SparseEntries& entries, T* to) {
  constexpr std::int64_t kStep = 4096;
  for (std::int64_t first = 0; first < entries.count && !stream.cancelled(); first += kStep) {
    const std::span indices(static_cast<const Index*>(entries.indices) + first,
                            std::min(kStep, entries.count - first));
    const std::int64_t added = AddAtIndices(std::span(to, entries.extent), indices,
                                            static_cast<const T*>(entries.values) + first);
    if (added < std::ssize(indices)) return BadSparseIndex(indices[added], entries.extent);
  }
  return stream.CancellationStatus();
}

}  // namespace

absl::Status CpuStream::CsrProduct(const CsrArgs& args) {
  return VisitAccumulator(args.a.dtype, [&]<typename T>(T) {
    return args.a.index_dtype == DType::kInt32 ? CsrProductAs<T, std::int32_t>(*this, args)
                                               : CsrProductAs<T, std::int64_t>(*this, args);
  });
}

absl::Status CpuStream::ScatterAdd(const SparseEntries& entries, void* to) {
  const auto add = [&]<typename T>(T) {
    return entries.index_dtype == DType::kInt32
               ? ScatterAddAs<T, std::int32_t>(*this, entries, static_cast<T*>(to))
               : ScatterAddAs<T, std::int64_t>(*this, entries, static_cast<T*>(to));
  };
  return entries.dtype == DType::kInt32 ? add(std::uint32_t{})
                                        : VisitAccumulator(entries.dtype, add);
}

}  // namespace tensoryard::cpu
