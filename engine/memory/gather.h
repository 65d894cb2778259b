#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/backend/stream.h"
#include "engine/memory/tensor.h"

namespace tensoryard {

// Some elements of a tensor that follow each other in row-major order, from the `first` on: the
// most that make a box, up to `most`. The tensor must have that first element.
Tensor BoxFrom(const Tensor& tensor, std::int64_t first, std::int64_t most);

// Copies `count` elements of a tensor that is on the host, from the `first` in row-major order, to
// `to`, which is aligned to them. This is how a view of any layout is sent without a whole copy.
absl::Status Gather(const Tensor& tensor, std::int64_t first, std::int64_t count, std::byte* to,
                    Stream& host);

}  // namespace tensoryard
