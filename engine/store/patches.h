#pragma once

// Changes to part of a name, as replacements of ranges of its bytes.

#include <functional>
#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/memory/executor.h"
#include "engine/store/change.h"

namespace tensoryard {

// Replaces one range of a name's bytes.
struct Patch {
  ByteRange replaced;
  // The new elements, which are written in row-major order and converted to the name's dtype. The
  // tensor is on the host, or is paged. Without it, the range is removed.
  std::optional<Tensor> values;
};

using PatchSink = absl::FunctionRef<absl::Status(const Patch&)>;
// Produces a change's patches in order, one at a time, so that they need never be in memory
// together. Changed bytes that lie less than 16 KiB apart come in one patch, with the old bytes
// between them.
using Patcher = std::function<absl::Status(PatchSink)>;

// A change to part of a name that has been checked and is ready to apply.
struct PartialChange {
  Patcher patcher;
  TensorType new_type;
};

// In each of these, `old` is a paged tensor that has all of the name, and `values` are as in a
// Patch. `rows` is a vector of integers, or of a bool for each row.

absl::StatusOr<PartialChange> Appending(const Tensor& old, const Tensor& values,
                                        std::optional<std::int64_t> keep_last);
absl::StatusOr<PartialChange> Assigning(const Executor& host, const Tensor& old,
                                        const BasicIndex& index, const Tensor& values);
absl::StatusOr<PartialChange> AssigningRows(const Executor& host, const Tensor& old,
                                            const Tensor& rows, const Tensor& values);
absl::StatusOr<PartialChange> Removing(const Executor& host, const Tensor& old,
                                       BasicIndex::Range rows);
absl::StatusOr<PartialChange> Removing(const Executor& host, const Tensor& old, const Tensor& rows);

}  // namespace tensoryard
