// Reading and changing the elements that tensors of indices pick.

#include <cstring>

#include "engine/ops/composer.h"
#include "engine/ops/lines.h"

namespace tensoryard {
namespace {

// The indices broadcast together, and apply to the leading axes.
absl::StatusOr<TensorType> PickedType(const TensorType& x, OperandTypes indices) {
  if (std::ssize(indices) > x.rank()) {
    return absl::OutOfRangeError(
        absl::StrFormat("%d indices are too many for %v", indices.size(), x));
  }
  TensorType picked = {.dtype = x.dtype};
  for (const TensorType& index : indices) {
    TY_RETURN_IF_ERROR(RequireIntegers("indices", index));
    TY_ASSIGN_OR_RETURN(picked.shape, BroadcastShapes(picked.shape, index.shape));
  }
  picked.shape.insert(picked.shape.end(), x.shape.begin() + indices.size(), x.shape.end());
  TY_RETURN_IF_ERROR(Validate(picked));
  return picked;
}

// Where each picked row starts, in elements, in a tensor of this shape and these strides.
absl::StatusOr<Tensor> RowOffsets(const Executor& host, const Shape& shape, const Strides& strides,
                                  std::span<const Tensor> indices) {
  Shape common;
  for (const Tensor& index : indices) {
    TY_ASSIGN_OR_RETURN(common, BroadcastShapes(common, index.shape()));
  }
  TY_ASSIGN_OR_RETURN(Tensor offsets, host.Zeros({DType::kInt64, common}));
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    TY_ASSIGN_OR_RETURN(const Tensor dense, AsIndices(host, indices[axis].BroadcastTo(common)));
    const std::int64_t extent = shape[axis];
    auto* offset = ElementsOf<std::int64_t>(offsets);
    for (const std::int64_t index :
         std::span(ElementsOf<std::int64_t>(dense), dense.element_count())) {
      if (index < -extent || index >= extent) {
        return absl::OutOfRangeError(
            absl::StrFormat("index %d is out of range for an axis of length %d", index, extent));
      }
      *offset++ += (index < 0 ? index + extent : index) * strides[axis];
    }
  }
  return offsets;
}

// Calls `visit(offset, position)` for every element of a picked row: where it lies in x, and its
// number in the dense selection.
template <typename Visit>
void ForEachInRow(const Walk<1>& row, std::int64_t start, std::int64_t position, Visit visit) {
  row.ForEachRun(0, row.count(), [&](Walk<1>::Offsets at, std::int64_t run) {
    for (std::int64_t i = 0; i < run; ++i)
      visit(start + at.of[0] + (i * row.inner().stride[0]), position++);
  });
}

Walk<1> WalkOfRow(const Tensor& x, std::size_t indexed) {
  return MakeWalk(std::span(x.shape()).subspan(indexed), std::span(x.strides()).subspan(indexed));
}

absl::StatusOr<ResultTypes> GatherRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(TensorType type, PickedType(operands[0], operands.subspan(1)));
  return ResultTypes{std::move(type)};
}

absl::StatusOr<Tensors> RunGather(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const std::span<const Tensor> indices = call.operands.subspan(1);
  TY_ASSIGN_OR_RETURN(const Tensor offsets,
                      RowOffsets(call.executor, x.shape(), x.strides(), indices));
  TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate(call.result_type()));
  if (result.element_count() == 0) return Tensors{result};
  const Walk<1> row = WalkOfRow(x, indices.size());
  const std::int64_t length = row.count();
  const std::int64_t* starts = ElementsOf<std::int64_t>(offsets);
  TY_RETURN_IF_ERROR(VisitWidth(ItemSize(x.dtype()), [&]<typename T>(T) {
    const T* from = ElementsOf<T>(x);
    T* to = ElementsOf<T>(result);
    const bool is_dense = row.rank == 1 && row.inner().stride[0] == 1;
    return ForEachItem(call.executor, offsets.element_count(), length + 2, [&](std::int64_t i) {
      if (length == 1) return void(to[i] = from[starts[i]]);
      if (is_dense)
        return void(std::memcpy(to + (i * length), from + starts[i], length * sizeof(T)));
      ForEachInRow(row, starts[i], i * length,
                   [&](auto offset, auto position) { to[position] = from[offset]; });
    });
  }));
  return Tensors{std::move(result)};
}

absl::StatusOr<ResultTypes> ScatterRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(const TensorType picked, PickedType(operands[0], operands.subspan(2)));
  TY_RETURN_IF_ERROR(CheckAssignable(picked, operands[1]));
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunScatter(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const std::span<const Tensor> indices = call.operands.subspan(2);
  TY_ASSIGN_OR_RETURN(const Tensor offsets,
                      RowOffsets(call.executor, x.shape(), RowMajorStrides(x.shape()), indices));
  Shape picked = offsets.shape();
  picked.insert(picked.end(), x.shape().begin() + indices.size(), x.shape().end());
  TY_ASSIGN_OR_RETURN(const Tensor values,
                      call.executor.Dense(call.operands[1].BroadcastTo(picked), x.dtype()));
  TY_ASSIGN_OR_RETURN(Tensor result, call.Writable(call.operands[0]));
  if (values.element_count() == 0) return Tensors{result};
  const std::int64_t bytes = values.byte_size() / offsets.element_count();
  for (std::int64_t i = 0; i < offsets.element_count(); ++i) {
    std::memcpy(result.host_data() + (ElementsOf<std::int64_t>(offsets)[i] * ItemSize(x.dtype())),
                values.host_data() + (i * bytes), bytes);
  }
  return Tensors{std::move(result)};
}

absl::StatusOr<ResultTypes> RepeatIndicesRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(RequireIntegers("counts", operands[0]));
  if (operands[0].rank() != 1) return InvalidArgument("needs a vector, got %v", operands[0]);
  return ResultTypes(1);
}

absl::StatusOr<Tensors> RunRepeatIndices(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(const Tensor dense, AsIndices(call.executor, call.operands[0]));
  const std::span counts(ElementsOf<std::int64_t>(dense), dense.element_count());
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    if (count < 0 || __builtin_add_overflow(total, count, &total))
      return InvalidArgument("cannot repeat %d times", count);
  }
  TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate({DType::kInt64, {total}}));
  auto* next = ElementsOf<std::int64_t>(result);
  for (std::int64_t i = 0; i < std::ssize(counts); ++i) next = std::fill_n(next, counts[i], i);
  return Tensors{std::move(result)};
}

Terms Take(Composer& c, const Terms& x, const Settings& settings) {
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), x[0].rank());
  c.RequireRank(x[1], 1, 1);
  return {c.MoveAxis(c("gather", {c.MoveAxis(x[0], axis, 0), x[1]}), 0, axis)};
}

Terms TakeAlongAxis(Composer& c, const Terms& x, const Settings& settings) {
  const int rank = x[0].rank();
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), rank);
  c.RequireRank(x[1], rank, rank);
  Terms operands = {x[0]};
  for (int i = 0; i < rank; ++i) {
    Shape shape(rank, 1);
    shape[i] = x[0].extent(i);
    operands.push_back(i == axis ? x[1] : c.Reshape(c.Range(shape[i]), shape));
  }
  return {c("gather", operands)};
}

}  // namespace

absl::Status CheckAssignable(const TensorType& part, const TensorType& values) {
  TY_RETURN_IF_ERROR(CheckConvertible(values.dtype, part.dtype));
  if (BroadcastShapes(part.shape, values.shape).value_or(Shape{-1}) == part.shape)
    return absl::OkStatus();
  return InvalidArgument("cannot put %v in a part of shape %s", values, FormatShape(part.shape));
}

std::vector<Op> IndexingOps() {
  return {
      {.info = {"gather",
                "x[i, j, ...] for integer tensors, which broadcast, on the leading axes.",
                {"x", "indices..."}},
       .rule = GatherRule,
       .run = RunGather,
       .runs_on_host = true},
      {.info = {"scatter",
                "x, with what gather would give replaced by the values. The last write wins.",
                {"x", "values", "indices..."}},
       .rule = ScatterRule,
       .run = RunScatter,
       .runs_on_host = true,
       .consumes = true},
      {.info = {"repeat_indices", "Each index, as often as its count says.", {"counts"}},
       .rule = RepeatIndicesRule,
       .run = RunRepeatIndices,
       .runs_on_host = true},
      {.info = {"take",
                "The entries of one axis that a vector picks.",
                {"x", "indices"},
                {AxisAttribute(0)}},
       .compose = Take,
       .uses_host_ops = true},
      {.info = {"take_along_axis",
                "From each line, the entries that the same line of indices picks.",
                {"x", "indices"},
                {AxisAttribute(-1)}},
       .compose = TakeAlongAxis,
       .uses_host_ops = true},
  };
}

}  // namespace tensoryard
