#pragma once

// A kernel is named by its type in fused_kernel.h. That holds nothing but numbers from
// enumerations, and depends on no extent or address, so it also keys the cache.

#include <string>

#include "engine/cuda/fused_args.h"

namespace tensoryard::cuda {

// Interpreting fewer elements takes little longer than any launch does.
inline constexpr std::int64_t kFewestCompiled = 256 * kKiB;

struct FusedPlan {
  std::string kernel;
  // Elements for each thread. Those after the last whole group are left to the caller.
  int lanes;
};

FusedPlan PlanFusedKernel(const ElementwiseArgs& args);
std::string PlanFusedReduction(const ExpressionArgs& terms, const ReducePass& pass);

// Whether a Pack of so many elements may lie at this address.
bool StartsAPack(const void* data, DType dtype, int lanes);

}  // namespace tensoryard::cuda
