// Counts and weighted sums by bin.

#include "engine/backend/ordering.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

// `weights` has one operand or none.
absl::StatusOr<ResultTypes> BinTotalsType(const TensorType& values, OperandTypes weights,
                                          std::int64_t bins) {
  if (weights.empty()) return ResultTypes{TensorType{DType::kInt64, {bins}}};
  if (weights[0].shape != values.shape)
    return InvalidArgument("needs a weight for each of %v, got %v", values, weights[0]);
  return ResultTypes{
      TensorType{IsComplex(weights[0].dtype) ? DType::kComplex128 : DType::kFloat64, {bins}}};
}

// `edges` are dense and have an OrderedDType. They are null if the values are the bins' indices.
absl::StatusOr<Tensors> RunBinTotals(const OpCall& call, const Tensor& values, const Tensor* edges,
                                     std::span<const Tensor> weights) {
  const Executor& executor = call.executor;
  const TensorType& type = call.result_type();
  BinArgs args = {.dtype = edges == nullptr ? DType::kInt64 : edges->dtype(),
                  .count = values.element_count(),
                  .values = {values.dtype()},
                  .bins = type.shape[0],
                  .weights = {weights.empty() ? type.dtype : weights[0].dtype()},
                  .out_dtype = type.dtype};
  if (args.count == 0) return OneResult(executor.Zeros(type));
  TY_ASSIGN_OR_RETURN(const Tensor result, executor.Allocate(type));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(result));
  TY_ASSIGN_OR_RETURN(const Tensor dense, executor.Dense(values, values.dtype()));
  TY_ASSIGN_OR_RETURN(args.values.data, executor.Data(dense));
  if (edges != nullptr) {
    TY_ASSIGN_OR_RETURN(args.edges, executor.Data(*edges));
  }
  std::optional<Tensor> dense_weights;
  if (!weights.empty()) {
    TY_ASSIGN_OR_RETURN(dense_weights, executor.Dense(weights[0], args.weights.dtype));
    TY_ASSIGN_OR_RETURN(args.weights.data, executor.Data(*dense_weights));
  }
  TY_RETURN_IF_ERROR(executor.stream().TotalBins(args));
  return Tensors{result};
}

absl::StatusOr<ResultTypes> BincountRule(OperandTypes operands, const Settings& settings) {
  TY_RETURN_IF_ERROR(RequireIntegers("indices", operands[0]));
  const std::int64_t length = settings.Get<std::int64_t>("length");
  if (length < 0) return InvalidArgument("length must not be negative, got %d", length);
  return BinTotalsType(operands[0], operands.subspan(1), length);
}

absl::StatusOr<Tensors> RunBincount(const OpCall& call) {
  const Tensor& given = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Tensor indices,
                      given.dtype() == DType::kUint64 ? AsIndices(call.executor, given) : given);
  return RunBinTotals(call, indices, /*edges=*/nullptr, call.operands.subspan(1));
}

absl::StatusOr<ResultTypes> HistogramRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& edges = operands[1];
  TY_RETURN_IF_ERROR(RequireOrdered(Promote(operands[0].dtype, edges.dtype)));
  if (edges.rank() != 1 || edges.shape[0] == 0)
    return InvalidArgument("needs a vector of one edge or more, got %v", edges);
  return BinTotalsType(operands[0], operands.subspan(2), edges.shape[0] - 1);
}

// There are at least two edges.
absl::Status CheckAscending(const Executor& executor, const Tensor& edges) {
  Composer c(executor);
  const Term all = c.Given(edges);
  const Term rises = c("less_equal", {c.Slice(all, 0, 0, -1), c.Slice(all, 0, 1)});
  if (c.Read<int>(c("all", {rises})) != 0) return c.status();
  const auto at = c.Read<std::int64_t>(c("argmin", {rises}));
  const auto edge = c.Read<double>(c.At(all, 0, at));
  const auto next = c.Read<double>(c.At(all, 0, at + 1));
  TY_RETURN_IF_ERROR(c.status());
  return InvalidArgument("the edges must ascend, but edge %d is %g and the next is %g", at, edge,
                         next);
}

absl::StatusOr<Tensors> RunHistogram(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& x = call.operands[0];
  if (call.result_type().element_count() == 0) return OneResult(executor.Zeros(call.result_type()));
  const DType dtype = OrderedDType(Promote(x.dtype(), call.operands[1].dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor edges, executor.Dense(call.operands[1], dtype));
  TY_RETURN_IF_ERROR(CheckAscending(executor, edges));
  return RunBinTotals(call, x, &edges, call.operands.subspan(2));
}

double CostOfBinning(OperandTypes /*operands*/) { return 4; }

}  // namespace

std::vector<Op> BinOps() {
  return {
      {.info = {"bincount",
                "How often each index occurs, or the sum of its weights.",
                {"indices", "weights?"},
                {Required("length", AttributeType::kInt,
                          "Of the result. Every index is below it.")}},
       .rule = BincountRule,
       .run = RunBincount,
       .cost_per_element = CostOfBinning,
       .family = "bincount"},
      {.info = {"histogram",
                "How many values lie from each edge to before the next, or the sum of their "
                "weights. The last bin includes its end.",
                {"x", "edges", "weights?"}},
       .rule = HistogramRule,
       .run = RunHistogram,
       .cost_per_element = CostOfBinning,
       .family = "histogram"},
  };
}

}  // namespace tensoryard
