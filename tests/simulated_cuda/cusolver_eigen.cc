// cuSOLVER's eigenproblems.

#include "tests/simulated_cuda/cusolver_calls.h"

namespace tensoryard::simulated_cuda {
namespace {

char JobLetter(cusolverEigMode_t mode) { return mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N'; }

// Of the lower triangle. Returns `info`.
template <typename T>
int Heevd(cusolverEigMode_t mode, std::int64_t n, T* a, RealOf<T>* values) {
  const bool is_moderate = HasModerateSquares(a, n * n);
  std::vector<T> work((2 * n * n) + (70 * n));
  std::vector<RealOf<T>> reals(work.size());
  std::vector<lapack_int> integers((5 * n) + 3);
  const auto call = [&](auto... real_work) {
    return cpu::Lapack<T>::kHeevd(LAPACK_COL_MAJOR, JobLetter(mode), 'L', n, a, n, values,
                                  work.data(), work.size(), real_work..., integers.data(),
                                  integers.size());
  };
  int info = 0;
  if constexpr (kIsComplex<T>) {
    info = call(reals.data(), reals.size());
  } else {
    info = call();
  }
  if (!is_moderate) *values = NAN;
  return info;
}

// A real matrix has complex values, and its vectors are packed as LAPACK packs them.
template <typename T>
int Geev(cusolverEigMode_t mode, std::int64_t n, T* a, Complex<RealOf<T>>* values, T* vectors) {
  const bool is_moderate = HasModerateSquares(a, n * n);
  std::vector<T> work(200 * n);
  std::vector<RealOf<T>> reals(2 * n);
  int info = 0;
  if constexpr (kIsComplex<T>) {
    info = cpu::Lapack<T>::kGeev(LAPACK_COL_MAJOR, 'N', JobLetter(mode), n, a, n, values, nullptr,
                                 1, vectors, n, work.data(), work.size(), reals.data());
  } else {
    info = cpu::Lapack<T>::kGeev(LAPACK_COL_MAJOR, 'N', JobLetter(mode), n, a, n, reals.data(),
                                 &reals[n], nullptr, 1, vectors, n, work.data(), work.size());
    for (std::int64_t i = 0; i < n; ++i) values[i] = {reals[i], reals[n + i]};
  }
  if (!is_moderate) values->real = NAN;
  return info;
}

}  // namespace
}  // namespace tensoryard::simulated_cuda

namespace sim = tensoryard::simulated_cuda;

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.
cusolverStatus_t cusolverDnXsyevBatched_bufferSize(
    cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, cublasFillMode_t, int64_t n,
    cudaDataType dataTypeA, const void*, int64_t, cudaDataType, const void*, cudaDataType,
    size_t* workspaceInBytesOnDevice, size_t* workspaceInBytesOnHost, int64_t batchSize) {
  return sim::Problem{sim::DTypeOf(dataTypeA), batchSize * n * n}.Sizes(workspaceInBytesOnDevice,
                                                                        workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t,
                                        cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                        cudaDataType dataTypeA, void* A, int64_t lda,
                                        cudaDataType dataTypeW, void* W, cudaDataType computeType,
                                        void* bufferOnDevice, size_t workspaceInBytesOnDevice,
                                        void* bufferOnHost, size_t workspaceInBytesOnHost,
                                        int* info, int64_t batchSize) {
  const tensoryard::DType dtype = sim::DTypeOf(dataTypeA);
  const bool valid = uplo == CUBLAS_FILL_MODE_LOWER && lda == n && computeType == dataTypeA &&
                     sim::DTypeOf(dataTypeW) == ComponentType(dtype);
  const bool skews = sim::Strikes(sim::Fault::kEigenvectorsAreSkewed);
  return sim::QueueRoutine(
      "syev", handle, valid, {dtype, batchSize * n * n},
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, W, info}, [=]<typename T>(T) {
        for (int64_t i = 0; i < batchSize; ++i)
          info[i] = sim::Heevd(jobz, n, static_cast<T*>(A) + (i * n * n),
                               static_cast<tensoryard::RealOf<T>*>(W) + (i * n));
        if (!skews) return;
        static_cast<T*>(A)[(batchSize * n * n) - 1] = tensoryard::Cast<T>(2);
        static_cast<tensoryard::RealOf<T>*>(W)[(batchSize * n) - 1] *= 2;
      });
}

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                             cusolverEigMode_t, cublasFillMode_t, int64_t n,
                                             cudaDataType dataTypeA, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), n * n}.Sizes(workspaceInBytesOnDevice,
                                                            workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                  cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n,
                                  cudaDataType dataTypeA, void* A, int64_t lda,
                                  cudaDataType dataTypeW, void* W, cudaDataType computeType,
                                  void* bufferOnDevice, size_t workspaceInBytesOnDevice,
                                  void* bufferOnHost, size_t workspaceInBytesOnHost, int* info) {
  return cusolverDnXsyevBatched(handle, params, jobz, uplo, n, dataTypeA, A, lda, dataTypeW, W,
                                computeType, bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost,
                                workspaceInBytesOnHost, info, 1);
}

cusolverStatus_t cusolverDnXgeev_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                            cusolverEigMode_t, cusolverEigMode_t, int64_t n,
                                            cudaDataType dataTypeA, const void*, int64_t,
                                            cudaDataType, const void*, cudaDataType, const void*,
                                            int64_t, cudaDataType, const void*, int64_t,
                                            cudaDataType, size_t* workspaceInBytesOnDevice,
                                            size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), n * n, /*uses_host=*/true}.Sizes(
      workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgeev(cusolverDnHandle_t handle, cusolverDnParams_t,
                                 cusolverEigMode_t jobvl, cusolverEigMode_t jobvr, int64_t n,
                                 cudaDataType dataTypeA, void* A, int64_t lda,
                                 cudaDataType dataTypeW, void* W, cudaDataType dataTypeVL, void*,
                                 int64_t, cudaDataType dataTypeVR, void* VR, int64_t ldvr,
                                 cudaDataType computeType, void* bufferOnDevice,
                                 size_t workspaceInBytesOnDevice, void* bufferOnHost,
                                 size_t workspaceInBytesOnHost, int* info) {
  const tensoryard::DType dtype = sim::DTypeOf(dataTypeA);
  const bool valid = jobvl == CUSOLVER_EIG_MODE_NOVECTOR && lda == n && ldvr == n &&
                     sim::DTypeOf(dataTypeW) == Promote(dtype, tensoryard::DType::kComplex64) &&
                     dataTypeVL == dataTypeA && dataTypeVR == dataTypeA && computeType == dataTypeA;
  return sim::QueueRoutine(
      "geev", handle, valid, {dtype, n * n, /*uses_host=*/true},
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, W, info}, [=]<typename T>(T) {
        *info = sim::Geev(jobvr, n, static_cast<T*>(A),
                          static_cast<tensoryard::Complex<tensoryard::RealOf<T>>*>(W),
                          static_cast<T*>(VR));
      });
}
// NOLINTEND(readability-identifier-naming)
