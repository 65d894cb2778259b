// Sliding sums of products.

#include "engine/ops/lines.h"
#include "engine/ops/multiply.h"

namespace tensoryard {
namespace {

absl::StatusOr<ResultTypes> CorrelateRule(OperandTypes operands, const Settings& /*settings*/) {
  const TensorType& x = operands[0];
  const TensorType& kernel = operands[1];
  if (x.rank() == 0) return InvalidArgument("needs rank 1 or more, got %v", x);
  if (kernel.rank() != 1 || kernel.shape[0] == 0)
    return InvalidArgument("needs a kernel that is a vector and not empty, got %v", kernel);
  if (kernel.shape[0] > x.shape.back())
    return InvalidArgument("the kernel %v is longer than the last axis of %v", kernel, x);
  TensorType result = {Promote(x.dtype, kernel.dtype), x.shape};
  result.shape.back() -= kernel.shape[0] - 1;
  return ResultTypes{std::move(result)};
}

absl::StatusOr<Tensors> RunCorrelate(const OpCall& call) {
  const Executor& executor = call.executor;
  const TensorType& type = call.result_type();
  if (type.element_count() == 0) return OneResult(executor.Allocate(type));
  const DType dtype = AccumulatorFor(type.dtype);
  TY_ASSIGN_OR_RETURN(const Lines x, Lines::Of(executor, call.operands[0], type.rank() - 1, dtype));
  TY_ASSIGN_OR_RETURN(const Tensor kernel, executor.Dense(call.operands[1], dtype));
  TY_ASSIGN_OR_RETURN(const Tensor sums, executor.Allocate({dtype, type.shape}));
  CorrelateArgs args = {
      .dtype = dtype, .lines = x.count, .length = x.length, .taps = kernel.element_count()};
  TY_ASSIGN_OR_RETURN(args.x, executor.Data(x.tensor));
  TY_ASSIGN_OR_RETURN(args.kernel, executor.Data(kernel));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(sums));
  TY_RETURN_IF_ERROR(executor.stream().Correlate(args));
  return OneResult(executor.Dense(sums, type.dtype));
}

double CostOfCorrelating(OperandTypes operands) {
  const std::int64_t taps = operands[1].shape[0];
  const std::int64_t outputs = operands[0].shape.back() - taps + 1;
  return 1 + (static_cast<double>(std::min(taps, outputs)) / 8);
}

}  // namespace

std::vector<Op> CorrelationOps() {
  return {
      {.info = {"correlate",
                "The sum of x[..., i + j] * kernel[j] over j, for each i at which the kernel fits.",
                {"x", "kernel"}},
       .rule = CorrelateRule,
       .run = RunCorrelate,
       .cost_per_element = CostOfCorrelating,
       .family = "correlate"},
  };
}

}  // namespace tensoryard
