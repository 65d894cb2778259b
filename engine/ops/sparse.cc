// Sparse operands are dense tensors of their values and indices, which are checked as they are
// read.

#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

absl::Status CheckSparseVector(const TensorType& values, const TensorType& indices) {
  TY_RETURN_IF_ERROR(RequireIntegers("indices", indices));
  if (values.rank() == 1 && values.shape == indices.shape) return absl::OkStatus();
  return InvalidArgument("needs values and indices that are vectors of one length, got %v and %v",
                         values, indices);
}

absl::StatusOr<ResultTypes> CsrRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& pointers = operands[2];
  TensorType result = operands[3];
  TY_RETURN_IF_ERROR(CheckSparseVector(operands[0], operands[1]));
  TY_RETURN_IF_ERROR(RequireIntegers("row pointers", pointers));
  if (pointers.rank() != 1 || pointers.shape[0] == 0)
    return InvalidArgument("needs a pointer for each row and one more, got %v", pointers);
  if (result.rank() < 1 || result.rank() > 2)
    return InvalidArgument("multiplies a vector or a matrix, got %v", result);
  result.shape[0] = pointers.shape[0] - 1;
  result.dtype = Promote(operands[0].dtype, result.dtype);
  return ResultTypes{std::move(result)};
}

absl::StatusOr<SparseEntries> EntriesOf(const Executor& executor, const Tensor& values,
                                        const Tensor& indices, std::int64_t extent) {
  SparseEntries entries = {.dtype = values.dtype(),
                           .index_dtype = indices.dtype(),
                           .count = values.element_count(),
                           .extent = extent};
  TY_ASSIGN_OR_RETURN(entries.values, executor.Data(values));
  TY_ASSIGN_OR_RETURN(entries.indices, executor.Data(indices));
  return entries;
}

absl::StatusOr<Tensors> RunCsr(const OpCall& call) {
  const Executor& executor = call.executor;
  const TensorType& type = call.result_type();
  const DType dtype = AccumulatorFor(type.dtype);
  const bool is_narrow =
      call.operands[1].dtype() == DType::kInt32 && call.operands[2].dtype() == DType::kInt32;
  const auto as_indices = [&](const Tensor& given) {
    return is_narrow ? executor.Dense(given, DType::kInt32) : AsIndices(executor, given);
  };
  TY_ASSIGN_OR_RETURN(const Tensor values, executor.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor indices, as_indices(call.operands[1]));
  TY_ASSIGN_OR_RETURN(const Tensor pointers, as_indices(call.operands[2]));
  TY_ASSIGN_OR_RETURN(const Tensor x, executor.Dense(call.operands[3], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor result, executor.Allocate({dtype, type.shape}));
  TY_ASSIGN_OR_RETURN(const SparseEntries entries,
                      EntriesOf(executor, values, indices, x.shape()[0]));
  CsrArgs args = {
      .a = entries, .rows = type.shape[0], .width = type.rank() == 1 ? 1 : type.shape[1]};
  TY_ASSIGN_OR_RETURN(args.pointers, executor.Data(pointers));
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(result));
  if (args.rows > 0) TY_RETURN_IF_ERROR(executor.stream().CsrProduct(args));
  return OneResult(executor.Dense(result, type.dtype));
}

// A sparse vector is a matrix of one row.
Terms SparseDot(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.RequireRank(x[2], 1, 1);
  const Term pointers =
      c("arange", {c.Index(0), c.Index(x[0].extent(0))}, {{"count", std::int64_t{2}}});
  return {c.At(c("csr_matmul", {x[0], x[1], pointers, x[2]}), 0, 0)};
}

absl::StatusOr<ResultTypes> ScatterAddRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(CheckSparseVector(operands[0], operands[1]));
  if (operands[2].rank() != 1) return InvalidArgument("adds to a vector, got %v", operands[2]);
  return ResultTypes{TensorType{Promote(operands[0].dtype, operands[2].dtype), operands[2].shape}};
}

absl::StatusOr<Tensors> RunScatterAdd(const OpCall& call) {
  // Sums of integers wrap, so 32 bits are enough for a result that has no more.
  const DType result_dtype = call.result_type().dtype;
  const bool is_short = (IsSignedInteger(result_dtype) || IsUnsignedInteger(result_dtype)) &&
                        ItemSize(result_dtype) <= 4;
  const DType dtype = is_short ? DType::kInt32 : AccumulatorFor(result_dtype);
  TY_ASSIGN_OR_RETURN(const Tensor values, call.executor.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor indices, AsIndices(call.executor, call.operands[1]));
  const bool needs_nothing_more = dtype == result_dtype && dtype == call.operands[2].dtype();
  TY_ASSIGN_OR_RETURN(const Tensor y, needs_nothing_more
                                          ? call.Writable(call.operands[2])
                                          : call.executor.Copy(call.operands[2], dtype));
  TY_ASSIGN_OR_RETURN(const SparseEntries entries,
                      EntriesOf(call.executor, values, indices, y.element_count()));
  TY_ASSIGN_OR_RETURN(std::byte * to, call.executor.Data(y));
  TY_RETURN_IF_ERROR(call.executor.stream().ScatterAdd(entries, to));
  return OneResult(call.executor.Dense(y, result_dtype));
}

Terms SparseAxpy(Composer& c, const Terms& x, const Settings& settings) {
  return {c("scatter_add",
            {c("scal", {x[0]}, {{"alpha", settings.Get<Complex<double>>("alpha")}}), x[1], x[2]})};
}

Terms SparseAsum(Composer& c, const Terms& x, const Settings& /*settings*/) {
  c.Fail(CheckSparseVector(x[0].type, x[1].type));
  // Entries with one index are one element. Where they fill enough of a vector, that adds them up.
  const std::int64_t room = 8 * x[1].type.element_count();
  const Term indices = c.Convert(x[1], DType::kInt64);
  const Term outside = c("logical_or", {c("less", {indices, c.Index(0)}),
                                        c("greater_equal", {indices, c.Index(room)})});
  if (room > 0 && !c.Peek(outside).value_or(true)) {
    const Term zeros = c.Full({c.Read<std::int64_t>(c("max", {indices})) + 1}, 0, x[0].dtype());
    return {c("asum", {c("scatter_add", {x[0], indices, zeros})})};
  }
  const Terms unique = c.All("unique_all", {x[1]});
  return {
      c("asum", {c("scatter_add", {x[0], unique[2], c.Full(unique[0].shape(), 0, x[0].dtype())})})};
}

double CostOfCsr(OperandTypes operands) {
  return operands[3].rank() == 2 ? 1.0 + static_cast<double>(operands[3].shape[1]) : 2;
}

}  // namespace

std::vector<Op> SparseOps() {
  return {
      {.info = {"csr_matmul",
                "A matrix in compressed sparse rows, times a vector or a matrix.",
                {"values", "indices", "pointers", "x"}},
       .rule = CsrRule,
       .run = RunCsr,
       .cost_per_element = CostOfCsr},
      {.info = {"scatter_add",
                "y, with each value added at its index.",
                {"values", "indices", "y"}},
       .rule = ScatterAddRule,
       .run = RunScatterAdd,
       .consumes = true},
      {.info = {"sparse_dot",
                "The dot product of a sparse vector and y.",
                {"values", "indices", "y"}},
       .compose = SparseDot},
      {.info = {"sparse_axpy",
                "alpha times a sparse vector, plus y.",
                {"values", "indices", "y"},
                {Defaulted("alpha", Complex<double>{1, 0}, "The factor.")}},
       .compose = SparseAxpy},
      {.info = {"sparse_asum", "asum of a sparse vector.", {"values", "indices"}},
       .compose = SparseAsum},
  };
}

}  // namespace tensoryard
