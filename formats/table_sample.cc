#include "formats/table_sample.h"

#include "formats/cells.h"
#include "formats/dialect.h"

namespace tensoryard::formats {

std::vector<SampledRow> SampleRows(Records records) {
  std::vector<SampledRow> rows;
  for (SampledRow row = {records}; rows.size() < kSampledRecords && records.Next(row.record);
       row = {records}) {
    for (const std::string_view cell : row.record.fields) {
      row.kinds.push_back(cell.empty()                                      ? CellKind::kEmpty
                          : IsNumber(cell)                                  ? CellKind::kNumber
                          : IsGap(cell) || StartsWithSpreadsheetError(cell) ? CellKind::kGap
                                                                            : CellKind::kText);
    }
    while (!row.kinds.empty() && row.kinds.back() == CellKind::kEmpty) row.kinds.pop_back();
    if (row.width() > 0 || row.record.fields.size() == 1) rows.push_back(row);
  }
  return rows;
}

}  // namespace tensoryard::formats
