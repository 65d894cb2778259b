// Joining tensors along an axis.

#include <algorithm>
#include <optional>

#include "engine/backend/thresholds.h"
#include "engine/core/status.h"
#include "engine/memory/axis_order.h"
#include "engine/ops/op.h"

namespace tensoryard {
namespace {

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

// The order in which the result's axes lie in memory. If the parts agree on one, it is theirs, so
// that none is transposed.
AxisOrder OrderOfJoined(std::span<const Tensor> parts, const Shape& shape, int axis) {
  std::optional<AxisOrder> longest;
  for (const Tensor& part : parts) {
    std::optional<AxisOrder> own = OrderOf(part.shape(), part.strides());
    if (!own || part.element_count() == 0) continue;
    if (part.is_paged()) return RowMajorOrder(shape);
    if (!longest) longest = own;
    if (own->size() > longest->size()) std::swap(own, longest);
    // A part of length 1 lacks the joined axis.
    AxisOrder expected = *longest;
    if (own->size() < expected.size()) expected.erase(std::ranges::find(expected, axis));
    if (*own != expected) return RowMajorOrder(shape);
  }
  if (!longest || std::ranges::is_sorted(*longest)) return RowMajorOrder(shape);
  if (shape[axis] != 1 && std::ranges::count(*longest, axis) == 0)
    longest->insert(longest->begin(), axis);
  return *std::move(longest);
}

// Returns how much of the result's outermost axis to fill at a time. Parts that alternate within
// cache lines each pass over all of the result, which should stay in the cache meanwhile.
std::int64_t RowsJoinedTogether(const OpCall& call, const Tensor& result, int axis, int outermost) {
  const std::int64_t rows = result.shape()[outermost];
  const std::int64_t bytes_per_part = result.shape()[axis] * result.strides()[axis] *
                                      ItemSize(result.dtype()) / std::ssize(call.operands);
  if (axis == outermost || bytes_per_part >= 128 || call.executor.placement() != Placement::kHost ||
      std::ranges::any_of(call.operands, &Tensor::is_paged)) {
    return rows;
  }
  // Each part's copy must still be worth a call.
  const std::int64_t band_bytes =
      std::max(Threshold(4 * kMiB, 256), Threshold(4 * kKiB, 16) * std::ssize(call.operands));
  return CeilDiv(band_bytes, result.byte_size() / rows);
}

absl::StatusOr<Tensors> RunConcat(const OpCall& call) {
  TY_ASSIGN_OR_RETURN(Tensor result, call.executor.Allocate(call.result_type()));
  if (result.element_count() == 0) return Tensors{result};
  TY_ASSIGN_OR_RETURN(const int axis,
                      NormalizeAxis(call.settings.Get<std::int64_t>("axis"), result.rank()));
  const AxisOrder order = OrderOfJoined(call.operands, result.shape(), axis);
  if (!std::ranges::is_sorted(order))
    result = result.View(result.shape(), StridesInOrder(result.shape(), order));
  const int outermost = order.empty() ? axis : order.front();
  const std::int64_t rows = result.shape()[outermost];
  const std::int64_t step = RowsJoinedTogether(call, result, axis, outermost);
  for (std::int64_t first = 0; first < rows; first += step) {
    const auto band = [&](const Tensor& x) {
      return step >= rows ? x : x.Part(outermost, first, std::min(first + step, rows));
    };
    std::int64_t position = 0;
    for (const Tensor& part : call.operands) {
      const Tensor place =
          result.View(part.shape(), result.strides(), position * result.strides()[axis]);
      TY_RETURN_IF_ERROR(call.executor.Assign(band(place), band(part)));
      position += part.shape()[axis];
    }
  }
  return Tensors{result};
}

}  // namespace

std::vector<Op> JoiningOps() {
  return {
      {.info = {.name = "concat",
                .summary = "Joins tensors along an existing axis, promoting their dtypes.",
                .operands = {"parts..."},
                .attributes = {Defaulted("axis", std::int64_t{0},
                                         "Negative counts from the end.")}},
       .rule = ConcatRule,
       .run = RunConcat,
       .pages = true,
       .family = "concat"},
  };
}

}  // namespace tensoryard
