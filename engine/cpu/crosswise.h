#pragma once

// Expressions such as `a + b.T`, in which an input lies across the rows of the result. Read a row
// at a time, each of its elements would cost a cache line.

#include <optional>

#include "engine/cpu/cpu_stream.h"

namespace tensoryard::cpu {

// Returns the outer axis of the walk along which such an input is dense, if tiles would pay.
std::optional<int> CrosswiseAxis(const ElementwiseArgs& args);

// Cuts the planes that `row_axis` and the inner axis span into tiles. For each, it transposes the
// crosswise inputs into scratch memory, and then evaluates the expression.
absl::Status EvaluateByTiles(CpuStream& stream, const ElementwiseArgs& args, int row_axis);

}  // namespace tensoryard::cpu
