#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tensoryard::cuda {

// The name of a compiled kernel's entry point, which takes a FusedArgs.
inline constexpr const char* kFusedEntryPoint = "RunFused";

// Compiles a kernel that fused_plan.h named, to an image for cudaLibraryLoadData. `architecture` is
// 90 for sm_90.
absl::StatusOr<std::string> CompileFusedKernel(const std::string& kernel, int architecture);

}  // namespace tensoryard::cuda
