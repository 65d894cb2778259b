// Products, sums and transposes of sparse matrices. An op named csr_X is the op X, with a sparse
// matrix in place of its first operand, and clients rely on that.

#include "engine/ops/composer.h"
#include "engine/ops/multiply.h"
#include "engine/ops/registry.h"
#include "engine/ops/sparse_operands.h"

namespace tensoryard {
namespace {

// The type of a dense op's result, so that its sparse namesake has the same rules and errors.
absl::StatusOr<TensorType> DenseResult(std::string_view op, OperandTypes operands,
                                       Attributes attributes, const Settings& settings) {
  if (const auto* dtype = settings.Find<std::string>("dtype"))
    attributes.emplace_back("dtype", *dtype);
  TY_ASSIGN_OR_RETURN(const BoundOp bound,
                      BoundOp::Create(op, std::move(attributes), operands.size()));
  TY_ASSIGN_OR_RETURN(const ResultTypes results, bound.Rule(operands));
  return results[0].value_or(TensorType());
}

// The matrix times the fourth operand, in the dtype that its sums are kept in.
absl::StatusOr<Tensor> CsrSums(const OpCall& call) {
  const Tensor& x = call.operands[3];
  const DType promoted = Promote(call.operands[0].dtype(), x.dtype());
  const DType result = call.result_type().dtype;
  const DType dtype =
      AccumulatorFor(IsIntegerOrBool(result) ? promoted : Promote(promoted, result));
  const auto* columns = call.settings.Find<std::int64_t>("columns");
  TY_ASSIGN_OR_RETURN(const CsrTensors a,
                      CsrTensors::Of(call.executor, call.operands, dtype,
                                     columns != nullptr ? *columns : x.shape()[0]));
  return a.Times(call.executor, x, call.settings.Get<bool>("trans"));
}

absl::StatusOr<ResultTypes> CsrMatmulRule(OperandTypes operands, const Settings& settings) {
  TensorType result = operands[3];
  const auto* columns = settings.Find<std::int64_t>("columns");
  const bool trans = settings.Get<bool>("trans");
  if (trans && columns == nullptr) return InvalidArgument("trans needs the attribute columns");
  TY_ASSIGN_OR_RETURN(const Shape a, CsrShape(operands, columns != nullptr ? *columns : 0, trans));
  if (result.rank() < 1 || result.rank() > 2)
    return InvalidArgument("multiplies a vector or a matrix, got %v", result);
  if (columns != nullptr && result.shape[0] != a[1]) {
    return InvalidArgument("cannot multiply shapes %s and %s", FormatShape(a),
                           FormatShape(result.shape));
  }
  result.shape[0] = a[0];
  const DType promoted = Promote(operands[0].dtype, result.dtype);
  TY_ASSIGN_OR_RETURN(result.dtype, settings.DTypeOr(promoted));
  TY_RETURN_IF_ERROR(CheckConvertible(promoted, result.dtype));
  return ResultTypes{std::move(result)};
}

absl::StatusOr<Tensors> RunCsrMatmul(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor sums, CsrSums(call));
  return OneResult(call.executor.Dense(sums, call.result_type().dtype));
}

Attributes GemvFactors(const Settings& settings) {
  return {{"alpha", settings.Get<Complex<double>>("alpha")},
          {"beta", settings.Get<Complex<double>>("beta")}};
}

// The sums are a matrix of one column, which the dense gemv multiplies by 1 and finishes.
absl::StatusOr<ResultTypes> CsrGemvRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Shape a, CsrShape(operands, settings));
  if (operands[3].shape != Shape{a[1]}) {
    return InvalidArgument("matrix %s needs a vector of length %d, got shape %s", FormatShape(a),
                           a[1], FormatShape(operands[3].shape));
  }
  std::vector<TensorType> dense = {{operands[0].dtype, {a[0], 1}}, {operands[3].dtype, {1}}};
  if (operands.size() == 5) dense.push_back(operands[4]);
  TY_ASSIGN_OR_RETURN(TensorType result,
                      DenseResult("gemv", dense, GemvFactors(settings), settings));
  return ResultTypes{std::move(result)};
}

absl::StatusOr<Tensors> RunCsrGemv(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor sums, CsrSums(call));
  Composer c(call.executor);
  Terms dense = {c.Expand(c.Given(sums), 1), c.Full({1}, 1, sums.dtype())};
  if (call.operands.size() == 5) dense.push_back(c.Given(call.operands[4]));
  Attributes attributes = GemvFactors(call.settings);
  attributes.emplace_back("dtype", std::string(Name(call.result_type().dtype)));
  return OneResult(c.Stored(c("gemv", dense, std::move(attributes))));
}

// A product with ones, in double precision or in 64-bit integers.
Terms CsrSum(Composer& c, const Terms& x, const Settings& settings) {
  const absl::StatusOr<Shape> shape =
      CsrShape(std::array{x[0].type, x[1].type, x[2].type}, settings);
  if (!shape.ok()) return c.Fail(shape.status());
  const absl::StatusOr<TensorType> total = DenseResult("sum", {&x[0].type, 1}, {}, settings);
  if (!total.ok()) return c.Fail(total.status());
  const Shape axes = c.Axes(settings.Find<IntList>("axes"), 2);
  if (axes.empty()) c.Fail(InvalidArgument("needs an axis to sum along"));
  if (!c.ok()) return {};

  const DType wide =
      IsIntegerOrBool(total->dtype) ? DType::kInt64 : Promote(total->dtype, DType::kFloat64);
  const Term values = c.Convert(c.Convert(x[0], ComputeType(total->dtype)), wide);
  Term sums;
  if (axes.size() == 1 && (axes[0] == 0) != settings.Get<bool>("trans")) {
    sums = c("csr_matmul", {values, x[1], x[2], c.Full({x[2].extent(0) - 1}, 1, wide)},
             {{"columns", settings.Get<std::int64_t>("columns")}, {"trans", true}});
  } else {
    // As if all entries were in one column, so that the memory does not follow the width.
    const Term first_column = c.Full(x[1].shape(), 0, x[1].dtype());
    sums = c("csr_matmul", {values, first_column, x[2], c.Full({1}, 1, wide)});
  }
  if (axes.size() == 2) sums = c("sum", {sums});
  sums = c.Convert(sums, total->dtype);
  if (!settings.Get<bool>("keepdims")) return {sums};
  return {axes.size() == 2 ? c.Reshape(sums, {1, 1}) : c.Expand(sums, static_cast<int>(axes[0]))};
}

absl::StatusOr<ResultTypes> CsrTransposeRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Shape a,
                      CsrShape(operands, settings.Get<std::int64_t>("columns"), false));
  const DType dtype = SparseLayout::IndexDTypeFor(operands[1], operands[2]);
  return ResultTypes{operands[0], TensorType{dtype, operands[1].shape},
                     TensorType{dtype, {a[1] + 1}}};
}

absl::StatusOr<Tensors> RunCsrTranspose(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const CsrTensors a,
                      CsrTensors::Of(call.executor, call.operands, call.operands[0].dtype(),
                                     call.settings.Get<std::int64_t>("columns")));
  TY_ASSIGN_OR_RETURN(const CsrTensors transposed, a.Transposed(call.executor));
  return Tensors{transposed.values, transposed.indices, transposed.pointers};
}

double CostOfCsr(OperandTypes operands) {
  return operands[3].rank() == 2 ? 1.0 + static_cast<double>(operands[3].shape[1]) : 2;
}

}  // namespace

std::vector<Op> SparseMatrixOps() {
  return {
      {.info = {"csr_matmul",
                "A matrix in compressed sparse rows, times a vector or a matrix.",
                {"values", "indices", "pointers", "x"},
                {Optional("columns", AttributeType::kInt,
                          "The width of the sparse matrix; by default the length of x."),
                 CsrTransAttribute(), DTypeAttribute()}},
       .rule = CsrMatmulRule,
       .run = RunCsrMatmul,
       .cost_per_element = CostOfCsr},
      {.info = {"csr_gemv",
                "gemv of a matrix in compressed sparse rows.",
                {"values", "indices", "pointers", "x", "y?"},
                {CsrColumnsAttribute(), CsrTransAttribute(),
                 Defaulted("alpha", Complex<double>{1, 0}, "Scales the product."),
                 Defaulted("beta", Complex<double>{0, 0}, "Scales y."), DTypeAttribute()}},
       .rule = CsrGemvRule,
       .run = RunCsrGemv,
       .cost_per_element = CostOfCsr},
      {.info = {"csr_sum",
                "sum of a matrix in compressed sparse rows.",
                {"values", "indices", "pointers"},
                {CsrColumnsAttribute(), CsrTransAttribute(), AxesAttribute(), KeepdimsAttribute(),
                 DTypeAttribute()}},
       .compose = CsrSum},
      {.info = {"csr_transpose",
                "The compressed sparse rows of such a matrix's transpose.",
                {"values", "indices", "pointers"},
                {CsrColumnsAttribute()}},
       .rule = CsrTransposeRule,
       .run = RunCsrTranspose,
       .results = {"values", "indices", "pointers"},
       .cost_per_element = [](OperandTypes /*operands*/) { return 4.0; }},
  };
}

}  // namespace tensoryard
