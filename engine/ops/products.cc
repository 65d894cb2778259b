#include <algorithm>
#include <cmath>

#include "engine/core/status.h"
#include "engine/ops/multiply.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

struct ProductTypes {
  DType accumulator;
  DType result;
};

// A scalar keeps the tensors' dtype unless its value is of a higher kind.
DType PromoteForScalar(DType dtype, Complex<double> scalar) {
  if (scalar.imag != 0)
    return Promote(dtype,
                   IsRealFloat(dtype) || IsComplex(dtype) ? DType::kComplex64 : DType::kComplex128);
  if (!IsIntegerOrBool(dtype)) return dtype;
  if (std::trunc(scalar.real) != scalar.real || std::abs(scalar.real) > 0x1p53)
    return DType::kFloat64;
  return dtype == DType::kBool && scalar.real != 0 && scalar.real != 1 ? DType::kInt64 : dtype;
}

template <typename Operands, typename DTypeOf>
absl::StatusOr<ProductTypes> ChooseTypes(const Operands& operands, DTypeOf dtype_of,
                                         const Settings& settings) {
  DType promoted = DType::kBool;
  for (const auto& operand : operands) promoted = Promote(promoted, std::invoke(dtype_of, operand));
  for (const std::string_view name : {"alpha", "beta"}) {
    if (const auto* scalar = settings.Find<Complex<double>>(name)) {
      promoted = PromoteForScalar(promoted, *scalar);
    }
  }
  TY_ASSIGN_OR_RETURN(const DType result, settings.DTypeOr(promoted));
  TY_RETURN_IF_ERROR(CheckConvertible(promoted, result));
  const DType widest = IsIntegerOrBool(result) ? promoted : Promote(promoted, result);
  return ProductTypes{.accumulator = AccumulatorFor(widest), .result = result};
}

absl::StatusOr<ResultTypes> ProductOfShape(Shape shape, OperandTypes operands,
                                           const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const ProductTypes types,
                      ChooseTypes(operands, &TensorType::dtype, settings));
  return ResultTypes{TensorType{.dtype = types.result, .shape = std::move(shape)}};
}

// Runs `multiply(accumulator)` and rounds its sums, once, to the result's type.
template <typename Multiply>
absl::StatusOr<Tensors> RunProduct(const OpCall& call, Multiply multiply) {
  TY_ASSIGN_OR_RETURN(const ProductTypes types,
                      ChooseTypes(call.operands, &Tensor::dtype, call.settings));
  absl::StatusOr<Tensor> sums = multiply(types.accumulator);
  if (!sums.ok() || sums->type() == call.result_type()) return OneResult(std::move(sums));
  return OneResult(call.executor.Dense(sums->Reshaped(call.result_type().shape), types.result));
}

absl::StatusOr<ResultTypes> DotRule(OperandTypes operands, const Settings& settings) {
  const Shape& x = operands[0].shape;
  const Shape& y = operands[1].shape;
  if (x.size() != 1 || x != y) {
    return InvalidArgument("needs two vectors of one length, got shapes %s and %s%s",
                           FormatShape(x), FormatShape(y),
                           x.size() > 1 || y.size() > 1 ? "; see matmul" : "");
  }
  return ProductOfShape({}, operands, settings);
}

absl::StatusOr<Tensors> RunDot(const OpCall& call) {
  return RunProduct(call, [&](DType accumulator) {
    return Dot(call.executor, call.operands[0], call.operands[1], accumulator);
  });
}

absl::StatusOr<Tensors> RunDotc(const OpCall& call) {
  return RunProduct(call, [&](DType accumulator) {
    return ConjugatedDot(call.executor, call.operands[0], call.operands[1], accumulator);
  });
}

absl::StatusOr<ResultTypes> GemvRule(OperandTypes operands, const Settings& settings) {
  const Shape& a = operands[0].shape;
  const Shape& x = operands[1].shape;
  if (a.size() != 2 || x.size() != 1) {
    return InvalidArgument("needs a matrix and a vector, got shapes %s and %s", FormatShape(a),
                           FormatShape(x));
  }
  const bool trans = settings.Get<bool>("trans");
  const std::int64_t rows = a[trans ? 1 : 0];
  const std::int64_t columns = a[trans ? 0 : 1];
  if (x[0] != columns) {
    return InvalidArgument("matrix %s%s needs a vector of length %d, got %d", FormatShape(a),
                           trans ? ", transposed," : "", columns, x[0]);
  }
  if (operands.size() == 3 && operands[2].shape != Shape{rows}) {
    return InvalidArgument("y needs shape (%d,), got %s", rows, FormatShape(operands[2].shape));
  }
  if (const auto beta = settings.Get<Complex<double>>("beta");
      operands.size() == 2 && !(beta == Complex<double>{})) {
    return InvalidArgument("beta is %s, but there is no y for it to scale", FormatAttribute(beta));
  }
  return ProductOfShape({rows}, operands, settings);
}

absl::StatusOr<Tensors> RunGemv(const OpCall& call) {
  const Tensor& a = call.operands[0];
  return RunProduct(call, [&](DType accumulator) {
    return Gemv(call.executor, call.settings.Get<bool>("trans") ? a.Transposed() : a,
                call.operands[1], accumulator,
                {.alpha = call.settings.Get<Complex<double>>("alpha"),
                 .beta = call.settings.Get<Complex<double>>("beta"),
                 .y = call.operands.size() == 3 ? &call.operands[2] : nullptr});
  });
}

absl::StatusOr<ResultTypes> MatmulRule(OperandTypes operands, const Settings& settings) {
  const std::span<const std::int64_t> a = operands[0].shape;
  const std::span<const std::int64_t> b = operands[1].shape;
  if (a.empty() || b.empty()) {
    return InvalidArgument("needs vectors or matrices, got shapes %s and %s", FormatShape(a),
                           FormatShape(b));
  }
  const std::size_t a_batch = std::max<std::size_t>(a.size(), 2) - 2;
  const std::size_t b_batch = std::max<std::size_t>(b.size(), 2) - 2;
  if (a.back() != b[b_batch]) {
    return InvalidArgument("shapes %s and %s do not multiply: %d columns against %d rows",
                           FormatShape(a), FormatShape(b), a.back(), b[b_batch]);
  }
  TY_ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(a.first(a_batch), b.first(b_batch)));
  if (a.size() > 1) shape.push_back(a[a_batch]);
  if (b.size() > 1) shape.push_back(b.back());
  return ProductOfShape(std::move(shape), operands, settings);
}

absl::StatusOr<Tensors> RunMatmul(const OpCall& call) {
  const auto as_row = [](const Tensor& x) { return x.BroadcastTo({1, x.element_count()}); };
  const Tensor& a = call.operands[0];
  const Tensor& b = call.operands[1];
  return RunProduct(call, [&](DType accumulator) {
    // Matmul would choose the same kernels, after views that take longer than a small product.
    if (a.rank() == 1 && b.rank() == 1) return Dot(call.executor, a, b, accumulator);
    if (a.rank() == 2 && b.rank() == 1 && a.shape()[0] > 1)
      return Gemv(call.executor, a, b, accumulator);
    const DType dtype = call.result_type().dtype;
    if (a.rank() > 1 && b.rank() > 1) return Matmul(call.executor, a, b, accumulator, dtype);
    return Matmul(call.executor, a.rank() == 1 ? as_row(a) : a,
                  b.rank() == 1 ? as_row(b).Transposed() : b, accumulator, dtype);
  });
}

double MatmulCost(OperandTypes operands) {
  return 1 + (static_cast<double>(operands[0].shape.back()) / 32);
}

}  // namespace

std::vector<Op> ProductOps() {
  const AttributeSpec dtype = Optional(
      "dtype", AttributeType::kString,
      "The result's dtype; by default the operands', promoted. Sums are rounded to it once.");
  return {
      {.info = {.name = "dot",
                .summary = "The sum of x[i] * y[i], without conjugation.",
                .operands = {"x", "y"},
                .attributes = {dtype}},
       .rule = DotRule,
       .run = RunDot,
       .pages = true,
       .family = "dot"},
      {.info = {.name = "dotc",
                .summary = "The dot product of x's conjugate and y.",
                .operands = {"x", "y"}},
       .rule = DotRule,
       .run = RunDotc,
       .pages = true,
       .family = "dot"},
      {.info = {.name = "gemv",
                .summary = "alpha * a @ x + beta * y.",
                .operands = {"a", "x", "y?"},
                .attributes = {Defaulted("alpha", Complex<double>{1, 0}, "Scales the product."),
                               Defaulted("beta", Complex<double>{0, 0},
                                         "Scales y. Zero ignores it, NaN and all."),
                               Defaulted("trans", false, "Use the transpose of a, not conjugated."),
                               dtype}},
       .rule = GemvRule,
       .run = RunGemv,
       .pages = true,
       .family = "gemv"},
      {.info = {.name = "matmul",
                .summary = "a @ b, for vectors, matrices and broadcast stacks of matrices.",
                .operands = {"a", "b"},
                .attributes = {dtype}},
       .rule = MatmulRule,
       .run = RunMatmul,
       .cost_per_element = MatmulCost,
       .pages = true,
       .family = "matmul"},
  };
}

}  // namespace tensoryard
