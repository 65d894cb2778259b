#include "engine/memory/axis_order.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace tensoryard {

AxisOrder RowMajorOrder(const Shape& shape) {
  AxisOrder order;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) order.push_back(axis);
  }
  return order;
}

std::optional<AxisOrder> OrderOf(const Shape& shape, const Strides& strides) {
  AxisOrder order = RowMajorOrder(shape);
  if (std::ranges::any_of(order, [&](int axis) { return strides[axis] == 0; })) return std::nullopt;
  if (order.size() > 1) {
    // Strides are equal in sliding windows. A short window goes outside, so that the innermost loop
    // is a long one.
    constexpr std::int64_t kLongAxis = 128;
    std::ranges::sort(order, {}, [&](int axis) {
      return std::tuple(-std::abs(strides[axis]), std::min(shape[axis], kLongAxis), axis);
    });
  }
  return order;
}

Strides StridesInOrder(const Shape& shape, const AxisOrder& order) {
  Strides strides(shape.size(), 1);
  std::int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<std::int64_t>(shape[order[i]], 1);
  }
  return strides;
}

}  // namespace tensoryard
