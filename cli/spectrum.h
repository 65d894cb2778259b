#pragma once

#include <string>
#include <vector>

#include "client/sparse.h"

namespace tensoryard::cli {

// A matrix's singular values, and how much of its sum of squares each explains.
struct Spectrum {
  std::vector<double> values;
  std::vector<double> shares;
};

// Subtracts each column's mean, in the dtype that svd would factor the matrix in. The shares of the
// result's spectrum are then those of the variance in PCA.
absl::StatusOr<client::Array> Centered(client::Array matrix);

// `s` holds the singular values of `matrix`, or only the largest ones.
absl::StatusOr<Spectrum> SpectrumOf(const client::Array& matrix, const client::Array& s);
// The same for a packed sparse matrix, which this downloads. `s` may be of its centred columns.
absl::StatusOr<Spectrum> SparseSpectrumOf(const client::Array& packed, const SparseLayout& layout,
                                          bool centered, const client::Array& s);

std::string SpectrumAsBars(const Spectrum& spectrum, int columns);
std::string SpectrumAsSvg(const Spectrum& spectrum);

}  // namespace tensoryard::cli
