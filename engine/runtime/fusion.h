#pragma once

// A run of large elementwise ops, all but the last of whose results nothing else will read, takes
// one pass over memory and no temporaries.

#include <optional>
#include <span>

#include "engine/memory/expression.h"
#include "engine/runtime/op_step.h"

namespace tensoryard {

struct Fused {
  // How many of the steps it does.
  std::size_t length = 0;
  Expression expression;
  Expression::Node result = 0;
  TensorType type;
};

// The longest such run at the start of `steps`, if it has two or more. The first step's inputs are
// ready, and none of them has been prepared. A pass needs all its tensors at once, so on the GPU
// they may take only `gpu_bytes`.
std::optional<Fused> Fuse(std::span<OpStep* const> steps, std::int64_t gpu_bytes);

}  // namespace tensoryard
