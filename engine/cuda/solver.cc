#include "engine/cuda/solver.h"

#include <algorithm>

#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {

absl::StatusOr<std::unique_ptr<Solver>> Solver::Create(CudaStream& stream) {
  cudaStream_t queue = stream.Activate();
  auto solver = std::make_unique<Solver>(stream);
  TY_RETURN_IF_ERROR(Ensure(solver->handle_, cusolverDnCreate));
  TY_RETURN_IF_ERROR(Ensure(solver->params_, cusolverDnCreateParams));
  TY_RETURN_IF_ERROR(Ensure(solver->jacobi_, cusolverDnCreateGesvdjInfo));
  TY_RETURN_IF_ERROR(Check(cusolverDnSetStream(solver->handle(), queue)));
  return solver;
}

absl::StatusOr<int> Solver::Run(
    absl::FunctionRef<cusolverStatus_t(std::size_t*, std::size_t*)> size,
    absl::FunctionRef<cusolverStatus_t(void*, std::size_t, void*, std::size_t, int*)> run) {
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  TY_RETURN_IF_ERROR(Check(size(&device_bytes, &host_bytes)));
  std::vector<std::byte> on_host(host_bytes);
  TY_ASSIGN_OR_RETURN(
      const std::vector<int> infos,
      WithInfos(1, static_cast<std::int64_t>(device_bytes), [&](void* work, int* info) {
        return run(work, device_bytes, on_host.data(), host_bytes, info);
      }));
  return infos[0];
}

absl::StatusOr<std::vector<int>> Solver::RunTyped(
    DType dtype, std::int64_t count, absl::FunctionRef<cusolverStatus_t(int*)> size,
    absl::FunctionRef<cusolverStatus_t(void*, int, int*)> run) {
  int length = 0;
  TY_RETURN_IF_ERROR(Check(size(&length)));
  if (length < 0) return InvalidArgument("needs more workspace than cuSOLVER can index");
  return WithInfos(count, length * ItemSize(dtype),
                   [&](void* work, int* infos) { return run(work, length, infos); });
}

absl::StatusOr<std::vector<int>> Solver::WithInfos(
    std::int64_t count, std::int64_t work_bytes,
    absl::FunctionRef<cusolverStatus_t(void*, int*)> run) {
  const std::int64_t info_bytes = count * std::int64_t{sizeof(int)};
  TY_ASSIGN_OR_RETURN(const Block work, stream_.device().Allocate(work_bytes, stream_));
  TY_ASSIGN_OR_RETURN(const Block on_device, stream_.device().Allocate(info_bytes, stream_));
  TY_RETURN_IF_ERROR(stream_.Zero(on_device.get(), info_bytes));
  absl::Status status = Check(run(work.get(), reinterpret_cast<int*>(on_device.get())));
  // Even after a failure, this waits: the stream may still be using a host workspace.
  std::vector<int> infos(count);
  status.Update(stream_.CopyToHost(infos.data(), on_device.get(), info_bytes));
  TY_RETURN_IF_ERROR(status);
  if (const int lowest = std::ranges::min(infos); lowest < 0) {
    return absl::InternalError(absl::StrFormat("cuSOLVER refused argument %d", -lowest));
  }
  return infos;
}

}  // namespace tensoryard::cuda
