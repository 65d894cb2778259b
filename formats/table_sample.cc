#include "formats/table_sample.h"

#include "formats/cells.h"
#include "formats/dialect.h"

namespace tensoryard::formats {

std::vector<SampledRow> SampleRows(Records records) {
  std::vector<SampledRow> rows;
  Records after_last = records;
  while (rows.size() < kSampledRecords) {
    SampledRow row = {.after_last = after_last, .before = records};
    if (!records.Next(row.record)) break;
    for (const std::string_view cell : row.record.fields) {
      row.kinds.push_back(cell.empty()     ? CellKind::kEmpty
                          : IsNumber(cell) ? CellKind::kNumber
                          : IsGap(cell)    ? CellKind::kGap
                                           : CellKind::kText);
    }
    while (!row.kinds.empty() && row.kinds.back() == CellKind::kEmpty) row.kinds.pop_back();
    if (row.width() == 0 && row.record.fields.size() > 1) continue;
    rows.push_back(std::move(row));
    after_last = records;
  }
  return rows;
}

}  // namespace tensoryard::formats
