#pragma once

// A stand-in for the CUDA runtime, cuBLAS and cuSOLVER, against which the tests compile the real
// CUDA back end. It is as unhelpful as CUDA is allowed to be:
//
// - Queued work runs only when something waits for it, and then only that stream's.
// - Device memory faults when the host touches it.
// - Blocks are poisoned, in stream order, when they are allocated and when they are freed.
//
// So a missing wait, an early free or a host read gives a wrong answer or a crash. It shows nothing
// about NVIDIA's libraries themselves, nor about what nvcc makes of the kernels.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace tensoryard::simulated_cuda {

inline constexpr std::int64_t kMemoryBytes = std::int64_t{256} << 20;

cudaError_t Enqueue(cudaStream_t stream, std::function<void()> work);

// Aborts unless `pointer` is in device memory.
void RequireOnDevice(const void* pointer);

}  // namespace tensoryard::simulated_cuda
