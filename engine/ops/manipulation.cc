// Ops that rearrange elements. All but concat give views where the layout allows.

#include <algorithm>
#include <numeric>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

double Free(OperandTypes /*operands*/) { return 0; }

ResultTypes WithShape(const TensorType& type, Shape shape) {
  return {TensorType{.dtype = type.dtype, .shape = std::move(shape)}};
}

absl::StatusOr<ResultTypes> ConcatRule(OperandTypes operands, const Settings& settings) {
  TensorType result = operands[0];
  TY_ASSIGN_OR_RETURN(const int axis,
                      NormalizeAxis(settings.Get<std::int64_t>("axis"), result.rank()));
  for (std::size_t i = 1; i < operands.size(); ++i) {
    Shape shape = operands[i].shape;
    const std::int64_t extent =
        shape.size() == result.shape.size() ? std::exchange(shape[axis], result.shape[axis]) : 0;
    if (shape != result.shape) {
      return InvalidArgument("shapes must match but for axis %d, got %s first and %s at index %d",
                             axis, FormatShape(operands[0].shape), FormatShape(operands[i].shape),
                             i);
    }
    result.shape[axis] += extent;
    result.dtype = Promote(result.dtype, operands[i].dtype);
    TY_RETURN_IF_ERROR(Validate(result));
  }
  return ResultTypes{std::move(result)};
}

absl::StatusOr<Tensors> RunConcat(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor result, call.executor.Allocate(call.result_type()));
  TY_ASSIGN_OR_RETURN(const int axis,
                      NormalizeAxis(call.settings.Get<std::int64_t>("axis"), result.rank()));
  std::int64_t position = 0;
  for (const Tensor& part : call.operands) {
    TY_RETURN_IF_ERROR(call.executor.Assign(
        result.View(part.shape(), result.strides(), position * result.strides()[axis]), part));
    position += part.shape()[axis];
  }
  return Tensors{result};
}

absl::StatusOr<ResultTypes> ReshapeRule(OperandTypes operands, const Settings& settings) {
  const TensorType& x = operands[0];
  const auto& asked = settings.Get<IntList>("shape");
  TensorType result = {.dtype = x.dtype, .shape = Shape(asked.begin(), asked.end())};
  auto* const free_extent = std::ranges::find(result.shape, -1);
  if (free_extent != result.shape.end()) *free_extent = 1;
  TY_RETURN_IF_ERROR(Validate(result));
  const std::int64_t known = result.element_count();
  if (free_extent != result.shape.end() && known != 0) *free_extent = x.element_count() / known;
  if (result.element_count() != x.element_count() ||
      (free_extent != result.shape.end() && known == 0)) {
    return InvalidArgument("cannot give %s the shape %s", FormatShape(x.shape), FormatShape(asked));
  }
  return ResultTypes{std::move(result)};
}

absl::StatusOr<Tensors> RunReshape(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Tensor dense, call.executor.Dense(x, x.dtype()));
  return Tensors{dense.Reshaped(call.result_type().shape)};
}

absl::StatusOr<Shape> AxisOrder(int rank, const Settings& settings) {
  Shape in_order(rank);
  std::iota(in_order.begin(), in_order.end(), 0);
  const auto* asked = settings.Find<IntList>("axes");
  if (asked == nullptr) return Shape(in_order.rbegin(), in_order.rend());
  Shape axes(asked->begin(), asked->end());
  for (std::int64_t& axis : axes) {
    TY_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, rank));
  }
  if (std::ranges::is_permutation(axes, in_order)) return axes;
  return InvalidArgument("axes %s do not name each of %d axes once", FormatShape(*asked), rank);
}

Shape Permuted(const Shape& values, Shape axes) {
  for (std::int64_t& axis : axes) axis = values[axis];
  return axes;
}

absl::StatusOr<ResultTypes> PermuteRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const Shape axes, AxisOrder(operands[0].rank(), settings));
  return WithShape(operands[0], Permuted(operands[0].shape, axes));
}

absl::StatusOr<Tensors> RunPermute(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Shape axes, AxisOrder(x.rank(), call.settings));
  return Tensors{x.View(call.result_type().shape, Permuted(x.strides(), axes))};
}

absl::StatusOr<ResultTypes> BroadcastRule(OperandTypes operands, const Settings& settings) {
  const auto& asked = settings.Get<IntList>("shape");
  TY_ASSIGN_OR_RETURN(Shape shape, BroadcastShapes(operands[0].shape, asked));
  if (std::ranges::equal(shape, asked)) return WithShape(operands[0], std::move(shape));
  return InvalidArgument("cannot broadcast %s to %s", FormatShape(operands[0].shape),
                         FormatShape(asked));
}

absl::StatusOr<Tensors> RunBroadcast(const OpCall& call) {
  return Tensors{call.operands[0].BroadcastTo(call.result_type().shape)};
}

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
  return WithShape(operands[0], std::move(shape));
}

absl::StatusOr<Tensors> RunSlice(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const auto slices, SliceAxes(x.shape(), call.settings));
  Strides strides;
  std::int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    offset += slices[axis].first * x.strides()[axis];
    if (slices[axis].step != 0) strides.push_back(slices[axis].step * x.strides()[axis]);
  }
  const TensorType& type = call.result_type();
  return Tensors{x.View(type.shape, std::move(strides), type.element_count() == 0 ? 0 : offset)};
}

absl::StatusOr<ResultTypes> SameTypeRule(OperandTypes operands, const Settings& /*settings*/) {
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunToDevice(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Placement placement,
                      ParsePlacement(call.settings.Get<std::string>("device"),
                                     call.executor.streams().accelerator_device()));
  TY_RETURN_IF_ERROR(x.Acquire(placement, call.executor.streams()).status());
  return Tensors{x.PlacedOn(placement)};
}

}  // namespace

std::vector<Op> ManipulationOps() {
  constexpr AttributeType kInts = AttributeType::kIntList;
  return {
      {.info = {.name = "concat",
                .summary = "Joins tensors along an existing axis, promoting their dtypes.",
                .operands = {"parts..."},
                .attributes = {Defaulted("axis", std::int64_t{0},
                                         "Negative counts from the end.")}},
       .rule = ConcatRule,
       .run = RunConcat},
      {.info = {.name = "reshape",
                .summary = "The same elements, in row-major order, in another shape.",
                .operands = {"x"},
                .attributes = {Required("shape", kInts, "One extent may be -1.")}},
       .rule = ReshapeRule,
       .run = RunReshape},
      {.info = {.name = "permute_dims",
                .summary = "A view with the axes reordered.",
                .operands = {"x"},
                .attributes = {Optional("axes", kInts, "The new order; by default reversed.")}},
       .rule = PermuteRule,
       .run = RunPermute,
       .cost_per_element = Free},
      {.info = {.name = "broadcast_to",
                .summary = "A view that repeats x to fill a shape.",
                .operands = {"x"},
                .attributes = {Required("shape", kInts, "The result's shape.")}},
       .rule = BroadcastRule,
       .run = RunBroadcast,
       .cost_per_element = Free},
      {.info = {.name = "slice",
                .summary = "A view of part of x: Python's start:stop:step on the leading axes.",
                .operands = {"x"},
                .attributes = {Required("starts", kInts, "Negative counts from the end."),
                               Required("stops", kInts, "Exclusive, and clamped to the axis."),
                               Optional("steps", kInts,
                                        "By default 1. Zero takes the index at the start and "
                                        "drops the axis.")}},
       .rule = SliceRule,
       .run = RunSlice,
       .cost_per_element = Free},
      {.info = {.name = "to_device",
                .summary = "The same tensor, with its ops running on another device.",
                .operands = {"x"},
                .attributes = {Required("device", AttributeType::kString, "cpu, cuda or cuda:N.")}},
       .rule = SameTypeRule,
       .run = RunToDevice},
  };
}

}  // namespace tensoryard
