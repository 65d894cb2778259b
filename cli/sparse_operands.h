#pragma once

// A sparse matrix passes through the CLI as the vector of bytes that a name would hold. That
// describes itself, so only what computes on a matrix, stores it or shows it has to know.

#include <optional>
#include <span>
#include <vector>

#include "client/sparse.h"

namespace tensoryard::cli {

// Fails if the array is a sparse matrix, saying that `what` cannot take one.
absl::Status RefuseSparse(std::string_view what, const client::Array& array);

// Gives its mark to each sparse matrix that is stored. Any other change to one is refused.
absl::Status MarkSparse(std::span<client::Change> changes);

// The op convert, on a tensor or on a sparse matrix's values.
absl::StatusOr<client::Array> ConvertValues(const client::Array& array,
                                            const Attributes& attributes);

absl::StatusOr<bool> HasSparse(std::span<const client::Array> operands);
// Runs an op on operands of which some are sparse matrices, or says that it cannot take them.
absl::StatusOr<std::vector<client::Result>> CallWithSparse(std::string_view op,
                                                           std::span<const client::Array> operands,
                                                           const Attributes& attributes);

// For printing: the results, with each sparse matrix as its shape and SciPy's three arrays.
absl::StatusOr<std::vector<client::Result>> WithSparseInParts(
    std::span<const client::Result> results, const client::Session& session);

}  // namespace tensoryard::cli
