// cuSOLVER's handles, Cholesky, QR and LU as its manual describes them: the same argument checks,
// and LAPACK for the results. Matrices must be dense, which is all that the back end passes.

#include "engine/cpu/blas.h"
#include "tests/simulated_cuda/cusolver_calls.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.
struct cusolverDnParams {};

namespace tensoryard::simulated_cuda {
namespace {

// Multiplies out the reflectors that geqrf left in `a`.
template <typename T>
void FormQ(std::int64_t m, std::int64_t n, T* a, const T* tau) {
  std::vector<T> q(m * n);
  std::vector<T> along(n);
  for (std::int64_t j = 0; j < n; ++j) q[(j * m) + j] = Cast<T>(1);
  for (std::int64_t j = n; j-- > 0;) {
    T* v = a + (j * m) + j;
    *v = Cast<T>(1);
    cpu::BlasGemm<T>(1, n, m - j, 1, {v, m, CblasConjTrans}, {&q[j], m}, 0, along.data(), 1);
    for (T& value : along) value = tau[j] * value;
    cpu::BlasGemm<T>(m - j, n, 1, -1, {v, m}, {along.data(), 1}, 1, &q[j], m);
  }
  std::ranges::copy(q, a);
}

template <typename T>
int Potrf(cublasFillMode_t uplo, std::int64_t n, void* a) {
  return cpu::Lapack<T>::kPotrf(LAPACK_COL_MAJOR, uplo == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U', n,
                                static_cast<T*>(a), n);
}

}  // namespace
}  // namespace tensoryard::simulated_cuda

using tensoryard::DType;
namespace sim = tensoryard::simulated_cuda;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define TY_SIMULATE_HANDLE(suffix, Handle, parameter)            \
  cusolverStatus_t cusolverDnCreate##suffix(Handle* parameter) { \
    *parameter = new std::remove_pointer_t<Handle>;              \
    return CUSOLVER_STATUS_SUCCESS;                              \
  }                                                              \
  cusolverStatus_t cusolverDnDestroy##suffix(Handle parameter) { \
    delete parameter;                                            \
    return CUSOLVER_STATUS_SUCCESS;                              \
  }

#define TY_SIMULATE_TYPED(prefix, form_q, T, dtype)                                               \
  cusolverStatus_t cusolverDn##prefix##form_q##_bufferSize(cusolverDnHandle_t, int m, int n, int, \
                                                           const T*, int, const T*, int* lwork) { \
    return sim::Problem{dtype, int64_t{m} * n}.Length(lwork);                                     \
  }                                                                                               \
  cusolverStatus_t cusolverDn##prefix##form_q(cusolverDnHandle_t handle, int m, int n, int k,     \
                                              T* A, int lda, const T* tau, T* work, int lwork,    \
                                              int* info) {                                        \
    return sim::QueueRoutine(                                                                     \
        "orgqr", handle, m >= n && k == n && lda == m, {dtype, int64_t{m} * n},                   \
        {work, lwork * sizeof(T)}, {A, tau, info}, [=]<typename E>(E) {                           \
          sim::FormQ(m, n, reinterpret_cast<E*>(A), reinterpret_cast<const E*>(tau));             \
        });                                                                                       \
  }                                                                                               \
  cusolverStatus_t cusolverDn##prefix##potrfBatched(cusolverDnHandle_t handle,                    \
                                                    cublasFillMode_t uplo, int n, T* Aarray[],    \
                                                    int lda, int* infoArray, int batchSize) {     \
    return sim::QueueRoutine("potrfBatched", handle, lda == n && batchSize <= 65535, dtype,       \
                             {Aarray, infoArray}, [=]<typename E>(E) {                            \
                               for (int i = 0; i < batchSize; ++i)                                \
                                 infoArray[i] = sim::Potrf<E>(uplo, n, Aarray[i]);                \
                             });                                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

TY_SIMULATE_HANDLE(, cusolverDnHandle_t, handle)
TY_SIMULATE_HANDLE(Params, cusolverDnParams_t, params)
// NOLINTBEGIN(bugprone-multi-level-implicit-pointer-conversion): arrays of pointers are checked
// too.
TY_SIMULATE_TYPED(S, orgqr, float, DType::kFloat32)
TY_SIMULATE_TYPED(D, orgqr, double, DType::kFloat64)
TY_SIMULATE_TYPED(C, ungqr, cuComplex, DType::kComplex64)
TY_SIMULATE_TYPED(Z, ungqr, cuDoubleComplex, DType::kComplex128)
// NOLINTEND(bugprone-multi-level-implicit-pointer-conversion)

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                             cublasFillMode_t, int64_t n, cudaDataType dataTypeA,
                                             const void*, int64_t, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), n * n}.Sizes(workspaceInBytesOnDevice,
                                                            workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasFillMode_t uplo, int64_t n, cudaDataType dataTypeA, void* A,
                                  int64_t lda, cudaDataType computeType, void* bufferOnDevice,
                                  size_t workspaceInBytesOnDevice, void* bufferOnHost,
                                  size_t workspaceInBytesOnHost, int* info) {
  return sim::QueueRoutine(
      "potrf", handle, lda == n && computeType == dataTypeA, {sim::DTypeOf(dataTypeA), n * n},
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost}, {A, info},
      [=]<typename T>(T) { *info = sim::Potrf<T>(uplo, n, A); });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t m,
                                             int64_t n, cudaDataType dataTypeA, const void*,
                                             int64_t, cudaDataType, const void*, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), m * n}.Sizes(workspaceInBytesOnDevice,
                                                            workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m,
                                  int64_t n, cudaDataType dataTypeA, void* A, int64_t lda,
                                  cudaDataType dataTypeTau, void* tau, cudaDataType computeType,
                                  void* bufferOnDevice, size_t workspaceInBytesOnDevice,
                                  void* bufferOnHost, size_t workspaceInBytesOnHost, int* info) {
  return sim::QueueRoutine(
      "geqrf", handle, lda == m && dataTypeTau == dataTypeA && computeType == dataTypeA,
      {sim::DTypeOf(dataTypeA), m * n},
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, tau, info},
      [=]<typename T>(T) { sim::Geqrf(m, n, static_cast<T*>(A), static_cast<T*>(tau)); });
}

cusolverStatus_t cusolverDnXgetrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t m,
                                             int64_t n, cudaDataType dataTypeA, const void*,
                                             int64_t, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Problem{sim::DTypeOf(dataTypeA), m * n, /*uses_host=*/true}.Sizes(
      workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgetrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m,
                                  int64_t n, cudaDataType dataTypeA, void* A, int64_t lda,
                                  int64_t* ipiv, cudaDataType computeType, void* bufferOnDevice,
                                  size_t workspaceInBytesOnDevice, void* bufferOnHost,
                                  size_t workspaceInBytesOnHost, int* info) {
  return sim::QueueRoutine(
      "getrf", handle, m == n && lda == m && computeType == dataTypeA,
      {sim::DTypeOf(dataTypeA), m * n, /*uses_host=*/true},
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, ipiv, info}, [=]<typename T>(T) { *info = sim::Getrf(n, static_cast<T*>(A), ipiv); });
}

cusolverStatus_t cusolverDnXgetrs(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasOperation_t trans, int64_t n, int64_t nrhs,
                                  cudaDataType dataTypeA, const void* A, int64_t lda,
                                  const int64_t* ipiv, cudaDataType dataTypeB, void* B, int64_t ldb,
                                  int* info) {
  return sim::QueueRoutine("getrs", handle, lda == n && ldb == n && dataTypeB == dataTypeA,
                           sim::DTypeOf(dataTypeA), {A, ipiv, B, info}, [=]<typename T>(T) {
                             sim::Getrs(trans != CUBLAS_OP_N, n, nrhs, static_cast<const T*>(A),
                                        ipiv, static_cast<T*>(B));
                           });
}
// NOLINTEND(readability-identifier-naming)
