#pragma once

// Delimited text.

#include "formats/arrays.h"
#include "formats/output_file.h"
#include "formats/read_options.h"

namespace tensoryard::formats {

// A table of one column gives a vector. The dtype is float64 unless that would change a value.
absl::StatusOr<InputArray> ReadTable(std::string_view text, const ReadOptions& options);

// Writes a scalar, a vector (as one column) or a matrix, with no digit lost.
absl::Status WriteTable(const OutputArray& array, char separator, OutputFile& file);

}  // namespace tensoryard::formats
