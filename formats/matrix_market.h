#pragma once

#include "formats/arrays.h"
#include "formats/output_file.h"

namespace tensoryard::formats {

inline constexpr std::string_view kMatrixMarketMagic = "%%MatrixMarket";

// Reads every layout, field and symmetry as a dense matrix, whose zeros take no memory here.
// Repeated entries add up, and one column gives a vector.
absl::StatusOr<InputArray> ReadMatrixMarket(std::string_view text);

// In the array layout. A vector is one column.
absl::Status WriteMatrixMarket(const OutputArray& array, OutputFile& file);

}  // namespace tensoryard::formats
