#include "engine/cuda/solver.h"

#include <vector>

#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {

absl::StatusOr<std::unique_ptr<Solver>> Solver::Create(CudaStream& stream) {
  cudaStream_t queue = stream.Activate();
  auto solver = std::make_unique<Solver>(stream);
  TY_RETURN_IF_ERROR(Ensure(solver->handle_, cusolverDnCreate));
  TY_RETURN_IF_ERROR(Ensure(solver->params_, cusolverDnCreateParams));
  TY_RETURN_IF_ERROR(Check(cusolverDnSetStream(solver->handle(), queue)));
  return solver;
}

absl::Status Solver::RunEach(
    std::int64_t count, absl::FunctionRef<cusolverStatus_t(std::size_t*, std::size_t*)> size,
    absl::FunctionRef<cusolverStatus_t(std::int64_t, void*, std::size_t, void*, std::size_t)> run) {
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  TY_RETURN_IF_ERROR(Check(size(&device_bytes, &host_bytes)));
  std::vector<std::byte> on_host(host_bytes);
  TY_ASSIGN_OR_RETURN(const Block work, stream_.Scratch(static_cast<std::int64_t>(device_bytes)));
  absl::Status status;
  for (std::int64_t i = 0; i < count && status.ok(); ++i) {
    status = Check(run(i, work.get(), device_bytes, on_host.data(), host_bytes));
    // Even after a failure, the stream may still be using it.
    if (host_bytes > 0) status.Update(Check(cudaStreamSynchronize(stream_.Activate())));
    status.Update(stream_.CancellationStatus());
  }
  return status;
}

absl::Status Solver::RunEachTyped(
    std::int64_t count, DType dtype, absl::FunctionRef<cusolverStatus_t(int*)> size,
    absl::FunctionRef<cusolverStatus_t(std::int64_t, void*, int)> run) {
  int length = 0;
  TY_RETURN_IF_ERROR(Check(size(&length)));
  if (length < 0) return InvalidArgument("needs more workspace than cuSOLVER can index");
  const auto in_bytes = [&](std::size_t* on_device, std::size_t* /*on_host*/) {
    *on_device = length * ItemSize(dtype);
    return CUSOLVER_STATUS_SUCCESS;
  };
  return RunEach(count, in_bytes, [&](std::int64_t i, void* work, auto... /*rest*/) {
    return run(i, work, length);
  });
}

}  // namespace tensoryard::cuda
