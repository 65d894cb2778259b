#pragma once

#include <string>

#include "engine/backend/kernel_args.h"

namespace tensoryard::cuda {

struct FusedPlan {
  // A type in fused_kernel.h. It holds nothing but numbers from enumerations, and depends on no
  // extent or address, so it also keys the cache.
  std::string kernel;
  // Elements for each thread. Those after the last whole group are left to the caller.
  int lanes;
};

FusedPlan PlanFusedKernel(const ElementwiseArgs& args);

}  // namespace tensoryard::cuda
