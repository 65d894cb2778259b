#pragma once

#include "formats/input_group.h"
#include "formats/output_file.h"

namespace tensoryard::formats {

// The banner may have lost one of its two percent signs, as it does in a call of printf.
bool LooksLikeMatrixMarket(std::string_view text);

// Reads every layout, field and symmetry. A coordinate file gives a sparse matrix, whose repeated
// entries add up. Integers are int64, or uint64 if one of them needs that.
absl::StatusOr<InputGroup> ReadMatrixMarket(std::string_view text);

// Writes the format's dense "array" layout. A vector becomes one column.
absl::Status WriteMatrixMarket(const OutputArray& array, OutputFile& file);
// In the coordinate layout.
absl::Status WriteMatrixMarket(const SparseEntries& matrix, OutputFile& file);

}  // namespace tensoryard::formats
