#pragma once

// The arrays in which scipy.sparse.save_npz keeps a matrix.

#include <string_view>
#include <vector>

#include "formats/input_group.h"
#include "formats/sparse_entries.h"

namespace tensoryard::formats {

// `format` is the text of the archive's array of that name: csr, csc, coo, bsr or dia.
absl::StatusOr<SparseEntries> ReadScipySparse(const InputGroup& archive, const std::string& format);

// Returns the arrays that SciPy saves for a csr_array. They refer to the matrix, which must be
// sorted by rows.
std::vector<OutputArray> ScipySparseArrays(const SparseEntries& matrix);

}  // namespace tensoryard::formats
