#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/backend/index_errors.h"
#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// The structure of a sparse matrix, which may be wrong anywhere. The loops only notice that a row
// is bad, and leave it to ErrorIn to say why.
template <typename Index>
struct RowStructure {
  explicit RowStructure(const CsrMatrix& matrix)
      : indices(static_cast<const Index*>(matrix.a.indices)),
        pointers(static_cast<const Index*>(matrix.pointers)),
        entries(matrix.a.count),
        rows(matrix.rows),
        columns(matrix.a.extent) {}

  // A negative index becomes too large.
  std::uint64_t ColumnAt(std::int64_t k) const {
    return static_cast<std::uint64_t>(std::int64_t{indices[k]});
  }

  bool HasGoodPointers(std::int64_t row) const {
    return pointers[row] >= 0 && pointers[row] <= pointers[row + 1] && pointers[row + 1] <= entries;
  }

  absl::Status ErrorIn(std::int64_t row) const {
    if (!HasGoodPointers(row))
      return BadRowPointers(row, pointers[row], pointers[row + 1], entries);
    for (std::int64_t k = pointers[row]; k < pointers[row + 1]; ++k) {
      if (ColumnAt(k) >= columns) return InRow(row, BadSparseIndex(indices[k], columns));
    }
    return absl::OkStatus();
  }

  // Pointers that never fall give each entry to one row at most, which bounds the work.
  absl::Status CheckPointers(CpuStream& stream) const {
    return stream.TryEachRun({rows, 0.5}, [&](std::int64_t first, std::int64_t count, std::byte*) {
      for (std::int64_t row = first; row < first + count; ++row) {
        if (!HasGoodPointers(row)) return ErrorIn(row);
      }
      return absl::OkStatus();
    });
  }

  // Calls `visit(row, entry, column)` in order, for rows whose pointers have been checked.
  template <typename Visit>
  absl::Status ForEachEntry(const Stream& stream, std::int64_t first_row, std::int64_t end_row,
                            Visit visit) const {
    constexpr std::int64_t kBetweenLooks = 4096;
    const RowStructure own = *this;  // A copy stays in registers, whatever `visit` writes.
    for (std::int64_t row = first_row; row < end_row && !stream.cancelled(); ++row) {
      const std::int64_t end = own.pointers[row + 1];
      for (std::int64_t k = own.pointers[row]; k < end;) {
        for (const std::int64_t stop = std::min(end, k + kBetweenLooks); k < stop; ++k) {
          const std::uint64_t column = own.ColumnAt(k);
          if (column >= own.columns) return ErrorIn(row);
          visit(row, k, column);
        }
        if (k < end && stream.cancelled()) break;
      }
    }
    return stream.CancellationStatus();
  }

  const Index* indices;
  const Index* pointers;
  std::int64_t entries;
  std::int64_t rows;
  std::uint64_t columns;
};

}  // namespace tensoryard::cpu
