#pragma once

// The order in which a tensor's axes lie in memory. Results keep their operands' order, as NumPy's
// do, so that a transposed array is still read and written from one end to the other.

#include <optional>

#include "engine/core/shape.h"

namespace tensoryard {

// The axes whose extent is not 1, outermost first.
using AxisOrder = absl::InlinedVector<int, 4>;

AxisOrder RowMajorOrder(const Shape& shape);

// Returns the order of a view's axes, or nullopt for a broadcast, which suits any order.
std::optional<AxisOrder> OrderOf(const Shape& shape, const Strides& strides);

// The strides of a tensor that has no gaps when its axes are taken in this order.
Strides StridesInOrder(const Shape& shape, const AxisOrder& order);

}  // namespace tensoryard
