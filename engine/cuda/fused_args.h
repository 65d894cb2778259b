#pragma once

#include "engine/backend/kernel_args.h"
#include "engine/cuda/reduction_kernel.h"

namespace tensoryard::cuda {

// The argument of every kernel that is compiled at run time.
struct FusedArgs {
  ElementwiseArgs expression;
  std::int64_t count;  // For an elementwise kernel: how many values to store.
  ReducePass pass;     // For a reduction: how to reduce them.
};
static_assert(sizeof(FusedArgs) <= 4096, "a kernel's arguments may be no larger");

}  // namespace tensoryard::cuda
