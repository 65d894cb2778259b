// Linear systems and determinants.

#include <numbers>

#include "engine/ops/composer.h"
#include "engine/ops/equilibration.h"
#include "engine/ops/matrix_stacks.h"
#include "engine/ops/rescaling.h"

namespace tensoryard {
namespace {

// Dense by rows or by columns, whichever needs no copy.
absl::StatusOr<Tensor> SquaresAs(const Executor& executor, const Tensor& a, DType dtype) {
  if (a.is_dense() || !a.Transposed().is_dense()) return executor.Dense(a, dtype);
  TY_ASSIGN_OR_RETURN(const Tensor columns, executor.Dense(a.Transposed(), dtype));
  return columns.Transposed();
}

absl::StatusOr<SquareStack> StackOf(const Executor& executor, const Tensor& squares) {
  TY_ASSIGN_OR_RETURN(const std::byte* data, executor.Data(squares));
  return SquareStack{squares.dtype(), MatrixCount(squares), squares.shape().back(),
                     squares.is_dense(), data};
}

absl::StatusOr<double> LargestIn(const Executor& executor, const Tensor& squares) {
  return executor.MaxMagnitude(squares.is_dense() ? squares : squares.Transposed());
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

// The right-hand sides, broadcast to the result's stack, as a copy that is dense by columns.
absl::StatusOr<Tensor> RightSides(const OpCall& call) {
  const Tensor& b = call.operands[1];
  Shape shape = call.result_type().shape;
  if (b.rank() == 1) shape.push_back(1);
  const Tensor matrices = b.rank() == 1 ? b.View({b.shape()[0], 1}, {b.strides()[0], 1}) : b;
  TY_ASSIGN_OR_RETURN(
      const Tensor columns,
      call.executor.Copy(matrices.BroadcastTo(shape).Transposed(), call.result_type().dtype));
  return columns.Transposed();
}

// Overwrites the right-hand sides.
absl::Status SolveInPlace(const Executor& executor, Tensor a, const Tensor& x,
                          SolveArgs::Form form = SolveArgs::Form::kGeneral,
                          bool has_unit_diagonal = false) {
  const std::int64_t n = a.shape().back();
  std::int64_t columns = x.shape().back();
  if (MatrixCount(a) == 1) {
    // One matrix is factored once, and all the right-hand sides are its columns.
    columns *= MatrixCount(x);
  } else if (MatrixCount(a) != MatrixCount(x)) {
    const TensorType stacked = Stacked(x.shape(), a.dtype(), {n, n});
    TY_RETURN_IF_ERROR(Validate(stacked));
    TY_ASSIGN_OR_RETURN(a, executor.Copy(a.BroadcastTo(stacked.shape), a.dtype()));
  }
  TY_ASSIGN_OR_RETURN(const SquareStack squares, StackOf(executor, a));
  SolveArgs args = {
      .form = form, .has_unit_diagonal = has_unit_diagonal, .a = squares, .columns = columns};
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x));
  TY_ASSIGN_OR_RETURN(const FirstFailure failure, executor.stream().Solve(args));
  return failure ? NotFactorable(a.shape(), *failure, "is singular") : absl::OkStatus();
}

absl::StatusOr<Tensor> SolveEquilibrated(const Executor& executor, const Tensor& given,
                                         const Tensor& b) {
  Composer c(executor);
  const Equilibrated a(c, c.Given(given));
  const Term sides = BalancingExponents(c, c.Given(b), a.rows, -2);
  const Term scaled = ScaledByPowersOfTwo(c, c.Given(b), c("add", {a.rows, sides}));
  TY_ASSIGN_OR_RETURN(const Tensor squares, c.Stored(c("copy", {a.matrix})));
  TY_ASSIGN_OR_RETURN(const Tensor columns, c.Stored(c("copy", {c.Transposed(scaled)})));
  TY_RETURN_IF_ERROR(SolveInPlace(executor, squares, columns.Transposed()));
  const Term x = ScaledByPowersOfTwo(c, c.Given(columns.Transposed()),
                                     c("subtract", {c.Transposed(a.columns), sides}));
  return c.Stored(c.Convert(x, b.dtype()));
}

Tensors AsSolution(const OpCall& call, const Tensor& x) {
  if (call.operands[1].rank() > 1) return {x};
  return {x.View(call.result_type().shape, Strides(x.strides().begin(), x.strides().end() - 1))};
}

absl::StatusOr<Tensors> RunSolve(const OpCall& call) {
  const Executor& executor = call.executor;
  const TensorType& type = call.result_type();
  if (type.element_count() == 0) return AllocateResults(call);
  TY_ASSIGN_OR_RETURN(const Tensor a, SquaresAs(executor, call.operands[0], type.dtype));
  TY_ASSIGN_OR_RETURN(const double largest, RequireFinite(executor, a));
  TY_ASSIGN_OR_RETURN(Tensor x, RightSides(call));
  TY_ASSIGN_OR_RETURN(const double largest_side, LargestIn(executor, x));
  if (NeedsEquilibrating(type.dtype, largest) || NeedsRescaling(type.dtype, largest_side)) {
    TY_ASSIGN_OR_RETURN(x, SolveEquilibrated(executor, a, x));
  } else {
    TY_RETURN_IF_ERROR(SolveInPlace(executor, a, x));
  }
  return AsSolution(call, x);
}

absl::StatusOr<ResultTypes> InverseRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(const DType dtype, SquareDType(operands[0]));
  return ResultTypes{TensorType{dtype, operands[0].shape}};
}

absl::StatusOr<Tensors> RunInverse(const OpCall& call) {
  const TensorType& type = call.result_type();
  if (type.element_count() == 0) return AllocateResults(call);
  const std::int64_t n = type.shape.back();
  // Each column of the identity is a view of one line, which has a 1 in the middle of zeros.
  TY_ASSIGN_OR_RETURN(const Tensor line, call.executor.OnHost().Zeros({type.dtype, {(2 * n) - 1}}));
  StoreAs(type.dtype, line.host_data(), n - 1, 1.0);
  const std::array operands = {call.operands[0], line.View({n, n}, {1, -1}, n - 1)};
  return RunSolve({call.executor, operands, call.settings, call.result_types});
}

absl::StatusOr<Tensors> RunSolveTriangular(const OpCall& call) {
  if (call.result_type().element_count() == 0) return AllocateResults(call);
  TY_ASSIGN_OR_RETURN(const Tensor a,
                      SquaresAs(call.executor, call.operands[0], call.result_type().dtype));
  TY_ASSIGN_OR_RETURN(const Tensor x, RightSides(call));
  const auto form =
      call.settings.Get<bool>("upper") ? SolveArgs::Form::kUpper : SolveArgs::Form::kLower;
  TY_RETURN_IF_ERROR(
      SolveInPlace(call.executor, a, x, form, call.settings.Get<bool>("unit_diagonal")));
  return AsSolution(call, x);
}

template <bool kInParts>
absl::StatusOr<ResultTypes> DeterminantRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(const DType dtype, SquareDType(operands[0]));
  ResultTypes types = {Stacked(operands[0].shape, dtype, {})};
  if (kInParts) types.push_back(Stacked(operands[0].shape, ComponentType(dtype), {}));
  return types;
}

// Each determinant is the product of its factors, and of 2 to the power of each of its exponents.
struct DeterminantParts {
  Term factors;
  std::optional<Term> exponents;
};

absl::StatusOr<DeterminantParts> PartsOfDeterminant(Composer& c, const Executor& executor,
                                                    const Tensor& given, DType dtype) {
  TY_ASSIGN_OR_RETURN(Tensor a, SquaresAs(executor, given, dtype));
  TY_ASSIGN_OR_RETURN(const double largest, LargestIn(executor, a));
  std::optional<Term> exponents;
  if (std::isfinite(largest) && NeedsEquilibrating(dtype, largest)) {
    const Equilibrated balanced(c, c.Given(a));
    exponents =
        c("negative", {c("add", {c.At(balanced.rows, -1, 0), c.At(balanced.columns, -2, 0)})});
    TY_ASSIGN_OR_RETURN(a, c.Stored(c("copy", {balanced.matrix})));
  }
  TY_ASSIGN_OR_RETURN(const Tensor pivots,
                      executor.Allocate(Stacked(a.shape(), a.dtype(), {a.shape().back()})));
  PivotArgs args;
  TY_ASSIGN_OR_RETURN(args.a, StackOf(executor, a));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(pivots));
  if (pivots.element_count() > 0) TY_RETURN_IF_ERROR(executor.stream().Pivots(args));
  return DeterminantParts{c.Given(pivots), exponents};
}

absl::StatusOr<Tensors> RunDeterminant(const OpCall& call) {
  const DType dtype = call.result_type().dtype;
  Composer c(call.executor);
  TY_ASSIGN_OR_RETURN(const DeterminantParts parts,
                      PartsOfDeterminant(c, call.executor, call.operands[0], dtype));
  // Adding zero makes a zero positive.
  const auto product = [&](const Term& terms) {
    return c("add", {c.Convert(c.Reduce("prod", terms, {-1}), dtype), c.Scalar(0, dtype)});
  };
  if (call.result_types.size() == 1) {
    Terms all = parts.exponents ? FactorsOfPowerOfTwo(c, *parts.exponents) : Terms();
    all.push_back(parts.factors);
    return OneResult(c.Stored(product(all.size() > 1 ? c.Concat(all, -1) : all[0])));
  }
  const Term sizes = c("abs", {c.Convert(parts.factors, Promote(dtype, DType::kFloat64))});
  Term logarithm = c.Reduce("sum", c("log", {sizes}), {-1});
  if (parts.exponents) {
    const Term octave = c.Scalar(std::numbers::ln2, DType::kFloat64);
    logarithm =
        c("add", {logarithm, c("multiply", {c.Reduce("sum", *parts.exponents, {-1}), octave})});
  }
  TY_ASSIGN_OR_RETURN(const Tensor sign,
                      c.Stored(c("sign", {product(c("sign", {parts.factors}))})));
  TY_ASSIGN_OR_RETURN(const Tensor size, c.Stored(c.Convert(logarithm, ComponentType(dtype))));
  return Tensors{sign, size};
}

}  // namespace

std::vector<Op> SystemOps() {
  std::vector<Op> ops = {
      {.info = {"solve", "The x of a @ x = b, by LU. A b of rank 1 is a vector.", {"a", "b"}},
       .rule = SolveRule,
       .run = RunSolve,
       .family = "solve"},
      {.info = {"inv", "The inverse of each matrix.", {"a"}},
       .rule = InverseRule,
       .run = RunInverse,
       .family = "square_matrices"},
      {.info = {"det", "The determinant.", {"a"}},
       .rule = DeterminantRule<false>,
       .run = RunDeterminant},
      {.info = {"slogdet", "The determinant's sign, and the logarithm of its magnitude.", {"a"}},
       .rule = DeterminantRule<true>,
       .run = RunDeterminant,
       .results = {"sign", "logabsdet"}},
      {.info = {"solve_triangular",
                "The x of a @ x = b, by substitution. Only a's lower triangle is read.",
                {"a", "b"},
                {Defaulted("upper", false, "Read the upper triangle instead."),
                 Defaulted("unit_diagonal", false, "Take the diagonal as ones.")}},
       .rule = SolveRule,
       .run = RunSolveTriangular,
       .family = "solve"},
  };
  for (Op& op : ops) op.cost_per_element = CostOfFactoring;
  return ops;
}

}  // namespace tensoryard
