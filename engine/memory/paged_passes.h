#pragma once

// Passes over expressions that have paged inputs. Those that do not fit in memory go part by part.

#include "engine/memory/reduction.h"

namespace tensoryard {

// The same values, with no paged input.
absl::StatusOr<Expression> Resident(const Executor& executor, const Expression& values);

// Calls `fill` once or several times, each time with part of `values`, which then has no paged
// input, and the same part of `to`. The values broadcast to `to`.
absl::Status FillFromPaged(
    const Executor& executor, const Expression& values, const Tensor& to,
    absl::FunctionRef<absl::Status(const Expression& values, const Tensor& to)> fill);

// As Reduce. The parts are reduced on the host, and their totals merged pairwise.
absl::StatusOr<Tensor> ReducePaged(const Executor& executor, const Expression& terms,
                                   const Shape& axes, const Totalling& totalling);

}  // namespace tensoryard
