// Views of part of a tensor, and changing such a part.

#include <algorithm>
#include <cstring>
#include <limits>

#include "engine/backend/thresholds.h"
#include "engine/core/status.h"
#include "engine/memory/slices.h"
#include "engine/ops/lines.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

// The axes whose index is an operand. Only the slice_at and assign_at ops have any.
std::span<const std::int64_t> IndexedAxes(const Settings& settings) {
  const auto* axes = settings.Find<IntList>("axes");
  return axes == nullptr ? std::span<const std::int64_t>() : *axes;
}

// An indexed axis is taken at 0, whatever its length.
absl::StatusOr<AxisSlices> SliceAxes(const Shape& shape, const Settings& settings) {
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
  const std::span<const std::int64_t> indexed = IndexedAxes(settings);
  AxisSlices slices;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_indexed = std::ranges::count(indexed, axis) > 0;
    AxisSlice& slice =
        slices.emplace_back(is_indexed ? AxisSlice{0, 1, 0} : AxisSlice{0, shape[axis], 1});
    if (axis >= starts.size() || is_indexed) continue;
    TY_ASSIGN_OR_RETURN(slice, SliceAxis(shape[axis], starts[axis], stops[axis],
                                         steps == nullptr ? 1 : (*steps)[axis]));
  }
  return slices;
}

absl::Status CheckIndexOperands(const TensorType& x, OperandTypes indices,
                                const Settings& settings) {
  const std::span<const std::int64_t> axes = IndexedAxes(settings);
  if (axes.size() != indices.size())
    return InvalidArgument("axes %s need as many indices, got %d", FormatShape(axes),
                           indices.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] < (i == 0 ? 0 : axes[i - 1] + 1) || axes[i] >= x.rank())
      return InvalidArgument("axes %s are not ascending axes of %v", FormatShape(axes), x);
    TY_RETURN_IF_ERROR(RequireIntegers("indices", indices[i]));
    if (indices[i].rank() != 0) return InvalidArgument("an index is a scalar, got %v", indices[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorType> SliceType(const TensorType& x, OperandTypes indices,
                                     const Settings& settings) {
  TY_RETURN_IF_ERROR(CheckIndexOperands(x, indices, settings));
  TY_ASSIGN_OR_RETURN(const AxisSlices slices, SliceAxes(x.shape, settings));
  TensorType type = {.dtype = x.dtype};
  for (const AxisSlice& slice : slices) {
    if (slice.step != 0) type.shape.push_back(slice.count);
  }
  return type;
}

absl::StatusOr<ResultTypes> SliceRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(TensorType type, SliceType(operands[0], operands.subspan(1), settings));
  return ResultTypes{std::move(type)};
}

// The slices of a call, with the values of its index operands in place.
absl::StatusOr<AxisSlices> SlicesAt(const OpCall& call, const Shape& shape,
                                    std::span<const Tensor> indices) {
  TY_ASSIGN_OR_RETURN(AxisSlices slices, SliceAxes(shape, call.settings));
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::int64_t axis = IndexedAxes(call.settings)[i];
    TY_ASSIGN_OR_RETURN(std::int64_t index, call.executor.Read<std::int64_t>(indices[i]));
    // A uint64 that int64 cannot hold must not count from the end.
    if (index < 0 && indices[i].dtype() == DType::kUint64)
      index = std::numeric_limits<std::int64_t>::max();
    TY_ASSIGN_OR_RETURN(slices[axis], SliceAxis(shape[axis], index, 0, 0));
  }
  return slices;
}

absl::StatusOr<Tensors> RunSlice(const OpCall& call) {
  const Tensor& x = call.operands[0];
  TY_ASSIGN_OR_RETURN(const AxisSlices slices, SlicesAt(call, x.shape(), call.operands.subspan(1)));
  Tensor part = SliceOf(x, slices);
  if (part.rank() > 0 || part.placement() != Placement::kHost || part.is_paged())
    return OneResult(std::move(part));
  // Loops keep single elements, as in a swap. A view would make each assignment to x copy it all.
  TY_ASSIGN_OR_RETURN(Tensor element, call.executor.Allocate(part.type()));
  std::memcpy(element.host_data(), part.host_data(), part.byte_size());
  return OneResult(std::move(element));
}

absl::StatusOr<ResultTypes> AssignSliceRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const TensorType part, SliceType(operands[0], operands.subspan(2), settings));
  TY_RETURN_IF_ERROR(CheckAssignable(part, operands[1]));
  return ResultTypes{operands[0]};
}

double CostOfAssigning(OperandTypes operands, const TensorType& x, const Settings& settings) {
  const TensorType part = SliceType(x, operands.subspan(2), settings).value_or(x);
  return 2 * static_cast<double>(part.element_count());
}

// A new tensor that has x's values everywhere but in a slice whose steps are all 1.
absl::StatusOr<Tensor> CopyAround(const Executor& executor, const Tensor& x,
                                  const AxisSlices& slices) {
  TY_ASSIGN_OR_RETURN(Tensor copy, executor.Allocate(x.type()));
  AxisSlices slab;
  for (const std::int64_t extent : x.shape()) slab.push_back({0, extent, 1});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t end = slices[axis].first + slices[axis].count;
    for (const AxisSlice side :
         {AxisSlice{0, slices[axis].first, 1}, AxisSlice{end, x.shape()[axis] - end, 1}}) {
      slab[axis] = side;
      TY_RETURN_IF_ERROR(executor.Assign(SliceOf(copy, slab), SliceOf(x, slab)));
    }
    slab[axis] = slices[axis];
  }
  return copy;
}

bool ReadsBufferOf(const Expression& values, const Tensor& x) {
  return std::ranges::count(values.inputs(), x.buffer(), &Tensor::buffer) > 0;
}

std::int64_t ElementsIn(const AxisSlices& slices) {
  std::int64_t count = 1;
  for (const AxisSlice& slice : slices) count *= slice.count;
  return count;
}

// Whether the values are yet to be computed from x itself, and replace a box that is most of it.
bool IsStencil(const Executor& executor, const Tensor& x, const AxisSlices& slices,
               const Expression& values) {
  const std::int64_t count = ElementsIn(slices);
  return values.tensor() == nullptr && values.type().element_count() == count &&
         count >= std::max(x.element_count() - (x.element_count() / 4), Threshold(4 * kKiB, 2)) &&
         values.placement() == executor.placement() &&
         std::ranges::all_of(slices, [](const AxisSlice& slice) { return slice.step == 1; }) &&
         ReadsBufferOf(values, x);
}

// A stencil cannot overwrite what it reads. It takes one pass into a new tensor, and not two.
absl::StatusOr<Tensor> AssignStencil(const Executor& executor, const Tensor& x,
                                     const AxisSlices& slices, Expression& values) {
  TY_ASSIGN_OR_RETURN(const Expression converted,
                      values.JoinConversion(executor.streams(), x.dtype()));
  TY_ASSIGN_OR_RETURN(Tensor result, CopyAround(executor, x, slices));
  TY_RETURN_IF_ERROR(converted.EvaluateInto(executor, SliceOf(result, slices)));
  return result;
}

// Writes into x, or into a copy if something else holds x.
absl::StatusOr<Tensor> AssignInPlace(const OpCall& call, const Tensor& x, const AxisSlices& slices,
                                     Expression& values) {
  const Executor& executor = call.executor;
  const std::int64_t count = ElementsIn(slices);
  // Values that are stored apart no longer hold x's buffer, which can then be changed in place.
  if (values.type().element_count() != count || values.placement() != executor.placement() ||
      ReadsBufferOf(values, x)) {
    TY_RETURN_IF_ERROR(values.Settle(executor.streams()));
    if (ReadsBufferOf(values, x) && count < x.element_count()) {
      TY_ASSIGN_OR_RETURN(Tensor apart, executor.Copy(*values.tensor(), values.dtype()));
      values = Expression(std::move(apart));
    }
  }
  TY_ASSIGN_OR_RETURN(const Expression converted,
                      values.JoinConversion(executor.streams(), x.dtype()));
  // Nothing below can fail for want of memory once x is being overwritten.
  TY_ASSIGN_OR_RETURN(Tensor result, call.Writable(x));
  TY_RETURN_IF_ERROR(converted.EvaluateInto(executor, SliceOf(result, slices)));
  return result;
}

absl::StatusOr<Tensors> RunAssignSlice(const OpCall& call) {
  const Executor& executor = call.executor;
  Expression& target = call.expressions[0];
  Expression& values = call.expressions[1];
  TY_RETURN_IF_ERROR(target.Settle(executor.streams()));
  const Tensor& x = *target.tensor();
  Tensors indices;
  for (Expression& index : call.expressions.subspan(2)) {
    TY_RETURN_IF_ERROR(index.Settle(executor.streams()));
    indices.push_back(*index.tensor());
  }
  TY_ASSIGN_OR_RETURN(const AxisSlices slices, SlicesAt(call, x.shape(), indices));
  return OneResult(IsStencil(executor, x, slices, values)
                       ? AssignStencil(executor, x, slices, values)
                       : AssignInPlace(call, x, slices, values));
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
  std::vector<AttributeSpec> indexed = ranges;
  indexed.push_back(Required("axes", kInts, "Ascending. Each is taken at its index, and dropped."));
  return {
      {.info = {"slice",
                "A view of part of x: Python's start:stop:step on the leading axes.",
                {"x"},
                ranges},
       .rule = SliceRule,
       .run = RunSlice,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "slice"},
      {.info = {"assign_slice",
                "x, with what slice would give replaced by the values, which broadcast.",
                {"x", "values"},
                ranges},
       .rule = AssignSliceRule,
       .run = RunAssignSlice,
       .cost_of_part = CostOfAssigning,
       .fuses = true,
       .consumes = true,
       .family = "assign_slice"},
      {.info = {"slice_at",
                "As slice, with scalar tensors as the indices of some axes.",
                {"x", "indices..."},
                indexed},
       .rule = SliceRule,
       .run = RunSlice,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "slice"},
      {.info = {"assign_at",
                "As assign_slice, with scalar tensors as the indices of some axes.",
                {"x", "values", "indices..."},
                indexed},
       .rule = AssignSliceRule,
       .run = RunAssignSlice,
       .cost_of_part = CostOfAssigning,
       .fuses = true,
       .consumes = true,
       .family = "assign_slice"},
      {.info = {"diagonal",
                "A view of each matrix's diagonal.",
                {"x"},
                {Defaulted("offset", std::int64_t{0}, "Above the main one.")}},
       .rule = DiagonalRule,
       .run = RunDiagonal,
       .cost_per_element = CostsNothing,
       .is_view = true,
       .family = "diagonal"},
  };
}

}  // namespace tensoryard
