// Ops that rearrange elements. They give views where the layout allows.

#include <algorithm>
#include <numeric>

#include "engine/core/status.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

ResultTypes WithShape(const TensorType& type, Shape shape) {
  return {TensorType{.dtype = type.dtype, .shape = std::move(shape)}};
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

// A view, if the shapes differ only in axes of length 1.
std::optional<Tensor> WithUnitAxes(const Tensor& x, const Shape& shape) {
  Strides strides;
  int axis = 0;
  for (const std::int64_t extent : shape) {
    while (axis < x.rank() && x.shape()[axis] == 1) ++axis;
    if (extent != 1 && (axis == x.rank() || x.shape()[axis] != extent || extent == 0))
      return std::nullopt;
    strides.push_back(extent == 1 ? 1 : x.strides()[axis++]);
  }
  return x.is_dense() ? x.Reshaped(shape) : x.View(shape, strides);
}

absl::StatusOr<Tensors> RunReshape(const OpCall& call) {
  const Tensor& x = call.operands[0];
  if (std::optional<Tensor> view = WithUnitAxes(x, call.result_type().shape))
    return Tensors{*std::move(view)};
  TY_ASSIGN_OR_RETURN(const Tensor dense, x.is_dense() ? x : call.executor.Copy(x, x.dtype()));
  return Tensors{dense.Reshaped(call.result_type().shape)};
}

absl::StatusOr<Shape> AskedOrder(int rank, const Settings& settings) {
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
  TY_ASSIGN_OR_RETURN(const Shape axes, AskedOrder(operands[0].rank(), settings));
  return WithShape(operands[0], Permuted(operands[0].shape, axes));
}

absl::StatusOr<Tensors> RunPermute(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Shape axes, AskedOrder(x.rank(), call.settings));
  return OneResult(x.View(call.result_type().shape, Permuted(x.strides(), axes)));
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

absl::StatusOr<ResultTypes> SameTypeRule(OperandTypes operands, const Settings& /*settings*/) {
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunToDevice(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const Placement placement,
                      ParsePlacement(call.settings.Get<std::string>("device"),
                                     call.executor.streams().accelerator_device()));
  // A name's rows go to a device when an op there needs them.
  if (x.is_paged()) return Tensors{x.PlacedOn(placement)};
  if (placement == Placement::kHost) {
    TY_ASSIGN_OR_RETURN(const Tensor on_host, call.executor.ToHost(x));
    return Tensors{on_host.PlacedOn(placement)};
  }
  TY_RETURN_IF_ERROR(x.Acquire(placement, call.executor.streams()).status());
  return Tensors{x.PlacedOn(placement)};
}

}  // namespace

std::vector<Op> ManipulationOps() {
  constexpr AttributeType kInts = AttributeType::kIntList;
  return {
      {.info = {.name = "reshape",
                .summary = "The same elements, in row-major order, in another shape.",
                .operands = {"x"},
                .attributes = {Required("shape", kInts, "One extent may be -1.")}},
       .rule = ReshapeRule,
       .run = RunReshape,
       .cost_of_part = [](OperandTypes, const TensorType&, const Settings&) { return 0.0; },
       .is_view = true,
       .family = "reshape"},
      {.info = {.name = "permute_dims",
                .summary = "A view with the axes reordered.",
                .operands = {"x"},
                .attributes = {Optional("axes", kInts, "The new order; by default reversed.")}},
       .rule = PermuteRule,
       .run = RunPermute,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "permute_dims"},
      {.info = {.name = "broadcast_to",
                .summary = "A view that repeats x to fill a shape.",
                .operands = {"x"},
                .attributes = {Required("shape", kInts, "The result's shape.")}},
       .rule = BroadcastRule,
       .run = RunBroadcast,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "broadcast_to"},
      {.info = {.name = "to_device",
                .summary = "The same tensor, with its ops running on another device.",
                .operands = {"x"},
                .attributes = {Required("device", AttributeType::kString, "cpu, cuda or cuda:N.")}},
       .rule = SameTypeRule,
       .run = RunToDevice,
       .pages = true,
       .family = "elementwise"},
  };
}

}  // namespace tensoryard
