// Reading and changing the elements that tensors of indices pick.

#include <algorithm>

#include "engine/backend/index_errors.h"
#include "engine/memory/paging.h"
#include "engine/memory/slices.h"
#include "engine/ops/composer.h"
#include "engine/ops/lines.h"
#include "engine/ops/strided.h"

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

absl::StatusOr<Shape> CommonShape(std::span<const Tensor> indices) {
  Shape common;
  for (const Tensor& index : indices) {
    TY_ASSIGN_OR_RETURN(common, BroadcastShapes(common, index.shape()));
  }
  return common;
}

// Indices into one axis of `x`, or offsets into all of it.
struct Picks {
  // The arguments of a kernel, less the walk and the plain array.
  absl::StatusOr<PickArgs> Into(const Executor& executor, const Tensor& x) const {
    PickArgs args = {.width = ItemSize(x.dtype()),
                     .extent = axis ? x.shape()[*axis] : x.element_count(),
                     .stride = axis ? x.strides()[*axis] : 1,
                     .has_offsets = !axis};
    // Of a paged tensor, only the offsets of the picks can be asked for.
    if (!x.is_paged()) {
      TY_ASSIGN_OR_RETURN(args.indexed, executor.Data(x));
    }
    TY_ASSIGN_OR_RETURN(args.indices, executor.Elements<std::int64_t>(values));
    return args;
  }

  Tensor values;
  std::optional<int> axis;
};

absl::StatusOr<Picks> PicksAlong(const Executor& executor, const Tensor& x, int axis,
                                 const Tensor& indices, const Shape& shape) {
  TY_ASSIGN_OR_RETURN(const Tensor wide,
                      indices.dtype() == DType::kInt64 ? indices : AsIndices(executor, indices));
  const Tensor all = wide.BroadcastTo(shape);
  if (x.shape()[axis] > 0 || all.element_count() == 0) return Picks{all, axis};
  TY_ASSIGN_OR_RETURN(const auto first, executor.Read<std::int64_t>(all));
  return IndexOffAxis(first, 0);
}

// Several indices are added up into offsets, which count from `origin` elements before x's first.
// So is one index that picks empty rows, just to check it.
absl::StatusOr<Picks> LeadingPicks(const Executor& executor, const Tensor& x,
                                   std::span<const Tensor> indices, std::int64_t origin = 0) {
  TY_ASSIGN_OR_RETURN(const Shape common, CommonShape(indices));
  if (indices.size() == 1 && x.element_count() > 0 && !x.is_paged())
    return PicksAlong(executor, x, 0, indices[0], common);
  TY_ASSIGN_OR_RETURN(const Tensor start, executor.Scalar(origin, DType::kInt64));
  TY_ASSIGN_OR_RETURN(const Tensor offsets,
                      origin == 0 ? executor.Zeros({DType::kInt64, common})
                                  : executor.Copy(start.BroadcastTo(common), DType::kInt64));
  for (int axis = 0; axis < std::ssize(indices) && offsets.element_count() > 0; ++axis) {
    TY_ASSIGN_OR_RETURN(const Picks picks, PicksAlong(executor, x, axis, indices[axis], common));
    TY_ASSIGN_OR_RETURN(PickArgs args, picks.Into(executor, x));
    args.walk =
        MakeWalk(common, Strides(common.size(), 0), picks.values.strides(), offsets.strides());
    TY_ASSIGN_OR_RETURN(args.plain, executor.Data(offsets));
    TY_RETURN_IF_ERROR(executor.stream().AddOffsets(args));
  }
  return Picks{offsets, std::nullopt};
}

// Over these axes of `plain`, whose shape is that of the picks and then of a row of `x`.
Walk<3> WalkOfPicks(const Tensor& x, const Picks& picks, const Tensor& plain,
                    const AxisOrder& axes) {
  Walk<3> walk;
  walk.Append({.extent = 1});
  for (const int axis : axes) {
    const bool is_in_row = axis >= picks.values.rank();
    walk.Append({plain.shape()[axis],
                 {is_in_row ? x.strides()[axis + x.rank() - plain.rank()] : 0,
                  is_in_row ? 0 : picks.values.strides()[axis], plain.strides()[axis]}});
  }
  return walk;
}

// An order for the axes of what is picked, in which picking columns takes one row after another.
AxisOrder OrderAsInMemory(const Tensor& x, const Picks& picks, const Shape& picked) {
  const auto stride_of = [&](int axis) {
    return std::abs(x.strides()[axis + x.rank() - std::ssize(picked)]);
  };
  AxisOrder order = RowMajorOrder(picked);
  const std::span row(std::ranges::lower_bound(order, picks.values.rank()), order.end());
  if (row.size() > 1 && std::ranges::all_of(row, stride_of))
    std::ranges::stable_sort(row, std::greater(), stride_of);
  std::stable_partition(order.begin(), order.end(), [&](int axis) {
    return axis >= picks.values.rank() && x.strides()[0] != 0 && x.shape()[0] > 1 &&
           stride_of(axis) > std::abs(x.strides()[0]);
  });
  return order;
}

// Each pick may miss the cache, and so may take this many nanoseconds.
constexpr double kCostOfAPick = 8;

// The indices are checked even if they pick nothing.
double CostOfPicks(const TensorType& picked, OperandTypes indices) {
  Shape common;
  for (const TensorType& index : indices)
    common = BroadcastShapes(common, index.shape).value_or(Shape());
  return static_cast<double>(picked.element_count()) +
         (kCostOfAPick * static_cast<double>(ElementCount(common)) *
          static_cast<double>(indices.size()));
}

double CostOfGathering(OperandTypes operands, const TensorType& result,
                       const Settings& /*settings*/) {
  return CostOfPicks(result, operands.subspan(1));
}

// The part of x whose leading axes the indices of a scatter apply to. For the plain op, all of x.
absl::StatusOr<TensorType> ScatteredType(const TensorType& x, const Settings& settings) {
  return settings.Find<IntList>("strides") == nullptr ? x : AssignableStridedType(x, settings);
}

double CostOfScattering(OperandTypes operands, const TensorType& x, const Settings& settings) {
  const TensorType part = ScatteredType(x, settings).value_or(x);
  return CostOfPicks(PickedType(part, operands.subspan(2)).value_or(x), operands.subspan(2));
}

absl::StatusOr<ResultTypes> GatherRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_ASSIGN_OR_RETURN(TensorType type, PickedType(operands[0], operands.subspan(1)));
  return ResultTypes{std::move(type)};
}

// Reads only the blocks of a name that the picks touch.
absl::StatusOr<Tensor> GatherPaged(const Executor& host, const Tensor& x,
                                   std::span<const Tensor> indices, const TensorType& type) {
  TY_ASSIGN_OR_RETURN(const Picks picks, LeadingPicks(host, x, indices));
  TY_ASSIGN_OR_RETURN(Tensor result, host.Allocate(type));
  if (result.element_count() == 0) return result;
  const Shape row(x.shape().begin() + indices.size(), x.shape().end());
  TY_RETURN_IF_ERROR(ReadRows(
      host, result, x.View(row, Strides(x.strides().begin() + indices.size(), x.strides().end())),
      picks.values));
  return result;
}

absl::StatusOr<Tensor> GatherResident(const Executor& executor, const Tensor& x,
                                      std::span<const Tensor> indices, const TensorType& type) {
  TY_ASSIGN_OR_RETURN(const Picks picks, LeadingPicks(executor, x, indices));
  TY_ASSIGN_OR_RETURN(Tensor memory, executor.Allocate(type));
  if (memory.element_count() == 0) return memory;
  // The result lies as x does.
  const AxisOrder order = OrderAsInMemory(x, picks, type.shape);
  Tensor result = memory.View(type.shape, StridesInOrder(type.shape, order));
  TY_ASSIGN_OR_RETURN(PickArgs args, picks.Into(executor, x));
  args.walk = WalkOfPicks(x, picks, result, order);
  TY_ASSIGN_OR_RETURN(args.plain, executor.Data(result));
  TY_RETURN_IF_ERROR(executor.stream().Gather(args));
  return result;
}

absl::StatusOr<Tensors> RunGather(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& x = call.operands[0];
  const TensorType& type = call.result_type();
  Tensors indices(call.operands.begin() + 1, call.operands.end());
  std::int64_t count = 1;
  for (Tensor& index : indices) {
    TY_ASSIGN_OR_RETURN(index, Resident(executor, index));
    count = std::max(count, index.element_count());
  }
  const double touched =
      static_cast<double>(type.byte_size()) + (static_cast<double>(count) * Pager::kBlockBytes);
  TY_ASSIGN_OR_RETURN(const std::optional<Tensor> whole,
                      Borrowed(executor, x, type.byte_size(), touched));
  if (whole) return OneResult(GatherResident(executor, *whole, indices, type));
  TY_ASSIGN_OR_RETURN(const Tensor result, GatherPaged(executor.OnHost(), x, indices, type));
  return Tensors{result.PlacedOn(executor.placement())};
}

absl::StatusOr<ResultTypes> ScatterRule(OperandTypes operands, const Settings& settings) {
  TY_ASSIGN_OR_RETURN(const TensorType part, ScatteredType(operands[0], settings));
  TY_ASSIGN_OR_RETURN(const TensorType picked, PickedType(part, operands.subspan(2)));
  TY_RETURN_IF_ERROR(CheckAssignable(picked, operands[1]));
  return ResultTypes{operands[0]};
}

absl::StatusOr<Tensors> RunScatter(const OpCall& call) {
  const Executor& executor = call.executor;
  const Tensor& given = call.operands[1];
  const DType dtype = call.result_type().dtype;
  const std::span<const Tensor> indices = call.operands.subspan(2);
  TY_ASSIGN_OR_RETURN(const Tensor converted,
                      given.dtype() == dtype ? given : executor.Copy(given, dtype));
  TY_ASSIGN_OR_RETURN(const Tensor whole, call.Writable(call.operands[0]));
  const bool is_plain = call.settings.Find<IntList>("strides") == nullptr;
  const Tensor x = is_plain ? whole : StridedView(whole, call.settings);
  const std::int64_t origin = (x.byte_offset() - whole.byte_offset()) / ItemSize(dtype);
  TY_ASSIGN_OR_RETURN(const Picks picks, LeadingPicks(executor, x, indices, origin));
  Shape picked = picks.values.shape();
  picked.insert(picked.end(), x.shape().begin() + indices.size(), x.shape().end());
  const Tensor values = converted.BroadcastTo(picked);
  if (values.element_count() == 0) return Tensors{whole};
  TY_RETURN_IF_ERROR(CheckTermCount(executor, values.type()));
  TY_ASSIGN_OR_RETURN(PickArgs args, picks.Into(call.executor, picks.axis ? x : whole));
  // An accelerator needs the picks first, to find which of them write to one place.
  const AxisOrder order = executor.placement() == Placement::kHost
                              ? OrderAsInMemory(x, picks, picked)
                              : RowMajorOrder(picked);
  args.walk = WalkOfPicks(x, picks, values, order);
  TY_ASSIGN_OR_RETURN(args.plain, executor.Data(values));
  TY_RETURN_IF_ERROR(executor.stream().Scatter(args));
  return Tensors{whole};
}

absl::StatusOr<ResultTypes> RepeatIndicesRule(OperandTypes operands, const Settings& /*settings*/) {
  TY_RETURN_IF_ERROR(RequireIntegers("counts", operands[0]));
  if (operands[0].rank() != 1) return InvalidArgument("needs a vector, got %v", operands[0]);
  return ResultTypes(1);
}

absl::StatusOr<Tensors> RunRepeatIndices(const OpCall& call) {
  const Executor& executor = call.executor;
  TY_ASSIGN_OR_RETURN(const Tensor dense, AsIndices(executor, call.operands[0]));
  if (dense.element_count() == 0) return Tensors{dense};
  Composer c(executor);
  const Term counts = c.Given(dense);
  const auto least = c.Read<std::int64_t>(c("min", {counts}));
  const auto total = c.Read<double>(c("sum", {c.Convert(counts, DType::kFloat64)}));
  if (least < 0) return InvalidArgument("cannot repeat %d times", least);
  if (total > 0x1p62) return InvalidArgument("cannot repeat %.0f times", total);
  TY_ASSIGN_OR_RETURN(const Tensor ends, c.Stored(c("cumulative_sum", {counts})));
  RepeatArgs args = {.count = ends.element_count()};
  TY_ASSIGN_OR_RETURN(args.total, executor.Read<std::int64_t>(ends.View({}, {}, args.count - 1)));
  TY_ASSIGN_OR_RETURN(const Tensor result, executor.Allocate({DType::kInt64, {args.total}}));
  TY_ASSIGN_OR_RETURN(args.ends, executor.Elements<std::int64_t>(ends));
  TY_ASSIGN_OR_RETURN(args.out, executor.Elements<std::int64_t>(result));
  if (args.total > 0) TY_RETURN_IF_ERROR(executor.stream().Repeat(args));
  return Tensors{result};
}

Terms Take(Composer& c, const Terms& x, const Settings& settings) {
  const int axis = c.Axis(settings.Get<std::int64_t>("axis"), x[0].rank());
  c.RequireRank(x[1], 1, 1);
  return {c.MoveAxis(c("gather", {c.MoveAxis(x[0], axis, 0), x[1]}), 0, axis)};
}

absl::StatusOr<ResultTypes> TakeAlongAxisRule(OperandTypes operands, const Settings& settings) {
  const TensorType& indices = operands[1];
  TensorType type = operands[0];
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(settings, type.rank()));
  if (indices.rank() != type.rank())
    return InvalidArgument("needs rank %d, got %v", type.rank(), indices);
  TY_RETURN_IF_ERROR(RequireIntegers("indices", indices));
  type.shape[axis] = indices.shape[axis];
  TY_ASSIGN_OR_RETURN(type.shape, BroadcastShapes(type.shape, indices.shape));
  return ResultTypes{std::move(type)};
}

absl::StatusOr<Tensors> RunTakeAlongAxis(const OpCall& call) {
  const Tensor& x = call.operands[0];
  const Shape& shape = call.result_type().shape;
  TY_ASSIGN_OR_RETURN(const int axis, AxisOf(call.settings, x.rank()));
  TY_ASSIGN_OR_RETURN(const Picks picks,
                      PicksAlong(call.executor, x, axis, call.operands[1], shape));
  TY_ASSIGN_OR_RETURN(const Tensor result, call.executor.Allocate(call.result_type()));
  if (result.element_count() == 0) return Tensors{result};
  Strides across = x.strides();
  for (int i = 0; i < x.rank(); ++i) across[i] = i == axis || x.shape()[i] == 1 ? 0 : across[i];
  TY_ASSIGN_OR_RETURN(PickArgs args, picks.Into(call.executor, x));
  args.walk = MakeWalk(shape, across, picks.values.strides(), result.strides());
  TY_ASSIGN_OR_RETURN(args.plain, call.executor.Data(result));
  TY_RETURN_IF_ERROR(call.executor.stream().Gather(args));
  return Tensors{result};
}

}  // namespace

std::vector<Op> IndexingOps() {
  return {
      {.info = {"gather",
                "x[i, j, ...] for integer tensors, which broadcast, on the leading axes.",
                {"x", "indices..."}},
       .rule = GatherRule,
       .run = RunGather,
       .cost_of_part = CostOfGathering,
       .pages = true,
       .family = "gather"},
      {.info = {"scatter",
                "x, with what gather would give replaced by the values. The last write wins.",
                {"x", "values", "indices..."}},
       .rule = ScatterRule,
       .run = RunScatter,
       .cost_of_part = CostOfScattering,
       .consumes = true,
       .family = "scatter"},
      {.info = {"scatter_strided",
                "As scatter, into the view of x that strided would give.",
                {"x", "values", "indices..."},
                StridedAttributes()},
       .rule = ScatterRule,
       .run = RunScatter,
       .cost_of_part = CostOfScattering,
       .consumes = true},
      {.info = {"repeat_indices", "Each index, as often as its count says.", {"counts"}},
       .rule = RepeatIndicesRule,
       .run = RunRepeatIndices},
      {.info = {"take",
                "The entries of one axis that a vector picks.",
                {"x", "indices"},
                {AxisAttribute(0)}},
       .compose = Take,
       .family = "take"},
      {.info = {"take_along_axis",
                "From each line, the entries that the same line of indices picks.",
                {"x", "indices"},
                {AxisAttribute(-1)}},
       .rule = TakeAlongAxisRule,
       .run = RunTakeAlongAxis,
       .cost_of_part = CostOfGathering,
       .family = "take_along_axis"},
  };
}

}  // namespace tensoryard
