#pragma once

#include <cusolverDn.h>

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/backend/device.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

class CudaStream;

// cuSOLVER on one stream. Its routines come in pairs, of which the first sizes the workspace of the
// second. Both Run functions wait for the routine, and fail if `info` names a bad argument.
class Solver {
 public:
  static absl::StatusOr<std::unique_ptr<Solver>> Create(CudaStream& stream);
  explicit Solver(CudaStream& stream) : stream_(stream) {}

  cusolverDnHandle_t handle() const { return handle_.get(); }
  cusolverDnParams_t params() const { return params_.get(); }
  // The defaults: machine precision, 100 sweeps, and sorted values.
  gesvdjInfo_t jacobi() const { return jacobi_.get(); }

  // For the 64-bit routines, which take a workspace on each side, in bytes. Returns `info`.
  absl::StatusOr<int> Run(
      absl::FunctionRef<cusolverStatus_t(std::size_t* on_device, std::size_t* on_host)> size,
      absl::FunctionRef<cusolverStatus_t(void*, std::size_t, void*, std::size_t, int* info)> run);

  // For the older ones, whose workspace counts elements of `dtype`. Returns `count` infos.
  absl::StatusOr<std::vector<int>> RunTyped(
      DType dtype, std::int64_t count, absl::FunctionRef<cusolverStatus_t(int* length)> size,
      absl::FunctionRef<cusolverStatus_t(void* work, int length, int* infos)> run);

 private:
  absl::StatusOr<std::vector<int>> WithInfos(std::int64_t count, std::int64_t work_bytes,
                                             absl::FunctionRef<cusolverStatus_t(void*, int*)> run);

  CudaStream& stream_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> handle_;
  Owned<cusolverDnParams_t, cusolverDnDestroyParams> params_;
  Owned<gesvdjInfo_t, cusolverDnDestroyGesvdjInfo> jacobi_;
};

// The routines that have no 64-bit form, by element type.
template <typename T>
struct Cusolver;

#define TY_DEFINE_CUSOLVER(T, Cuda, prefix, form_q)                                    \
  template <>                                                                          \
  struct Cusolver<T> {                                                                 \
    using Element = Cuda;                                                              \
    static constexpr auto kFormQSize = cusolverDn##prefix##form_q##_bufferSize;        \
    static constexpr auto kFormQ = cusolverDn##prefix##form_q;                         \
    static constexpr auto kJacobiSize = cusolverDn##prefix##gesvdj_bufferSize;         \
    static constexpr auto kJacobi = cusolverDn##prefix##gesvdj;                        \
    static constexpr auto kBatchedSize = cusolverDn##prefix##gesvdjBatched_bufferSize; \
    static constexpr auto kBatched = cusolverDn##prefix##gesvdjBatched;                \
  }

TY_DEFINE_CUSOLVER(float, float, S, orgqr);
TY_DEFINE_CUSOLVER(double, double, D, orgqr);
TY_DEFINE_CUSOLVER(Complex<float>, cuComplex, C, ungqr);
TY_DEFINE_CUSOLVER(Complex<double>, cuDoubleComplex, Z, ungqr);
#undef TY_DEFINE_CUSOLVER

}  // namespace tensoryard::cuda
