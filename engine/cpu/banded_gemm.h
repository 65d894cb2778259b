#pragma once

// Products of real matrices whose sums have at most about a thousand terms. BLAS copies both
// operands, and clears the result before it adds to it. This copies only `a`, a band of rows at a
// time, and clears nothing.

#include <cstdint>

#include "engine/backend/kernel_args.h"
#include "engine/backend/stream.h"

namespace tensoryard::cpu {

// A rectangle of a product's result.
struct ResultPart {
  std::int64_t top;
  std::int64_t rows;
  std::int64_t left;
  std::int64_t columns;
};

// Whether MultiplyBanded can compute this part, and is expected to be quicker than BLAS.
bool IsBanded(const GemmArgs& args, ResultPart part);

// Computes a part of product `index` that IsBanded, on the calling thread. It stops early if the
// stream is cancelled.
void MultiplyBanded(const Stream& stream, const GemmArgs& args, std::int64_t index,
                    ResultPart part);

}  // namespace tensoryard::cpu
