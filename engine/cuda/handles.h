#pragma once

// Owners for CUDA's objects, and its errors as statuses.

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <memory>
#include <type_traits>

#include "engine/core/dtype.h"
#include "engine/core/status.h"

namespace tensoryard::cuda {

template <auto kDestroy>
struct Destroyer {
  template <typename Handle>
  void operator()(Handle handle) const {
    kDestroy(handle);
  }
};

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;

absl::Status Check(cudaError_t error);
absl::Status Check(cublasStatus_t error);
absl::Status Check(cusolverStatus_t error);
absl::Status Check(cufftResult error);

// Fills `owner` by calling `create(&handle, arguments...)`, unless it is filled already.
template <typename Owner, typename Create, typename... Arguments>
absl::Status Ensure(Owner& owner, Create create, Arguments... arguments) {
  if (owner != nullptr) return absl::OkStatus();
  typename Owner::pointer handle = nullptr;
  TY_RETURN_IF_ERROR(Check(create(&handle, arguments...)));
  owner.reset(handle);
  return absl::OkStatus();
}

// Allocates pinned host memory. With unified addressing, a kernel can use the host's pointer to it.
inline cudaError_t AllocatePinned(void** memory, std::size_t bytes) {
  return cudaHostAlloc(memory, bytes, cudaHostAllocDefault);
}

// Makes `event` stand for all that is now queued on `stream`.
absl::Status Record(OwnedEvent& event, cudaStream_t stream,
                    unsigned flags = cudaEventDisableTiming);

cudaDataType CudaType(DType dtype);

}  // namespace tensoryard::cuda
