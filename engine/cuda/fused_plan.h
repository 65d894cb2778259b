#pragma once

// A kernel is named by its type in fused_kernel.h. The name holds nothing but ranks and numbers
// from enumerations, and no extent or address, so it also keys the cache.

#include <string>

#include "engine/cuda/fused_args.h"

namespace tensoryard::cuda {

// The kernel that stores one elementwise expression.
struct FusedPlan {
  std::string kernel;
  std::int64_t blocks;
};

FusedPlan PlanFusedKernel(const ElementwiseArgs& args);
std::string PlanFusedReduction(const ExpressionArgs& terms, const ReducePass& pass);

// These give the arguments of those two kinds of kernel.
FusedArgs FusedArgsFor(const ElementwiseArgs& args);
FusedArgs FusedArgsFor(const ExpressionArgs& terms, const ReducePass& pass);

// Whether this address is aligned for a Pack of `lanes` elements.
bool StartsAPack(const void* data, DType dtype, int lanes);

}  // namespace tensoryard::cuda
