// QR and Cholesky, on any device, and what LU gives, on the host.

#include <cmath>
#include <numbers>

#include "engine/backend/scalar_math.h"
#include "engine/ops/composer.h"
#include "engine/ops/lapack_calls.h"
#include "engine/ops/lines.h"
#include "engine/ops/matrix_stacks.h"
#include "engine/ops/multiply.h"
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

// Of the first k columns, with zeros for any that `a` lacks. Those beyond them follow from Q.
absl::Status QrOfOne(const Executor& executor, const Tensor& a, const Tensor& q, const Tensor& r) {
  const std::int64_t n = a.shape()[1];
  const std::int64_t k = q.shape()[1];
  Tensor head = ColumnsOf(a, 0, std::min(k, n));
  if (k > n) {
    TY_ASSIGN_OR_RETURN(head, executor.Zeros(q.type()));
    TY_RETURN_IF_ERROR(executor.Assign(ColumnsOf(head, 0, n), a));
  }
  TY_ASSIGN_OR_RETURN(const TallQr factors, HouseholderQr(executor, head, /*wants_q=*/true));
  TY_RETURN_IF_ERROR(executor.Assign(q, factors.basis));
  TY_RETURN_IF_ERROR(
      executor.Assign(ColumnsOf(r, 0, std::min(k, n)), ColumnsOf(factors.r, 0, std::min(k, n))));
  if (k >= n) return absl::OkStatus();
  TY_ASSIGN_OR_RETURN(const Tensor rest,
                      AdjointProduct(executor, factors.basis, ColumnsOf(a, k, n - k)));
  return executor.Assign(ColumnsOf(r, k, n - k), rest);
}

absl::StatusOr<Tensors> RunQr(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(const Tensor a, executor.Dense(call.operands[0], call.result_type().dtype));
  TY_RETURN_IF_ERROR(RequireFinite(executor, a).status());
  TY_ASSIGN_OR_RETURN(const Tensor q, executor.Allocate(call.result_type(0)));
  TY_ASSIGN_OR_RETURN(const Tensor r, executor.Allocate(call.result_type(1)));
  for (std::int64_t i = 0; i < MatrixCount(a) && q.element_count() > 0; ++i) {
    TY_RETURN_IF_ERROR(executor.streams().host().CancellationStatus());
    TY_RETURN_IF_ERROR(QrOfOne(executor, MatrixAt(a, i), MatrixAt(q, i), MatrixAt(r, i)));
  }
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
  for (std::int64_t i = 0; i < MatrixCount(a) && a.element_count() > 0; ++i) {
    TY_RETURN_IF_ERROR(call.executor.streams().host().CancellationStatus());
    TY_ASSIGN_OR_RETURN(std::byte * data, call.executor.Data(MatrixAt(columns, i)));
    TY_ASSIGN_OR_RETURN(const bool factored,
                        call.executor.stream().Cholesky({columns.dtype(), a.shape().back(), data}));
    if (!factored) return NotFactorable("the matrix is not positive definite");
  }
  return Tensors{upper ? columns : columns.Transposed()};
}

absl::StatusOr<ResultTypes> SolveRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& a = operands[0];
  const TensorType& b = operands[1];
  TY_RETURN_IF_ERROR(SquareDType(a).status());
  if (b.rank() == 0 || b.shape[std::max(b.rank() - 2, 0)] != a.shape.back())
    return InvalidArgument("%v and %v differ in their rows", a, b);
  const int own = std::min(b.rank(), 2);
  TY_ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(std::span(a.shape).first(a.rank() - 2),
                                                   std::span(b.shape).first(b.rank() - own)));
  shape.insert(shape.end(), b.shape.end() - own, b.shape.end());
  return ResultTypes{TensorType{FactorDType(Promote(a.dtype, b.dtype)), std::move(shape)}};
}

absl::StatusOr<Tensors> RunSolve(const OpCall& call) {
  const Executor& host = call.executor;
  const TensorType& type = call.result_type();
  if (type.element_count() == 0) return OneResult(host.Allocate(type));
  const std::int64_t n = call.operands[0].shape().back();
  const Tensor& b = call.operands[1];
  Shape shape = type.shape;
  if (b.rank() == 1) shape.push_back(1);
  const TensorType stacked = Stacked(shape, type.dtype, {n, n});
  TY_RETURN_IF_ERROR(Validate(stacked));
  // Rows are factored as they lie, which is the transpose.
  TY_ASSIGN_OR_RETURN(const Tensor lu,
                      host.Copy(call.operands[0].BroadcastTo(stacked.shape), type.dtype));
  TY_RETURN_IF_ERROR(RequireFinite(host, lu).status());
  TY_ASSIGN_OR_RETURN(
      const Tensor x,
      host.Copy(
          (b.rank() == 1 ? b.View({n, 1}, {b.strides()[0], 1}) : b).BroadcastTo(shape).Transposed(),
          type.dtype));
  TY_ASSIGN_OR_RETURN(const Tensor pivots, host.Allocate({DType::kInt32, {n}}));
  if (shape.back() >= 2 * kGiB)
    return InvalidArgument("LAPACK cannot index %d columns", shape.back());
  TY_RETURN_IF_ERROR(ForEachMatrix(host, MatrixCount(lu), n, [&](std::int64_t i) {
    TY_ASSIGN_OR_RETURN(const bool regular, lapack::Factor(host.stream(), MatrixAt(lu, i), pivots));
    if (!regular) return NotFactorable("the matrix is singular");
    host.stream().WithAllCores(
        [&] { lapack::SolveTransposed(MatrixAt(lu, i), pivots, MatrixAt(x, i)); });
    return absl::OkStatus();
  }));
  return Tensors{b.rank() == 1 ? x.Reshaped(type.shape) : x.Transposed()};
}

template <bool kInParts>
absl::StatusOr<ResultTypes> DeterminantRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(const DType dtype, SquareDType(operands[0]));
  ResultTypes types = {Stacked(operands[0].shape, dtype, {})};
  if (kInParts) types.push_back(Stacked(operands[0].shape, ComponentType(dtype), {}));
  return types;
}

// The product of the pivots is kept as a number near 1 and a power of two, which cannot overflow.
void StoreDeterminant(const Tensor& lu, const Tensor& pivots, const Tensors& results,
                      std::int64_t index) {
  const std::int64_t n = lu.shape()[0];
  const bool is_real = !IsComplex(lu.dtype());
  Complex<double> product = {1, 0};
  double twos = 0;
  const auto normalized = [&](Complex<double> z) {
    int exponent = 0;
    if (const double size = scalar::Magnitude(z); std::isfinite(size)) std::frexp(size, &exponent);
    twos += exponent;
    return Complex<double>{std::ldexp(z.real, -exponent),
                           is_real ? 0 : std::ldexp(z.imag, -exponent)};
  };
  for (std::int64_t i = 0; i < n; ++i) {
    product =
        product * normalized(LoadAs<Complex<double>>(lu.dtype(), lu.host_data(), i * (n + 1)));
    if (is_real) product.imag = 0;
    product = normalized(ElementsOf<std::int32_t>(pivots)[i] == i + 1 ? product
                                                                      : scalar::Negative(product));
  }
  const int exponent = static_cast<int>(std::clamp(twos, -1e6, 1e6));
  const Complex<double> whole = {std::ldexp(product.real, exponent) + 0,
                                 std::ldexp(product.imag, exponent)};
  StoreAs(lu.dtype(), results[0].host_data(), index,
          results.size() == 1 ? whole : scalar::Sign(product));
  if (results.size() > 1)
    StoreAs(results[1].dtype(), results[1].host_data(), index,
            std::log(scalar::Magnitude(product)) + (twos * std::numbers::ln2));
}

absl::StatusOr<Tensors> RunDeterminant(const OpCall& call) {
  const Executor& host = call.executor;
  const std::int64_t n = call.operands[0].shape().back();
  TY_ASSIGN_OR_RETURN(Tensors results, AllocateResults(call));
  if (results[0].element_count() == 0) return results;
  TY_ASSIGN_OR_RETURN(const Tensor lu, host.Copy(call.operands[0], call.result_type().dtype));
  TY_ASSIGN_OR_RETURN(const Tensor pivots, host.Allocate({DType::kInt32, {n}}));
  const auto determine = [&](std::int64_t i) {
    if (n > 0) TY_RETURN_IF_ERROR(lapack::Factor(host.stream(), MatrixAt(lu, i), pivots).status());
    StoreDeterminant(MatrixAt(lu, i), pivots, results, i);
    return absl::OkStatus();
  };
  TY_RETURN_IF_ERROR(ForEachMatrix(host, MatrixCount(lu), std::max<std::int64_t>(n, 1), determine));
  return results;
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
       .run = RunCholesky},
      {.info = {"solve", "The x of a @ x = b, by LU. A b of rank 1 is a vector.", {"a", "b"}},
       .rule = SolveRule,
       .run = RunSolve,
       .runs_on_host = true},
      {.info = {"det", "The determinant.", {"a"}},
       .rule = DeterminantRule<false>,
       .run = RunDeterminant,
       .runs_on_host = true},
      {.info = {"slogdet", "The determinant's sign, and the logarithm of its magnitude.", {"a"}},
       .rule = DeterminantRule<true>,
       .run = RunDeterminant,
       .results = {"sign", "logabsdet"},
       .runs_on_host = true},
  };
  for (Op& op : ops) op.cost_per_element = CostOfFactoring;
  return ops;
}

}  // namespace tensoryard
