#pragma once

// A kernel is named by its type in fused_kernel.h. The name holds nothing but numbers from
// enumerations, and depends on no extent or address, so it also keys the cache.

#include <string>

#include "engine/cuda/fused_args.h"

namespace tensoryard::cuda {

// Smaller expressions are interpreted, which takes little longer than the launch itself.
inline constexpr std::int64_t kFewestCompiled = 256 * kKiB;

// The name of the kernel for one elementwise expression.
struct FusedPlan {
  std::string kernel;
  // The elements for each thread. Any that are left after the last whole group are the caller's
  // job.
  int lanes;
};

FusedPlan PlanFusedKernel(const ElementwiseArgs& args);
std::string PlanFusedReduction(const ExpressionArgs& terms, const ReducePass& pass);

// Whether this address is aligned for a Pack of `lanes` elements.
bool StartsAPack(const void* data, DType dtype, int lanes);

}  // namespace tensoryard::cuda
