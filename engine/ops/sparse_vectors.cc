// A sparse vector is two dense ones, of its values and of its indices. The indices are checked as
// they are read.

#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/multiply.h"
#include "engine/ops/sparse_operands.h"

namespace tensoryard {
namespace {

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

// Indices that are still out of range keep their values, for the error to name.
absl::StatusOr<Tensor> CountedFromStart(const Executor& executor, const Tensor& indices,
                                        std::int64_t length) {
  Composer c(executor);
  const Term given = c.Given(indices);
  const Term is_negative = c("less", {given, c.Index(0)});
  if (!c.Peek(is_negative).value_or(true)) return c.Stored(given);
  const Term wraps = c("logical_and", {is_negative, c("greater_equal", {given, c.Index(-length)})});
  return c.Stored(c("where", {wraps, c("add", {given, c.Index(length)}), given}));
}

absl::StatusOr<Tensors> RunScatterAdd(const OpCall& call) {
  // Sums of integers wrap, so 32 bits are enough for a result that has no more.
  const DType result_dtype = call.result_type().dtype;
  const bool is_short = (IsSignedInteger(result_dtype) || IsUnsignedInteger(result_dtype)) &&
                        ItemSize(result_dtype) <= 4;
  const DType dtype = is_short ? DType::kInt32 : AccumulatorFor(result_dtype);
  TY_ASSIGN_OR_RETURN(const Tensor values, call.executor.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(Tensor indices, AsIndices(call.executor, call.operands[1]));
  if (call.settings.Get<bool>("from_end")) {
    TY_ASSIGN_OR_RETURN(indices,
                        CountedFromStart(call.executor, indices, call.operands[2].shape()[0]));
  }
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

}  // namespace

std::vector<Op> SparseVectorOps() {
  return {
      {.info = {"scatter_add",
                "y, with each value added at its index.",
                {"values", "indices", "y"},
                {Neutral(
                    Defaulted("from_end", false, "Let a negative index count from the end."))}},
       .rule = ScatterAddRule,
       .run = RunScatterAdd,
       .consumes = true,
       .family = "scatter_entries"},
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
