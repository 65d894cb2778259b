#pragma once

#include "formats/arrays.h"
#include "formats/output_file.h"

namespace tensoryard::formats {

// The banner may have lost one of its two percent signs, as it does in a call of printf.
bool LooksLikeMatrixMarket(std::string_view text);

// Reads every layout, field and symmetry as a dense matrix, whose zeros take no memory here.
// Repeated entries add up, and one column gives a vector. Integers are int64, or uint64 if one of
// them needs that.
absl::StatusOr<InputArray> ReadMatrixMarket(std::string_view text);

// In the array layout. A vector is one column.
absl::Status WriteMatrixMarket(const OutputArray& array, OutputFile& file);

}  // namespace tensoryard::formats
