#pragma once

#include <string_view>

#include "engine/core/host_array.h"
#include "formats/files.h"

namespace tensoryard::formats {

// Reads lines of numbers between commas, skipping blank lines and lines that start with "# ". One
// column gives a vector. The dtype is float64 unless that would change a value.
absl::StatusOr<HostArray> ParseCsv(std::string_view text);

// Writes a scalar, a vector (as one column) or a matrix that is not empty, with no digit lost.
absl::Status WriteCsv(const HostArray& array, OutputFile& file);

}  // namespace tensoryard::formats
