#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tensoryard::cuda {

// It takes the number of threads, and the ElementwiseArgs.
inline constexpr const char* kFusedEntryPoint = "RunFused";

// An image for cudaLibraryLoadData, of a FusedPlan's kernel. `architecture` is 90 for sm_90.
absl::StatusOr<std::string> CompileFusedKernel(const std::string& kernel, int architecture);

}  // namespace tensoryard::cuda
