#include "engine/ops/tall_qr.h"

#include "engine/core/status.h"
#include "engine/ops/matrices.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

absl::StatusOr<Tensor> DenseGram(const Executor& executor, const Tensor& a) {
  TY_ASSIGN_OR_RETURN(const Tensor gram, AdjointProduct(executor, a, a));
  return executor.Dense(gram, gram.dtype());
}

// Overwrites `gram` with the upper triangle r of adjoint(r) @ r, if there is one. Read as
// column-major, those two are the conjugate of `gram` and its lower factor.
absl::StatusOr<bool> FactorGram(const Executor& executor, const Tensor& gram) {
  TY_ASSIGN_OR_RETURN(std::byte * data, executor.Data(gram));
  TY_ASSIGN_OR_RETURN(
      const FirstFailure failure,
      executor.stream().Cholesky({.dtype = gram.dtype(), .n = gram.shape()[0], .a = data}));
  return !failure;
}

// Overwrites the dense `x` with x @ inverse(upper). FactorGram leaves no zero on the diagonal.
absl::Status DivideByUpper(const Executor& executor, const Tensor& x, const Tensor& upper) {
  SolveArgs args = {.form = SolveArgs::Form::kLower,
                    .a = {.dtype = x.dtype(), .batch = 1, .n = x.shape()[1]},
                    .columns = x.shape()[0]};
  TY_ASSIGN_OR_RETURN(args.a.data, executor.Data(upper));
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x));
  return executor.stream().Solve(args).status();
}

}  // namespace

absl::StatusOr<Tensor> TallQr::TimesQ(const Executor& executor, const Tensor& right) const {
  if (!correction) return Matmul(executor, basis, right, r.dtype());
  TY_ASSIGN_OR_RETURN(const Tensor corrected, Matmul(executor, *correction, right, r.dtype()));
  return Matmul(executor, basis, corrected, r.dtype());
}

absl::StatusOr<std::optional<TallQr>> CholeskyQr(const Executor& executor, const Tensor& a) {
  TY_ASSIGN_OR_RETURN(const Tensor first, DenseGram(executor, a));
  TY_ASSIGN_OR_RETURN(const double largest, executor.MaxMagnitude(first));
  if (!IsModerate(a.dtype(), largest)) return std::nullopt;
  TY_ASSIGN_OR_RETURN(bool factored, FactorGram(executor, first));
  if (!factored) return std::nullopt;
  TY_ASSIGN_OR_RETURN(const Tensor basis, executor.Copy(a, a.dtype()));
  TY_RETURN_IF_ERROR(DivideByUpper(executor, basis, first));

  // However poor `first` is, substitution leaves a = basis @ first to within rounding of the two
  // norms' product. If the basis's Gram matrix is within 1/2 of the identity, its condition is at
  // most the root of 3: that product is then about the norm of `a`, and a second pass, even with an
  // explicit inverse, loses no more than a few roundings.
  TY_ASSIGN_OR_RETURN(const Tensor second, DenseGram(executor, basis));
  TY_ASSIGN_OR_RETURN(const Tensor correction, Identities(executor, second.type()));
  TY_ASSIGN_OR_RETURN(const Tensor deviation,
                      executor.Binary(ScalarFunction::kSubtract, second, correction));
  TY_ASSIGN_OR_RETURN(const double distance, executor.Norm(deviation));
  if (!(distance <= 0.5)) return std::nullopt;
  TY_ASSIGN_OR_RETURN(factored, FactorGram(executor, second));
  if (!factored) return std::nullopt;
  TY_RETURN_IF_ERROR(DivideByUpper(executor, correction, second));
  TY_ASSIGN_OR_RETURN(const Tensor r, Matmul(executor, second, first, a.dtype()));
  return TallQr{.basis = basis, .correction = correction, .r = r};
}

absl::StatusOr<TallQr> HouseholderQr(const Executor& executor, const Tensor& a, bool wants_q) {
  QrArgs args = {
      .dtype = a.dtype(), .m = a.shape()[a.rank() - 2], .n = a.shape().back(), .wants_q = wants_q};
  args.batch = a.element_count() / (args.m * args.n);
  TY_ASSIGN_OR_RETURN(const Tensor q, executor.Copy(a.Transposed(), a.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor r,
                      executor.Allocate(Stacked(a.shape(), a.dtype(), {args.n, args.n})));
  TY_ASSIGN_OR_RETURN(args.a, executor.Data(q));
  TY_ASSIGN_OR_RETURN(args.r, executor.Data(r));
  TY_RETURN_IF_ERROR(executor.stream().Qr(args));
  return TallQr{.basis = q.Transposed(), .r = r.Transposed()};
}

}  // namespace tensoryard
