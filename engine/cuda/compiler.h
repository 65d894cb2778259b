#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tensoryard::cuda {

// It takes a FusedArgs.
inline constexpr const char* kFusedEntryPoint = "RunFused";

// An image for cudaLibraryLoadData, of a kernel that fused_plan.h named. `architecture` is 90 for
// sm_90.
absl::StatusOr<std::string> CompileFusedKernel(const std::string& kernel, int architecture);

}  // namespace tensoryard::cuda
