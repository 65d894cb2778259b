// Keeping the greatest or the least of the values that are sent to each place of a vector. The host
// has a kernel for it. An accelerator sorts them, so that the extreme is the last to be
// written.

#include "engine/backend/ordering.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/sparse_operands.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> ScatterExtremesRule(OperandTypes operands,
                                                const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(CheckSparseVector(operands[0], operands[1]));
  if (operands[2].rank() != 1) return InvalidArgument("changes a vector, got %v", operands[2]);
  const DType dtype = Promote(operands[0].dtype, operands[2].dtype);
  TY_RETURN_IF_ERROR(RequireOrdered(dtype));
  return ResultTypes{TensorType{dtype, operands[2].shape}};
}

absl::StatusOr<Tensor> ExtremesBySorting(const Executor& executor, const Tensor& values,
                                         const Tensor& indices, const Tensor& y, bool is_max) {
  Composer c(executor);
  const Term places = c.Given(indices);
  const Term best =
      c(is_max ? "maximum" : "minimum", {c("gather", {c.Given(y), places}), c.Given(values)});
  // Unlike a descending sort, this reversal leaves NaN last.
  const std::string_view reversal = IsIntegerOrBool(y.dtype()) ? "bitwise_invert" : "negative";
  const Term order = c("argsort", {is_max ? best : c(reversal, {best})});
  return c.Stored(
      c("scatter", {c.Given(y), c("gather", {best, order}), c("gather", {places, order})}));
}

template <bool kIsMax>
absl::StatusOr<Tensors> RunScatterExtremes(const OpCall& call) {
  const Executor& executor = call.executor;
  const DType result_dtype = call.result_type().dtype;
  const DType dtype = OrderedDType(result_dtype);
  TY_ASSIGN_OR_RETURN(const Tensor values, executor.Dense(call.operands[0], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor indices, AsIndices(executor, call.operands[1]));
  const bool needs_nothing_more = dtype == result_dtype && dtype == call.operands[2].dtype();
  TY_ASSIGN_OR_RETURN(Tensor y, needs_nothing_more ? call.Writable(call.operands[2])
                                                   : executor.Copy(call.operands[2], dtype));
  if (executor.placement() == Placement::kHost) {
    TY_ASSIGN_OR_RETURN(const SparseEntries entries,
                        EntriesOf(executor, values, indices, y.element_count()));
    TY_ASSIGN_OR_RETURN(std::byte * to, executor.Data(y));
    TY_RETURN_IF_ERROR(executor.stream().ScatterExtremes(entries, kIsMax, to));
  } else {
    TY_ASSIGN_OR_RETURN(y, ExtremesBySorting(executor, values, indices, y, kIsMax));
  }
  return OneResult(executor.Dense(y, result_dtype));
}

}  // namespace

std::vector<Op> ScatteredExtremeOps() {
  return {
      {.info = {"scatter_max",
                "y, with each element raised to the greatest of the values at its index, or NaN.",
                {"values", "indices", "y"}},
       .rule = ScatterExtremesRule,
       .run = RunScatterExtremes<true>,
       .consumes = true,
       .family = "scatter_entries"},
      {.info = {"scatter_min",
                "y, with each element lowered to the least of the values at its index, or NaN.",
                {"values", "indices", "y"}},
       .rule = ScatterExtremesRule,
       .run = RunScatterExtremes<false>,
       .consumes = true,
       .family = "scatter_entries"},
  };
}

}  // namespace tensoryard
