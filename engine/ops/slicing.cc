// Views of part of a tensor, and changing such a part.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

// One axis of a slice, with Python's meaning. A step of zero takes one index and drops the axis.
struct AxisSlice {
  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};

absl::StatusOr<AxisSlice> SliceAxis(std::int64_t extent, std::int64_t start, std::int64_t stop,
                                    std::int64_t step) {
  if (step == 0) {
    if (start >= -extent && start < extent)
      return AxisSlice{start < 0 ? start + extent : start, 1, 0};
    return absl::OutOfRangeError(
        absl::StrFormat("index %d is out of range for an axis of length %d", start, extent));
  }
  step = std::clamp(step, -extent - 1, extent + 1);
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const auto bounded = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, lowest, extent + lowest);
  };
  const std::int64_t span =
      step < 0 ? bounded(start) - bounded(stop) : bounded(stop) - bounded(start);
  if (span <= 0) return AxisSlice{0, 0, 1};
  const std::int64_t count = CeilDiv(span, std::abs(step));
  return AxisSlice{bounded(start), count, count == 1 ? 1 : step};
}

absl::StatusOr<std::vector<AxisSlice>> SliceAxes(const Shape& shape, const Settings& settings) {
  const auto& starts = settings.Get<IntList>("starts");
  const auto& stops = settings.Get<IntList>("stops");
  const auto* steps = settings.Find<IntList>("steps");
  if (stops.size() != starts.size() || (steps != nullptr && steps->size() != starts.size())) {
    return InvalidArgument("starts, stops and steps need one length, and starts has %d",
                           starts.size());
  }
  if (starts.size() > shape.size()) {
    return absl::OutOfRangeError(
        absl::StrFormat("%d indices are too many for shape %s", starts.size(), FormatShape(shape)));
  }
  std::vector<AxisSlice> slices;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    AxisSlice& slice = slices.emplace_back(0, shape[axis], 1);
    if (axis >= starts.size()) continue;
    TY_ASSIGN_OR_RETURN(slice, SliceAxis(shape[axis], starts[axis], stops[axis],
                                         steps == nullptr ? 1 : (*steps)[axis]));
  }
  return slices;
}

absl::StatusOr<ResultTypes> SliceRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const auto slices, SliceAxes(operands[0].shape, settings));
  Shape shape;
  for (const AxisSlice& slice : slices) {
    if (slice.step != 0) shape.push_back(slice.count);
  }
  return ResultTypes{TensorType{operands[0].dtype, std::move(shape)}};
}

absl::StatusOr<Tensor> SliceOf(const Tensor& x, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const auto slices, SliceAxes(x.shape(), settings));
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    offset += slices[axis].first * x.strides()[axis];
    if (slices[axis].step == 0) continue;
    shape.push_back(slices[axis].count);
    strides.push_back(slices[axis].step * x.strides()[axis]);
  }
  return x.View(shape, std::move(strides), ElementCount(shape) == 0 ? 0 : offset);
}

absl::StatusOr<Tensors> RunSlice(const OpCall& call) {
  return OneResult(SliceOf(call.operands[0], call.settings));
}

absl::StatusOr<ResultTypes> AssignSliceRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const ResultTypes part, SliceRule(operands, settings));
  TY_RETURN_IF_ERROR(CheckAssignable(part[0].value_or(TensorType()), operands[1]));
  return ResultTypes{operands[0]};
}

absl::StatusOr<std::int64_t> ElementsInSlice(const Tensor& x, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Tensor part, SliceOf(x, settings));
  return part.element_count();
}

absl::StatusOr<Tensors> RunAssignSlice(const OpCall& call) {
  const Executor& executor = call.executor;
  Expression& target = call.expressions[0];
  Expression& values = call.expressions[1];
  TY_RETURN_IF_ERROR(target.Settle(executor.streams()));
  const Tensor& x = *target.tensor();
  TY_ASSIGN_OR_RETURN(const std::int64_t count, ElementsInSlice(x, call.settings));
  const auto reads_x = [&](const Tensor& input) { return input.buffer() == x.buffer(); };
  // Values that are stored apart no longer hold x's buffer, which can then be changed in place.
  if (values.type().element_count() != count || values.placement() != executor.placement() ||
      std::ranges::any_of(values.inputs(), reads_x)) {
    TY_RETURN_IF_ERROR(values.Settle(executor.streams()));
    if (reads_x(*values.tensor()) && count < x.element_count()) {
      TY_ASSIGN_OR_RETURN(Tensor apart, executor.Copy(*values.tensor(), values.dtype()));
      values = Expression(std::move(apart));
    }
  }
  TY_ASSIGN_OR_RETURN(const Expression converted,
                      values.JoinConversion(executor.streams(), x.dtype()));
  // Nothing below can fail for want of memory once x is being overwritten.
  TY_ASSIGN_OR_RETURN(Tensor result, call.Writable(x));
  TY_ASSIGN_OR_RETURN(const Tensor part, SliceOf(result, call.settings));
  TY_RETURN_IF_ERROR(converted.EvaluateInto(executor, part));
  return Tensors{std::move(result)};
}

absl::StatusOr<ResultTypes> DiagonalRule(OperandTypes operands, const Settings& settings) {
  TensorType type = operands[0];
  if (type.rank() < 2) return InvalidArgument("needs a matrix or a stack of them, got %v", type);
  const std::int64_t columns = type.shape.back();
  type.shape.pop_back();
  const std::int64_t rows = type.shape.back();
  const std::int64_t offset = std::clamp(settings.Get<std::int64_t>("offset"), -rows, columns);
  type.shape.back() =
      offset < 0 ? std::min(rows + offset, columns) : std::min(rows, columns - offset);
  return ResultTypes{std::move(type)};
}

absl::StatusOr<Tensors> RunDiagonal(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const TensorType& type = call.result_type();
  const std::int64_t offset =
      type.element_count() == 0 ? 0 : call.settings.Get<std::int64_t>("offset");
  Strides strides(x.strides().begin(), x.strides().end() - 1);
  const std::int64_t first = offset < 0 ? -offset * strides.back() : offset * x.strides().back();
  strides.back() += x.strides().back();
  return Tensors{x.View(type.shape, std::move(strides), first)};
}

}  // namespace

std::vector<Op> SlicingOps() {
  constexpr AttributeType kInts = AttributeType::kIntList;
  const std::vector<AttributeSpec> ranges = {
      Required("starts", kInts, "Negative counts from the end."),
      Required("stops", kInts, "Exclusive, and clamped to the axis."),
      Optional("steps", kInts,
               "By default 1. Zero takes the index at the start and drops the axis.")};
  return {
      {.info = {"slice",
                "A view of part of x: Python's start:stop:step on the leading axes.",
                {"x"},
                ranges},
       .rule = SliceRule,
       .run = RunSlice,
       .cost_per_element = CostsNothing,
       .is_view = true},
      {.info = {"assign_slice",
                "x, with what slice would give replaced by the values, which broadcast.",
                {"x", "values"},
                ranges},
       .rule = AssignSliceRule,
       .run = RunAssignSlice,
       .fuses = true,
       .consumes = true},
      {.info = {"diagonal",
                "A view of each matrix's diagonal.",
                {"x"},
                {Defaulted("offset", std::int64_t{0}, "Above the main one.")}},
       .rule = DiagonalRule,
       .run = RunDiagonal,
       .cost_per_element = CostsNothing,
       .is_view = true},
  };
}

}  // namespace tensoryard
