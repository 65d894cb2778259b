#include "engine/memory/slices.h"

#include <algorithm>

#include "engine/core/status.h"

namespace tensoryard {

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

Tensor SliceOf(const Tensor& x, const AxisSlices& slices) {
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    offset += slices[axis].first * x.strides()[axis];
    if (slices[axis].step == 0) continue;
    shape.push_back(slices[axis].count);
    strides.push_back(slices[axis].step * x.strides()[axis]);
  }
  if (ElementCount(shape) == 0) offset = 0;
  return x.View(std::move(shape), std::move(strides), offset);
}

absl::Status CheckAssignable(const TensorType& part, const TensorType& values) {
  TY_RETURN_IF_ERROR(CheckConvertible(values.dtype, part.dtype));
  if (BroadcastShapes(part.shape, values.shape).value_or(Shape{-1}) == part.shape)
    return absl::OkStatus();
  return InvalidArgument("cannot put %v in a part of shape %s", values, FormatShape(part.shape));
}

}  // namespace tensoryard
