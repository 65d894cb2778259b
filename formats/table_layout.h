#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/read_options.h"
#include "formats/records.h"

namespace tensoryard::formats {

// Where a table's numbers are, among its titles, headers and labels.
struct TableLayout {
  // Starts at the first row of numbers.
  Records body;
  // The cells of a row. Any after them must be empty.
  std::size_t width = 0;
  // Those to read, from 0.
  std::vector<std::size_t> columns;
  // Those at the left that must be empty.
  std::size_t margin = 0;
  // Whether its rows have labels with no name above them. pandas writes one for every row.
  bool has_index = false;
  // Of each column, or none.
  std::vector<std::string> names;
  std::vector<std::string> notes;
};

// Decides from the first records. Where they could be read in two ways, it fails, with the flag
// that settles it.
absl::StatusOr<TableLayout> FindLayout(const Records& records, const ReadOptions& options);

// The error for a line that starts with a comment's marker, and could be a row.
absl::Status CommentOrRow(const Record& record);

}  // namespace tensoryard::formats
