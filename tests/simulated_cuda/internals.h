#pragma once

// What the parts of the simulation share.

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <algorithm>
#include <functional>

#include "engine/core/dtype.h"
#include "tests/simulated_cuda/simulation.h"

namespace tensoryard::simulated_cuda {

cudaError_t Enqueue(cudaStream_t stream, std::function<void()> work);

// Aborts unless `pointer` is in device memory.
void RequireOnDevice(const void* pointer);

// Called at each chance for a fault: whether it happens now.
bool Strikes(Fault fault);

// cudaErrorIllegalAddress once a kernel has faulted.
cudaError_t StickyError();

void CountCall(const char* routine, std::int64_t times = 1);

// A library asks for several times its operand, and never for less than this.
inline std::size_t WorkspaceFor(std::int64_t operand_bytes) {
  return std::max<std::int64_t>(4 * operand_bytes, 3 << 20);
}

inline DType DTypeOf(cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return DType::kFloat16;
    case CUDA_R_16BF: return DType::kBFloat16;
    case CUDA_R_32F: return DType::kFloat32;
    case CUDA_R_64F: return DType::kFloat64;
    case CUDA_C_32F: return DType::kComplex64;
    default: return DType::kComplex128;
  }
}

}  // namespace tensoryard::simulated_cuda
