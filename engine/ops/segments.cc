// Sums, products and extremes of consecutive segments of an axis.

#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

template <Reduction kReduction>
absl::StatusOr<ResultTypes> SegmentsRule(OperandTypes operands, const Settings& settings) {
  const TensorType& pointers = operands[1];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(settings, operands[0].rank()));
  TY_RETURN_IF_ERROR(RequireIntegers("pointers", pointers));
  if (pointers.rank() != 1 || pointers.shape[0] == 0)
    return InvalidArgument("needs a vector of one pointer or more, got %v", pointers);
  TensorType type = operands[0];
  type.shape[axis] = pointers.shape[0] - 1;
  if (kReduction == Reduction::kSum || kReduction == Reduction::kProduct) {
    type.dtype = WidenedForTotals(type.dtype);
  } else {
    TY_RETURN_IF_ERROR(RequireOrdered(type.dtype));
  }
  return ResultTypes{type};
}

template <Reduction kReduction>
absl::StatusOr<Tensors> RunSegments(const OpCall& call) {
  const Executor& executor = call.executor;
  const TensorType& type = call.result_type();
  TY_ASSIGN_OR_RETURN(const Tensor totals, executor.Allocate(type));
  if (type.element_count() == 0) return Tensors{totals};
  const Tensor& given = call.operands[0];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, given.rank()));
  TY_ASSIGN_OR_RETURN(const Tensor x,
                      given.fills_buffer() ? given : executor.Dense(given, given.dtype()));
  TY_ASSIGN_OR_RETURN(const Tensor pointers, AsIndices(executor, call.operands[1]));
  SegmentArgs args = {.reduction = kReduction,
                      .outer = 1,
                      .length = x.shape()[axis],
                      .inner = 1,
                      .terms = {x.dtype()},
                      .segments = type.shape[axis],
                      .out_dtype = type.dtype};
  // The terms are read in the order in which they lie, and the totals keep that order.
  AxisOrder order = OrderOf(x.shape(), x.strides()).value_or(RowMajorOrder(x.shape()));
  if (std::ranges::count(order, axis) == 0) order.insert(order.begin(), axis);
  const int* const middle = std::ranges::find(order, axis);
  for (const int& other : order) {
    if (other != axis) (&other < middle ? args.outer : args.inner) *= x.shape()[other];
  }
  TY_ASSIGN_OR_RETURN(args.terms.data, executor.Data(x));
  TY_ASSIGN_OR_RETURN(args.pointers, executor.Elements<std::int64_t>(pointers));
  TY_ASSIGN_OR_RETURN(args.out, executor.Data(totals));
  TY_RETURN_IF_ERROR(executor.stream().ReduceSegments(args));
  return Tensors{totals.View(type.shape, StridesInOrder(type.shape, order))};
}

template <Reduction kReduction>
Op SegmentOp(std::string name, std::string summary) {
  return {.info = {std::move(name), std::move(summary), {"x", "pointers"}, {AxisAttribute(0)}},
          .rule = SegmentsRule<kReduction>,
          .run = RunSegments<kReduction>};
}

}  // namespace

std::vector<Op> SegmentOps() {
  return {
      SegmentOp<Reduction::kSum>(
          "segment_sum",
          "The sum of x from each pointer to before the next. Integers widen to 64 bits."),
      SegmentOp<Reduction::kProduct>("segment_prod", "As segment_sum, for the product."),
      SegmentOp<Reduction::kMaximum>("segment_max",
                                     "As segment_sum, for the largest value, or NaN. An empty "
                                     "segment gives the dtype's least value."),
      SegmentOp<Reduction::kMinimum>("segment_min",
                                     "As segment_sum, for the smallest value, or NaN. An empty "
                                     "segment gives the dtype's greatest value."),
  };
}

}  // namespace tensoryard
