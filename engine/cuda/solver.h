#pragma once

#include <cusolverDn.h>

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "engine/backend/device.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

class CudaStream;

// cuSOLVER on one stream. Its routines come in pairs, of which the first sizes the workspace of the
// second.
class Solver {
 public:
  static absl::StatusOr<std::unique_ptr<Solver>> Create(CudaStream& stream);
  explicit Solver(CudaStream& stream) : stream_(stream) {}

  cusolverDnHandle_t handle() const { return handle_.get(); }
  cusolverDnParams_t params() const { return params_.get(); }

  // Runs a 64-bit routine, which takes workspaces on the device and the host, sized in bytes. It
  // calls `run` for each of `count` matrices, and waits for the GPU only if there is a workspace on
  // the host.
  absl::Status RunEach(
      std::int64_t count,
      absl::FunctionRef<cusolverStatus_t(std::size_t* on_device, std::size_t* on_host)> size,
      absl::FunctionRef<cusolverStatus_t(std::int64_t, void*, std::size_t, void*, std::size_t)>
          run);

  // Like RunEach, for the older routines, whose workspace is sized in elements of `dtype`.
  absl::Status RunEachTyped(
      std::int64_t count, DType dtype, absl::FunctionRef<cusolverStatus_t(int* length)> size,
      absl::FunctionRef<cusolverStatus_t(std::int64_t, void* work, int length)> run);

 private:
  CudaStream& stream_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> handle_;
  Owned<cusolverDnParams_t, cusolverDnDestroyParams> params_;
};

}  // namespace tensoryard::cuda
