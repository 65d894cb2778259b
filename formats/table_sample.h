#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "formats/records.h"

namespace tensoryard::formats {

enum class CellKind : std::uint8_t { kEmpty, kGap, kNumber, kText };

struct SampledRow {
  // These read on from the end of the last sampled row, and from past any empty rows after that.
  Records after_last;
  Records before;
  Record record;
  // Without the empty cells at its end.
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

// The first records, but for those that have only separators.
std::vector<SampledRow> SampleRows(Records records);

}  // namespace tensoryard::formats
