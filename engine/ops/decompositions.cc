// QR and Cholesky.

#include "engine/ops/composer.h"
#include "engine/ops/matrix_stacks.h"
#include "engine/ops/rescaling.h"
#include "engine/ops/tall_qr.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> QrRule(OperandTypes operands, const Settings& settings) {
  const TensorType& a = operands[0];
  if (a.rank() < 2) return InvalidArgument("needs a matrix or a stack of them, got %v", a);
  const std::int64_t m = a.shape[a.rank() - 2];
  const std::int64_t k = settings.Get<bool>("complete") ? m : std::min(m, a.shape.back());
  return ResultTypes{Stacked(a.shape, FactorDType(a.dtype), {m, k}),
                     Stacked(a.shape, FactorDType(a.dtype), {k, a.shape.back()})};
}

// Factors the first k columns, with zeros for any that `a` lacks. Those beyond them follow from Q.
Terms QrOf(Composer& c, const Executor& executor, const Term& a, std::int64_t k) {
  const std::int64_t n = a.extent(-1);
  Term head = c.Slice(a, -1, 0, k);
  if (k > n)
    head = c.Concat({a, c.Full(Stacked(a.shape(), a.dtype(), {k, k - n}).shape, 0, a.dtype())}, -1);
  const absl::StatusOr<Tensor> stored = c.Stored(head);
  const absl::StatusOr<TallQr> factors =
      stored.ok() ? HouseholderQr(executor, *stored, /*wants_q=*/true) : stored.status();
  if (!factors.ok()) return {c.Given(factors.status()), Term()};
  const Term q = c.Given(factors->basis);
  const Term r = c.Slice(c.Given(factors->r), -1, 0, n);
  if (k >= n) return {q, r};
  return {q, c.Concat({r, c("matmul", {c.Adjoint(q), c.Slice(a, -1, k)})}, -1)};
}

absl::StatusOr<Tensors> RunQr(const OpCall& call) {
  const Executor& executor = call.executor;
  if (call.result_type().element_count() == 0) return AllocateResults(call);
  TY_ASSIGN_OR_RETURN(const Tensor a, ReadyToFactor(executor, call.operands[0]));
  TY_ASSIGN_OR_RETURN(const double largest, RequireFinite(executor, a));
  Composer c(executor);
  std::optional<Term> scale;
  if (NeedsRescaling(a.dtype(), largest)) scale = RescalingFactors(c, c.Given(a));
  const Terms factors = QrOf(c, executor, scale ? c("multiply", {c.Given(a), *scale}) : c.Given(a),
                             call.result_type().shape.back());
  TY_ASSIGN_OR_RETURN(const Tensor q, c.Stored(factors[0]));
  TY_ASSIGN_OR_RETURN(const Tensor r,
                      c.Stored(scale ? c("divide", {factors[1], *scale}) : factors[1]));
  return Tensors{q, r};
}

absl::StatusOr<ResultTypes> CholeskyRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(const DType dtype, SquareDType(operands[0]));
  return ResultTypes{TensorType{dtype, operands[0].shape}};
}

// The transpose of an upper factor is the lower factor of the transpose.
absl::StatusOr<Tensors> RunCholesky(const OpCall& call) {
  const bool upper = call.settings.Get<bool>("upper");
  const Tensor& a = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Tensor columns, FiniteColumns(call.executor, upper ? a.Transposed() : a,
                                                          call.result_type().dtype));
  if (a.element_count() > 0) {
    TY_ASSIGN_OR_RETURN(std::byte * data, call.executor.Data(columns));
    TY_ASSIGN_OR_RETURN(
        const FirstFailure failure,
        call.executor.stream().Cholesky({columns.dtype(), a.shape().back(), data, MatrixCount(a)}));
    if (failure) return NotFactorable(a.shape(), *failure, "is not positive definite");
  }
  return Tensors{upper ? columns : columns.Transposed()};
}

}  // namespace

std::vector<Op> DecompositionOps() {
  std::vector<Op> ops = {
      {.info = {"qr",
                "a = q @ r, with orthonormal columns in q and r upper triangular.",
                {"a"},
                {Defaulted("complete", false, "Make q square.")}},
       .rule = QrRule,
       .run = RunQr,
       .results = {"q", "r"}},
      {.info = {"cholesky",
                "The lower triangle L of a = L @ adjoint(L).",
                {"a"},
                {Defaulted("upper", false, "Read the upper triangle, and give L's adjoint.")}},
       .rule = CholeskyRule,
       .run = RunCholesky,
       .family = "square_matrices"},
  };
  for (Op& op : ops) op.cost_per_element = CostOfFactoring;
  return ops;
}

}  // namespace tensoryard
