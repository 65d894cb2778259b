#pragma once

// Changes to part of a name, as replacements of ranges of its bytes.

#include <functional>
#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/memory/executor.h"
#include "engine/store/change.h"

namespace tensoryard {

struct Patch {
  ByteRange replaced;
  // Its elements take their place, in row-major order and converted to the name's dtype. It is on
  // the host, or is paged.
  std::optional<Tensor> values;
};

using PatchSink = absl::FunctionRef<absl::Status(const Patch&)>;
// Gives its patches in order, one at a time, so that they need never be in memory together. Changed
// bytes that lie less than 16 KiB apart come in one patch, with the old bytes between them.
using Patcher = std::function<absl::Status(PatchSink)>;

// A change to part of a name, checked.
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
