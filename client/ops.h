#pragma once

// The usual ops by name. docs/operations.md describes them, and Call reaches the rest.

#include <complex>
#include <optional>
#include <span>
#include <string>

#include "client/client.h"

namespace tensoryard::client {

absl::StatusOr<Array> Dot(const Array& x, const Array& y, std::optional<DType> dtype = {});
absl::StatusOr<Array> Matmul(const Array& a, const Array& b, std::optional<DType> dtype = {});

// The optional arguments of Gemv, which computes alpha * a @ x + beta * y.
struct GemvOptions {
  std::optional<Array> y;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  bool trans = false;
  std::optional<DType> dtype;
};
absl::StatusOr<Array> Gemv(const Array& a, const Array& x, const GemvOptions& options = {});

struct SvdFactors {
  Array u;
  Array s;
  Array vh;
};
absl::StatusOr<SvdFactors> Svd(const Array& a, bool full_matrices = false);
absl::StatusOr<Array> SingularValues(const Array& a);
absl::StatusOr<SvdFactors> TruncatedSvd(const Array& a, std::int64_t k, std::int64_t seed = 0);

absl::StatusOr<Array> Add(const Array& a, const Array& b);
absl::StatusOr<Array> Concat(std::span<const Array> parts, std::int64_t axis = 0);
absl::StatusOr<Array> Convert(const Array& x, DType dtype, bool saturate = false);

// `settings` holds the codec's own attribute, as in {{"tolerance", 1e-3}}.
absl::StatusOr<Array> Compress(const Array& x, const std::string& codec = "zstd",
                               Attributes settings = {});
// A compressed tensor, and the original minus what that decodes to.
struct Compressed {
  Array blob;
  Array residual;
};
absl::StatusOr<Compressed> CompressWithResidual(const Array& x, const std::string& codec,
                                                Attributes settings = {});
absl::StatusOr<Array> Decompress(const Array& blob);

}  // namespace tensoryard::client
