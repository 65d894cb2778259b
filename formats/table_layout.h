#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/read_options.h"
#include "formats/records.h"

namespace tensoryard::formats {

// Where a table's numbers are, among its titles, headers and labels.
struct TableLayout {
  // The records from the first row of numbers on.
  Records body;
  // The number of cells in a row. Any further cells must be empty.
  std::size_t width = 0;
  // The columns to read, counted from 0.
  std::vector<std::size_t> columns;
  // The number of columns at the left that must be empty.
  std::size_t margin = 0;
  // Whether the rows have labels with no name above them. pandas writes one for every row.
  bool has_index = false;
  // The name of each column, or empty if the table names none.
  std::vector<std::string> names;
  std::vector<std::string> notes;
};

// Works the layout out from the first records. If they could be read in two ways, it fails, and
// names the flag that settles it.
absl::StatusOr<TableLayout> FindLayout(const Records& records, const ReadOptions& options);

// The error for a line that starts with a comment's marker, and could be a row.
absl::Status CommentOrRow(const Record& record);

}  // namespace tensoryard::formats
