// Views of part of a tensor, and changing such a part.

#include <algorithm>
#include <limits>

#include "engine/core/status.h"
#include "engine/memory/slices.h"
#include "engine/ops/lines.h"
#include "engine/ops/op.h"
#include "engine/ops/parts.h"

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
  return OneResult(ViewOrElement(call.executor, SliceOf(x, slices)));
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
  return OneResult(AssignToSlice(call, x, slices, values));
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
  const auto reading = [](OpInfo info) {
    return Op{.info = std::move(info),
              .rule = SliceRule,
              .run = RunSlice,
              .cost_per_element = CostsNothing,
              .is_view = true,
              .family = "slice"};
  };
  const auto assigning = [](OpInfo info) {
    return Op{.info = std::move(info),
              .rule = AssignSliceRule,
              .run = RunAssignSlice,
              .cost_of_part = CostOfAssigning,
              .fuses = true,
              .consumes = true,
              .family = "assign_slice"};
  };
  return {
      reading({"slice",
               "A view of part of x: Python's start:stop:step on the leading axes.",
               {"x"},
               ranges}),
      assigning({"assign_slice",
                 "x, with what slice would give replaced by the values, which broadcast.",
                 {"x", "values"},
                 ranges}),
      reading({"slice_at",
               "As slice, with scalar tensors as the indices of some axes.",
               {"x", "indices..."},
               indexed}),
      assigning({"assign_at",
                 "As assign_slice, with scalar tensors as the indices of some axes.",
                 {"x", "values", "indices..."},
                 indexed}),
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
