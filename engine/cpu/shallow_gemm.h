#pragma once

// Products of real matrices whose sums are short, so that storing the result is much of the work.
// BLAS passes over a result twice, to clear it and to add to it. This stores each element once.

#include <cstdint>

#include "engine/backend/kernel_args.h"

namespace tensoryard::cpu {

// A rectangle of a product's result.
struct ResultPart {
  std::int64_t top;
  std::int64_t rows;
  std::int64_t left;
  std::int64_t columns;
};

// Whether MultiplyShallow can compute this part, and is expected to be quicker than BLAS.
bool IsShallow(const GemmArgs& args, ResultPart part);

// Computes a part of product `index` that IsShallow, on the calling thread.
void MultiplyShallow(const GemmArgs& args, std::int64_t index, ResultPart part);

}  // namespace tensoryard::cpu
