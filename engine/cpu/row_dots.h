#pragma once

// The products of a sparse matrix's rows with a vector, or with a few side by side.

#include <numeric>
#include <type_traits>

#include "engine/cpu/row_structure.h"

namespace tensoryard::cpu {

// A row of a dense matrix that is so narrow that its sums can stay in registers. The matrix is then
// multiplied in little more than the time of a vector.
template <typename T, int kWidth>
struct NarrowLine {
  friend NarrowLine operator+(NarrowLine a, const NarrowLine& b) {
#pragma GCC unroll 4
    for (int i = 0; i < kWidth; ++i) a.of[i] += b.of[i];
    return a;
  }
  friend NarrowLine operator*(T factor, NarrowLine a) {
#pragma GCC unroll 4
    for (int i = 0; i < kWidth; ++i) a.of[i] *= factor;
    return a;
  }

  T of[kWidth];
};

// `Line` is T, or a NarrowLine of it.
template <typename T, typename Index, typename Line>
struct RowDots : RowStructure<Index> {
  using RowStructure<Index>::ColumnAt;
  using RowStructure<Index>::columns;
  using RowStructure<Index>::entries;
  using RowStructure<Index>::pointers;

  // Returns the first bad row, or `end_row`. The pointers are checked on the way, since for short
  // rows a pass of its own would add a fifth to the time. The matrix is a copy, so that its fields
  // stay in registers.
  [[gnu::noinline]] static std::int64_t Multiply(const RowDots a, std::int64_t row,
                                                 std::int64_t end_row, Line* __restrict out) {
    while (row < end_row && a.HasGoodPointers(row)) {
      const std::int64_t first = a.pointers[row];
      const std::int64_t end = a.pointers[row + 1];
      if (end - first <= kShortRow) {
        if (!a.ShortRows<kShortRow>(end - first, row, end_row, out)) break;
      } else if (end - first <= kLongestRun ? a.FourSums(first, end, out[row])
                                            : Pairwise(a, first, end, out[row])) {
        ++row;
      } else {
        break;
      }
    }
    return row;
  }

  // Real rows of each length up to this have a loop of their own.
  static constexpr int kShortRow = std::is_floating_point_v<T> ? 9 : 0;
  static constexpr std::int64_t kLongestRun = 256;
  static constexpr std::int64_t kEntriesAhead = 256;

  // The functions below return false at an index that is out of range.

  [[gnu::always_inline]] bool Add(std::int64_t k, Line& sum) const {
    if (ColumnAt(k) >= columns) [[unlikely]]
      return false;
    sum = sum + (values[k] * x[ColumnAt(k)]);
    return true;
  }

  // Advances `row` for as long as the rows have this length. The rows of a grid's or a mesh's
  // matrix mostly have one, and not asking at each entry whether it was the last saves a quarter.
  template <int kLength>
  [[gnu::always_inline]] bool ShortRows(std::int64_t length, std::int64_t& row,
                                        std::int64_t end_row, Line* __restrict out) const {
    if constexpr (kLength > 0) {
      if (length != kLength) return ShortRows<kLength - 1>(length, row, end_row, out);
    }
    std::int64_t k = pointers[row];
    do {
      Line sum{};
#pragma GCC unroll 9
      for (int i = 0; i < kLength; ++i) {
        if (!Add(k + i, sum)) return false;
      }
      out[row++] = sum;
      k += kLength;
    } while (row < end_row && pointers[row + 1] == k + kLength && k + kLength <= entries);
    return true;
  }

  [[gnu::always_inline]] bool FourSums(std::int64_t k, std::int64_t end, Line& total) const {
    Line sums[4] = {};
    for (; k + 4 <= end; k += 4) {
      __builtin_prefetch(values + k + kEntriesAhead);
      __builtin_prefetch(this->indices + k + kEntriesAhead);
      if (!(Add(k, sums[0]) && Add(k + 1, sums[1]) && Add(k + 2, sums[2]) && Add(k + 3, sums[3])))
        return false;
    }
    for (; k < end; ++k) {
      if (!Add(k, sums[0])) return false;
    }
    total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return true;
  }

  [[gnu::noinline]] static bool Pairwise(const RowDots a, std::int64_t first, std::int64_t end,
                                         Line& total) {
    if (end - first <= kLongestRun) return a.FourSums(first, end, total);
    if (a.stream->cancelled()) return true;
    const std::int64_t middle = std::midpoint(first, end);
    Line left{};
    Line right{};
    const bool valid = Pairwise(a, first, middle, left) && Pairwise(a, middle, end, right);
    total = left + right;
    return valid;
  }

  const Stream* stream;
  const T* values;
  const Line* x;
};

}  // namespace tensoryard::cpu
