// SVD through gesvd, the one cuSOLVER driver that neither approximates nor perturbs. It stands in
// for both SvdDrivers.

#include <algorithm>
#include <vector>

#include "engine/cuda/cuda_stream.h"

namespace tensoryard::cuda {
namespace {

// The workspace starts with each matrix's `info`; cuSOLVER's part follows, aligned as cudaMalloc's.
std::int64_t InfoBytes(const SvdArgs& args) {
  return RoundUp(args.batch * std::int64_t{sizeof(int)}, 256);
}

// Calls gesvd, or its workspace query, on matrix `index` of the batch.
template <typename Routine, typename... Rest>
absl::Status CallGesvd(Routine routine, cusolverDnHandle_t handle, cusolverDnParams_t params,
                       const SvdArgs& args, std::int64_t index, Rest... rest) {
  const signed char job = args.vectors == SvdVectors::kNone   ? 'N'
                          : args.vectors == SvdVectors::kFull ? 'A'
                                                              : 'S';
  const auto matrix = [&](void* base, DType dtype, std::int64_t elements) -> void* {
    return base == nullptr ? nullptr
                           : static_cast<std::byte*>(base) + (index * elements * ItemSize(dtype));
  };
  const DType real = ComponentType(args.dtype);
  const cudaDataType type = CudaType(args.dtype);
  return Check(routine(handle, params, job, job, args.m, args.n,                             //
                       type, matrix(args.a, args.dtype, args.m * args.n), args.m,            //
                       CudaType(real), matrix(args.s, real, args.n),                         //
                       type, matrix(args.u, args.dtype, args.m * args.u_columns()), args.m,  //
                       type, matrix(args.vt, args.dtype, args.n * args.n), args.n,           //
                       type, rest...));
}

}  // namespace

absl::StatusOr<CudaStream::SolverWorkspace> CudaStream::PrepareSolver(const SvdArgs& args) {
  cudaStream_t stream = Activate();
  TY_RETURN_IF_ERROR(Ensure(solver_, cusolverDnCreate));
  TY_RETURN_IF_ERROR(Ensure(solver_params_, cusolverDnCreateParams));
  TY_RETURN_IF_ERROR(Check(cusolverDnSetStream(solver_.get(), stream)));
  // The size depends on the shape alone, so both callers ask in the same way.
  const SvdArgs shape = {.dtype = args.dtype, .vectors = args.vectors, .m = args.m, .n = args.n};
  SolverWorkspace workspace;
  TY_RETURN_IF_ERROR(CallGesvd(cusolverDnXgesvd_bufferSize, solver_.get(), solver_params_.get(),
                               shape, 0, &workspace.device_bytes, &workspace.host_bytes));
  return workspace;
}

absl::StatusOr<std::int64_t> CudaStream::SvdWorkspaceBytes(const SvdArgs& args) {
  TY_ASSIGN_OR_RETURN(const SolverWorkspace workspace, PrepareSolver(args));
  return InfoBytes(args) + static_cast<std::int64_t>(workspace.device_bytes);
}

absl::StatusOr<bool> CudaStream::Svd(const SvdArgs& args) {
  TY_ASSIGN_OR_RETURN(const SolverWorkspace workspace, PrepareSolver(args));
  std::vector<std::byte> host_workspace(workspace.host_bytes);
  void* device_workspace = static_cast<std::byte*>(args.workspace) + InfoBytes(args);
  absl::Status status;
  for (std::int64_t i = 0; i < args.batch && status.ok(); ++i) {
    status = CallGesvd(cusolverDnXgesvd, solver_.get(), solver_params_.get(), args, i,
                       device_workspace, workspace.device_bytes, host_workspace.data(),
                       workspace.host_bytes, static_cast<int*>(args.workspace) + i);
    // The host workspace is in use until the stream is done with it.
    status.Update(Check(cudaStreamSynchronize(Activate())));
  }
  TY_RETURN_IF_ERROR(status);
  std::vector<int> infos(args.batch);
  TY_RETURN_IF_ERROR(
      CopyToHost(infos.data(), args.workspace, args.batch * std::int64_t{sizeof(int)}));
  const auto [lowest, highest] = std::ranges::minmax(infos);
  if (lowest < 0)
    return absl::InternalError(absl::StrFormat("cuSOLVER refused argument %d", -lowest));
  return highest == 0;
}

}  // namespace tensoryard::cuda
