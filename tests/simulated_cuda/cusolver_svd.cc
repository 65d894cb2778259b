// cuSOLVER's SVD drivers, with the faults that they are known for.

#include "tests/simulated_cuda/cusolver_calls.h"

namespace tensoryard::simulated_cuda {
namespace {

struct SvdCall {
  template <typename T>
  int Gesvd(char job, T* vt) const {
    std::vector<T> work(64 * (m + n));
    std::vector<RealOf<T>> real_work(5 * n);
    const auto call = [&](auto... rest) {
      return cpu::Lapack<T>::kGesvd(LAPACK_COL_MAJOR, job, job, m, n, static_cast<T*>(a), m,
                                    static_cast<RealOf<T>*>(s), static_cast<T*>(u), m, vt, n,
                                    work.data(), work.size(), rest...);
    };
    const bool is_moderate = HasModerateSquares(static_cast<T*>(a), m * n);
    int outcome = 0;
    if constexpr (kIsComplex<T>) {
      outcome = call(real_work.data());
    } else {
      outcome = call();
    }
    if (!is_moderate) *static_cast<RealOf<T>*>(s) = NAN;
    return outcome;
  }

  // With any fault that a test asked for.
  cusolverStatus_t QueuePolar(cusolverDnHandle_t handle, bool valid, Workspaces spaces,
                              bool thin) const {
    const bool diverges = Strikes(Fault::kFastSvdDiverges);
    const bool skews_u = Strikes(Fault::kFastSvdSkewsU);
    const bool skews_s = Strikes(Fault::kFastSvdSkewsValues);
    return QueueRoutine("gesvdp", handle, valid && m >= n, {dtype, m * n, /*uses_host=*/true},
                        spaces, {a, s, u, v, info}, [=, *this]<typename T>(T) {
                          std::vector<T> vt(n * n);
                          *info = Gesvd(thin ? 'S' : 'A', vt.data());
                          for (std::int64_t j = 0; j < n * n; ++j)
                            static_cast<T*>(v)[j] = Conjugate(vt[(j % n * n) + (j / n)]);
                          if (diverges) *info = static_cast<int>(n) + 1;
                          // The last column counts for least in the product.
                          if (skews_u) static_cast<T*>(u)[(m * (thin ? n : m)) - 1] = Cast<T>(2);
                          if (skews_s) *static_cast<RealOf<T>*>(s) *= 1.001F;
                        });
  }

  DType dtype;
  std::int64_t m;
  std::int64_t n;
  void* a;
  void* s;
  void* u;
  void* v;
  int* info;
};

bool TypesAgree(cudaDataType a, cudaDataType s, std::initializer_list<cudaDataType> others) {
  return DTypeOf(s) == ComponentType(DTypeOf(a)) &&
         std::ranges::count(others, a) == std::ssize(others);
}

}  // namespace
}  // namespace tensoryard::simulated_cuda

namespace sim = tensoryard::simulated_cuda;

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.
cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char,
                                             signed char, int64_t m, int64_t n,
                                             cudaDataType dataTypeA, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType, const void*,
                                             int64_t, cudaDataType, const void*, int64_t,
                                             cudaDataType, size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), m * n, /*uses_host=*/true}.Sizes(
      workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t, signed char jobu,
                                  signed char jobvt, int64_t m, int64_t n, cudaDataType dataTypeA,
                                  void* A, int64_t lda, cudaDataType dataTypeS, void* S,
                                  cudaDataType dataTypeU, void* U, int64_t ldu,
                                  cudaDataType dataTypeVT, void* VT, int64_t ldvt,
                                  cudaDataType computeType, void* bufferOnDevice,
                                  size_t workspaceInBytesOnDevice, void* bufferOnHost,
                                  size_t workspaceInBytesOnHost, int* info) {
  const bool valid = m >= n && lda == m && ldu == m && ldvt == n && jobu == jobvt &&
                     sim::TypesAgree(dataTypeA, dataTypeS, {dataTypeU, dataTypeVT, computeType});
  const sim::SvdCall call = {sim::DTypeOf(dataTypeA), m, n, A, S, U, VT, info};
  const bool diverges = sim::Strikes(sim::Fault::kGesvdDiverges);
  const bool skews = sim::Strikes(sim::Fault::kGesvdSkewsValues);
  return sim::QueueRoutine(
      "gesvd", handle, valid, {call.dtype, m * n, /*uses_host=*/true},
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, S, info}, [=]<typename T>(T) {
        *info = diverges ? 1 : call.Gesvd(jobu, static_cast<T*>(VT));
        if (skews) *static_cast<tensoryard::RealOf<T>*>(S) *= 1.001F;
      });
}

cusolverStatus_t cusolverDnXgesvdp_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                              cusolverEigMode_t, int, int64_t m, int64_t n,
                                              cudaDataType dataTypeA, const void*, int64_t,
                                              cudaDataType, const void*, cudaDataType, const void*,
                                              int64_t, cudaDataType, const void*, int64_t,
                                              cudaDataType, size_t* workspaceInBytesOnDevice,
                                              size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), m * n, /*uses_host=*/true}.Sizes(
      workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgesvdp(
    cusolverDnHandle_t handle, cusolverDnParams_t, cusolverEigMode_t jobz, int econ, int64_t m,
    int64_t n, cudaDataType dataTypeA, void* A, int64_t lda, cudaDataType dataTypeS, void* S,
    cudaDataType dataTypeU, void* U, int64_t ldu, cudaDataType dataTypeV, void* V, int64_t ldv,
    cudaDataType computeType, void* bufferOnDevice, size_t workspaceInBytesOnDevice,
    void* bufferOnHost, size_t workspaceInBytesOnHost, int* d_info, double* h_err_sigma) {
  const bool valid = jobz == CUSOLVER_EIG_MODE_VECTOR && lda == m && ldu == m && ldv == n &&
                     sim::TypesAgree(dataTypeA, dataTypeS, {dataTypeU, dataTypeV, computeType});
  *h_err_sigma = sim::Strikes(sim::Fault::kPolarPerturbs) ? 0.01 : 0;
  // In single precision the real one does that to most large matrices.
  if (dataTypeS == CUDA_R_32F) *h_err_sigma = 0.01;
  return sim::SvdCall{sim::DTypeOf(dataTypeA), m, n, A, S, U, V, d_info}.QueuePolar(
      handle, valid,
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost}, econ != 0);
}
// NOLINTEND(readability-identifier-naming)
