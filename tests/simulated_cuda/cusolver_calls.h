#pragma once

// What the simulated routines of cuSOLVER share.

#include <cusolverDn.h>

#include <cstring>

#include "engine/cpu/blas_threads.h"
#include "tests/simulated_cuda/factoring.h"
#include "tests/simulated_cuda/internals.h"

// NOLINTNEXTLINE(readability-identifier-naming): NVIDIA's header fixes the name.
struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};

namespace tensoryard::simulated_cuda {

struct Workspaces {
  void* on_device;
  std::size_t device_bytes;
  void* on_host = nullptr;
  std::size_t host_bytes = 0;
};

// What a routine works on.
struct Problem {
  std::size_t device_bytes() const { return WorkspaceFor(elements * ItemSize(dtype)); }
  std::size_t host_bytes() const { return uses_host ? 1024 : 0; }

  cusolverStatus_t Sizes(std::size_t* on_device, std::size_t* on_host) const {
    *on_device = device_bytes();
    *on_host = host_bytes();
    return CUSOLVER_STATUS_SUCCESS;
  }
  cusolverStatus_t Length(int* length) const {
    *length = static_cast<int>(device_bytes() / ItemSize(dtype));
    return CUSOLVER_STATUS_SUCCESS;
  }

  DType dtype;
  std::int64_t elements;
  bool uses_host = false;
};

// Queues `work(T{})` for a routine that has no workspace.
template <typename Work>
cusolverStatus_t QueueRoutine(const char* routine, cusolverDnHandle_t handle, bool valid,
                              DType dtype, std::initializer_list<const void*> pointers, Work work) {
  if (!valid) return CUSOLVER_STATUS_INVALID_VALUE;
  std::ranges::for_each(pointers, RequireOnDevice);
  CountCall(routine);
  const cudaError_t error = Enqueue(handle->stream, [=] {
    const cpu::BlasThreads one;
    VisitBlasType(dtype, work);
  });
  return error == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

// The same, and it scribbles on both ends of each workspace.
template <typename Work>
cusolverStatus_t QueueRoutine(const char* routine, cusolverDnHandle_t handle, bool valid,
                              Problem problem, Workspaces spaces,
                              std::initializer_list<const void*> pointers, Work work) {
  RequireOnDevice(spaces.on_device);
  valid = valid && spaces.device_bytes >= problem.device_bytes() &&
          spaces.host_bytes >= problem.host_bytes();
  return QueueRoutine(routine, handle, valid, problem.dtype, pointers, [=](auto element) {
    for (const auto& [space, bytes] :
         {std::pair{spaces.on_device, spaces.device_bytes}, {spaces.on_host, spaces.host_bytes}}) {
      if (bytes == 0) continue;
      std::memset(space, 1, 1024);
      std::memset(static_cast<char*>(space) + bytes - 1024, 1, 1024);
    }
    work(element);
  });
}

}  // namespace tensoryard::simulated_cuda
