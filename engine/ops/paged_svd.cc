// The first pass finds the triangle R of a QR factorization, whose right singular vectors are the
// matrix's own. The second multiplies the matrix by the leading ones, which gives the left vectors.

#include "engine/ops/paged_svd.h"

#include "engine/memory/paging.h"
#include "engine/ops/composer.h"
#include "engine/ops/matrices.h"
#include "engine/ops/multiply.h"
#include "engine/ops/paged_products.h"
#include "engine/ops/svd.h"
#include "engine/ops/tall_qr.h"

namespace tensoryard {
namespace {

absl::StatusOr<Tensor> TriangleOf(const Executor& executor, const Tensor& tall) {
  TY_ASSIGN_OR_RETURN(const Tensor ready, ReadyToFactor(executor, tall));
  TY_ASSIGN_OR_RETURN(const std::optional<TallQr> quick, CholeskyQr(executor, ready));
  if (quick) return quick->r;
  Composer c(executor);
  return c.Stored(c.All("qr", {c.Given(ready)})[1]);
}

// The triangle of two halves is that of their triangles, one above the other.
absl::StatusOr<Tensor> TriangleByHalves(const Executor& executor, const Tensor& a,
                                        const std::optional<Tensor>& basis) {
  const std::int64_t rows = a.shape()[0];
  const std::int64_t width = basis ? basis->shape()[1] : a.shape()[1];
  // The rows of a transposed name lie apart, and long parts waste less of each block.
  const std::int64_t most = OutermostAxis(a) == 0
                                ? PartBytes(executor)
                                : std::max(PartBytes(executor), MemoryCapacity(executor) / 16);
  if (rows >= 4 * width && a.byte_size() > most) {
    TY_ASSIGN_OR_RETURN(const Tensor upper,
                        TriangleByHalves(executor, a.Part(0, 0, rows / 2), basis));
    TY_ASSIGN_OR_RETURN(const Tensor lower,
                        TriangleByHalves(executor, a.Part(0, rows / 2, rows), basis));
    Composer c(executor);
    TY_ASSIGN_OR_RETURN(const Tensor both, c.Stored(c.Concat({c.Given(upper), c.Given(lower)}, 0)));
    return TriangleOf(executor, both);
  }
  const auto multiply = [&](const Tensor& left, const Tensor& right) {
    return Matmul(executor, left, right, right.dtype());
  };
  TY_ASSIGN_OR_RETURN(const Tensor part,
                      basis ? MultiplyInParts(executor, a, *basis, basis->dtype(), multiply)
                            : ReadOnce(executor, a));
  return TriangleOf(executor, part);
}

}  // namespace

absl::StatusOr<Tensors> LeadingSvdInPasses(const Executor& executor, const Tensor& a,
                                           const std::optional<Tensor>& basis, std::int64_t rank) {
  TY_ASSIGN_OR_RETURN(const Tensor triangle, TriangleByHalves(executor, a, basis));
  TY_ASSIGN_OR_RETURN(const Tensors small, LeadingSvd(executor, triangle, rank));
  Composer c(executor);
  Term directions = c.Adjoint(c.Given(small[2]));
  if (basis) directions = c("matmul", {c.Given(*basis), directions});
  TY_ASSIGN_OR_RETURN(const Tensor right, c.Stored(directions));
  TY_ASSIGN_OR_RETURN(const Tensor image, Matmul(executor, a, right, right.dtype()));
  // Factoring the image, and not just scaling its columns, keeps them orthonormal.
  TY_ASSIGN_OR_RETURN(Tensors factors, LeadingSvd(executor, image, rank));
  TY_ASSIGN_OR_RETURN(factors[2],
                      c.Stored(c("matmul", {c.Given(factors[2]), c.Adjoint(directions)})));
  return factors;
}

}  // namespace tensoryard
