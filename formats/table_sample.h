#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "formats/records.h"

namespace tensoryard::formats {

enum class CellKind : std::uint8_t { kEmpty, kGap, kNumber, kText };

// One of a table's first rows, with the kind of each of its cells.
struct SampledRow {
  // Readers that resume just after the previous sampled row, and just before this one. They differ
  // by any empty rows in between.
  Records after_last;
  Records before;
  Record record;
  // The kind of each cell, leaving out the empty cells at the row's end.
  std::vector<CellKind> kinds;

  std::size_t width() const { return kinds.size(); }
  CellKind kind(std::size_t column) const {
    return column < width() ? kinds[column] : CellKind::kEmpty;
  }
  std::string_view cell(std::size_t column) const {
    return column < width() ? record.fields[column] : "";
  }
  bool has(CellKind wanted) const { return std::ranges::find(kinds, wanted) != kinds.end(); }
};

inline bool IsEmptyColumn(std::span<const SampledRow> rows, std::size_t column) {
  return std::ranges::all_of(rows, [&](auto& row) { return row.kind(column) == CellKind::kEmpty; });
}

// Returns the first records, except for those that have only separators.
std::vector<SampledRow> SampleRows(Records records);

}  // namespace tensoryard::formats
