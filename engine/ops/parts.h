#pragma once

// Reading and replacing part of a tensor, whichever way the op selects that part.

#include "absl/functional/function_ref.h"
#include "engine/memory/slices.h"
#include "engine/ops/op.h"

namespace tensoryard {

// Gives `part` itself, or a copy if it is one element on the host. Loops keep single elements, as
// in a swap, and a view of one would make each assignment to its source copy all of that source.
absl::StatusOr<Tensor> ViewOrElement(const Executor& executor, Tensor part);

// Gives x with `count` of its elements replaced by the values, which broadcast and convert. It
// writes into x if nothing else holds x. `part_of` finds those elements in a dense tensor like x.
absl::StatusOr<Tensor> AssignToPart(const OpCall& call, const Tensor& x, std::int64_t count,
                                    absl::FunctionRef<Tensor(const Tensor&)> part_of,
                                    Expression& values);

// Like AssignToPart, for a slice. A stencil, whose values are computed from x itself, takes only
// one pass.
absl::StatusOr<Tensor> AssignToSlice(const OpCall& call, const Tensor& x, const AxisSlices& slices,
                                     Expression& values);

}  // namespace tensoryard
