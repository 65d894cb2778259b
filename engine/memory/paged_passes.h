#pragma once

// Passes over expressions that have paged inputs. Inputs that do not fit in memory are read part by
// part.

#include "engine/memory/reduction.h"

namespace tensoryard {

// Returns the same expression with each paged input brought into memory.
absl::StatusOr<Expression> Resident(const Executor& executor, const Expression& values);

// Calls `fill` once or several times, each time with part of `values`, which then has no paged
// input, and the same part of `to`. The values broadcast to `to`.
absl::Status FillFromPaged(
    const Executor& executor, const Expression& values, const Tensor& to,
    absl::FunctionRef<absl::Status(const Expression& values, const Tensor& to)> fill);

// Like Reduce, for terms that have paged inputs. Terms that do not fit are reduced part by part on
// the host, and the parts' totals are merged pairwise.
absl::StatusOr<Tensor> ReducePaged(const Executor& executor, const Expression& terms,
                                   const Shape& axes, const Totalling& totalling);

}  // namespace tensoryard
