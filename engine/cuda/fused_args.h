#pragma once

#include "engine/backend/kernel_args.h"
#include "engine/cuda/locator.h"
#include "engine/cuda/reduction_kernel.h"

namespace tensoryard::cuda {

// The argument of a kernel that is compiled at run time. The host fills in the longest form, and a
// launch copies only as much of it as the kernel declares.
template <int kAxes>
struct FusedArgsWith {
  ExpressionArgs::Input inputs[kMaxInputs];
  void* out;           // For an elementwise kernel: where to store values,
  std::int64_t count;  // and how many.
  ReducePass pass;     // For a reduction: how to reduce them.
  // The axes of the inputs' walk, and then those of the output's, if it is not dense.
  LocatorAxis<kMaxInputs> axes[kAxes];
};

using FusedArgs = FusedArgsWith<2 * kMaxRank>;

}  // namespace tensoryard::cuda
