#pragma once

// The attributes that give a view as an offset and strides, for the ops that write to such a view.

#include "engine/ops/op.h"

namespace tensoryard {

std::vector<AttributeSpec> StridedAttributes();
// Fails unless the view lies within x, and names no element twice.
absl::StatusOr<TensorType> AssignableStridedType(const TensorType& x, const Settings& settings);
// The settings must have passed that check.
Tensor StridedView(const Tensor& dense, const Settings& settings);

}  // namespace tensoryard
