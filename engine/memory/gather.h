#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/backend/stream.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

// Returns the largest rectangular view, of at most `most` elements, that covers consecutive
// elements in row-major order from number `first` on. `first` must be within the tensor.
Tensor BoxFrom(const Tensor& tensor, std::int64_t first, std::int64_t most);

// Copies `count` elements of a tensor on the host, in row-major order from number `first` on, to
// `to`, which is aligned for the dtype. This is how a view of any layout is sent without copying
// all of it first.
absl::Status Gather(const Tensor& tensor, std::int64_t first, std::int64_t count, std::byte* to,
                    Stream& host);

}  // namespace tensoryard
