// Power iteration keeps only its last block. Keeping them all, as here, reaches the same error in
// fewer passes over the matrix (Musco and Musco, 2015).

#include "engine/ops/truncated_svd.h"

#include <cmath>

#include "engine/core/status.h"
#include "engine/memory/paging.h"
#include "engine/ops/matrices.h"
#include "engine/ops/multiply.h"
#include "engine/ops/paged_svd.h"
#include "engine/ops/svd.h"
#include "engine/ops/tall_qr.h"

namespace tensoryard {
namespace {

// SplitMix64's output function, which makes random bits of a counter.
std::uint64_t Scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Columns of about unit length, the same on every device. No value is zero.
absl::StatusOr<Tensor> RandomColumns(const Executor& executor, const TensorType& type,
                                     std::uint64_t seed) {
  TY_ASSIGN_OR_RETURN(const Tensor drawn,
                      executor.OnHost().Allocate({.dtype = DType::kFloat32, .shape = type.shape}));
  const auto scale = static_cast<float>(0x1p-31 / std::sqrt(type.shape[0]));
  auto* values = reinterpret_cast<float*>(drawn.host_data());
  std::uint64_t counter = Scrambled(seed);
  for (float& value : std::span(values, drawn.element_count())) {
    counter += 0x9e3779b97f4a7c15;
    value = static_cast<float>(static_cast<std::int32_t>(Scrambled(counter)) | 1) * scale;
  }
  return executor.Dense(drawn, type.dtype);
}

// Columns of about unit length that span those of `a`. Multiplying by them, and not by `a`, keeps
// the singular values from being squared.
absl::StatusOr<Tensor> WellScaledBasis(const Executor& executor, const Tensor& a) {
  TY_ASSIGN_OR_RETURN(std::optional<TallQr> qr, CholeskyQr(executor, a));
  if (qr) return qr->basis;
  TY_ASSIGN_OR_RETURN(const TallQr householder, HouseholderQr(executor, a, /*wants_q=*/true));
  return householder.basis;
}

absl::StatusOr<Tensors> ExactLeadingSvd(const Executor& executor, const Tensor& a,
                                        std::int64_t rank) {
  return a.is_paged() ? LeadingSvdInPasses(executor, a, std::nullopt, rank)
                      : LeadingSvd(executor, a, rank);
}

// The matrix is either ReadyToFactor, or paged and to be read part by part.
absl::StatusOr<Tensors> TallTruncatedSvd(const Executor& executor, const Tensor& a,
                                         const Truncation& truncation) {
  const DType dtype = FactorDType(a.dtype());
  const std::int64_t m = a.shape()[0];
  const std::int64_t n = a.shape()[1];
  const std::int64_t block = truncation.rank + truncation.oversamples;
  const std::int64_t width = block * (truncation.iterations + 1);
  // The iteration holds up to three blocks of long columns, where two passes would hold none.
  const bool has_room =
      !a.is_paged() || m * block <= MemoryCapacity(executor) / 6 / ItemSize(dtype);
  if (2 * width > n || (!has_room && 16 * n * n < m * block))
    return ExactLeadingSvd(executor, a, truncation.rank);

  // Throughout, image = a @ basis, and the basis is orthonormal. For a paged matrix the image may
  // not fit either, so it is not kept.
  TY_ASSIGN_OR_RETURN(const Tensor basis, executor.Allocate({.dtype = dtype, .shape = {n, width}}));
  TY_ASSIGN_OR_RETURN(const Tensor image,
                      executor.Allocate({.dtype = dtype, .shape = {m, a.is_paged() ? 0 : width}}));
  TY_ASSIGN_OR_RETURN(
      Tensor left, RandomColumns(executor, {.dtype = dtype, .shape = {m, block}}, truncation.seed));
  for (std::int64_t first = 0; first < width; first += block) {
    TY_ASSIGN_OR_RETURN(const Tensor next, AdjointProduct(executor, a, left));
    if (first == 0) {
      // This shows NaN, Inf or an extreme scale without a pass of its own.
      TY_ASSIGN_OR_RETURN(const Tensor dense, executor.Dense(next, dtype));
      TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(dense));
      if (!IsModerate(dtype, largest)) return ExactLeadingSvd(executor, a, truncation.rank);
    }
    // Householder gives new orthogonal directions even where `next` holds none.
    const Tensor newest = ColumnsOf(basis, first, block);
    TY_RETURN_IF_ERROR(executor.Assign(newest, next));
    TY_ASSIGN_OR_RETURN(const TallQr qr,
                        HouseholderQr(executor, ColumnsOf(basis, 0, first + block), true));
    TY_RETURN_IF_ERROR(executor.Assign(newest, ColumnsOf(qr.basis, first, block)));
    if (a.is_paged() && first + block == width) break;
    TY_ASSIGN_OR_RETURN(left, Matmul(executor, a, newest, dtype));
    if (!a.is_paged()) TY_RETURN_IF_ERROR(executor.Assign(ColumnsOf(image, first, block), left));
    if (first + block < width) {
      TY_ASSIGN_OR_RETURN(left, WellScaledBasis(executor, left));
    }
  }

  if (a.is_paged()) {
    left = image;  // This frees the last block.
    return LeadingSvdInPasses(executor, a, basis, truncation.rank);
  }
  TY_ASSIGN_OR_RETURN(Tensors factors, LeadingSvd(executor, image, truncation.rank));
  // vh = small_vh @ adjoint(basis), which is the transpose of conj(basis) @ transpose(small_vh).
  TY_ASSIGN_OR_RETURN(const Tensor v,
                      AdjointProduct(executor, basis.Transposed(), factors[2].Transposed()));
  factors[2] = v.Transposed();
  return factors;
}

absl::StatusOr<Tensors> AnyTruncatedSvd(const Executor& executor, const Tensor& a,
                                        const Truncation& truncation) {
  if (a.shape()[0] >= a.shape()[1]) return TallTruncatedSvd(executor, a, truncation);
  return OfTranspose(TallTruncatedSvd(executor, a.Transposed(), truncation));
}

absl::StatusOr<Tensors> WholeTruncatedSvd(const Executor& executor, const Tensor& a,
                                          const Truncation& truncation) {
  TY_ASSIGN_OR_RETURN(const Tensor ready, ReadyToFactor(executor, a));
  return AnyTruncatedSvd(executor, ready, truncation);
}

}  // namespace

absl::StatusOr<Tensors> TruncatedSvd(const Executor& executor, const Tensor& a,
                                     const Truncation& truncation) {
  if (IsWorthTakingWhole(executor, a)) {
    absl::StatusOr<Tensors> factors = WholeTruncatedSvd(executor, a, truncation);
    if (!a.is_paged() || !absl::IsResourceExhausted(factors.status())) return factors;
  }
  return AnyTruncatedSvd(executor, a, truncation);
}

}  // namespace tensoryard
