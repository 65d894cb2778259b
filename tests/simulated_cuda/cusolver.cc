// cuSOLVER as its manual describes it: the same argument checks, and LAPACK for the results.

#include <cusolverDn.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "engine/core/element_cast.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/lapack.h"
#include "tests/simulated_cuda/internals.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.
struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};
struct cusolverDnParams {};
struct gesvdjInfo {};

namespace tensoryard::simulated_cuda {
namespace {

constexpr int kWorkLength = 1024;

cusolverStatus_t Valid(bool arguments_are) {
  return arguments_are ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

cusolverStatus_t Sizes(std::size_t* on_device, std::size_t* on_host) {
  *on_device = *on_host = kWorkLength;
  return CUSOLVER_STATUS_SUCCESS;
}

struct Workspaces {
  void* on_device;
  std::size_t device_bytes;
  void* on_host = nullptr;
  std::size_t host_bytes = kWorkLength;
};

// Queues `work(T{})`, which also scribbles on the workspaces.
template <typename Work>
cusolverStatus_t Queue(const char* routine, cusolverDnHandle_t handle, bool valid, DType dtype,
                       Workspaces spaces, std::initializer_list<const void*> pointers, Work work) {
  if (!valid || std::min(spaces.device_bytes, spaces.host_bytes) < kWorkLength) return Valid(false);
  RequireOnDevice(spaces.on_device);
  std::ranges::for_each(pointers, RequireOnDevice);
  CountCall(routine);
  const cudaError_t error = Enqueue(handle->stream, [=] {
    std::memset(spaces.on_device, 1, spaces.device_bytes);
    if (spaces.on_host != nullptr) std::memset(spaces.on_host, 1, spaces.host_bytes);
    const cpu::BlasThreads one;
    VisitBlasType(dtype, work);
  });
  return error == cudaSuccess ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_EXECUTION_FAILED;
}

// Dense matrices only, which is all that the back end passes.
struct SvdCall {
  template <typename T>
  int Gesvd(std::int64_t index, char job, T* vt) const {
    const std::int64_t u_columns = job == 'A' ? m : n;
    std::vector<T> work(64 * (m + n));
    std::vector<RealOf<T>> real_work(5 * n);
    const auto call = [&](auto... rest) {
      return cpu::Lapack<T>::kGesvd(
          LAPACK_COL_MAJOR, job, job, m, n, static_cast<T*>(a) + (index * m * n), m,
          static_cast<RealOf<T>*>(s) + (index * n), static_cast<T*>(u) + (index * m * u_columns), m,
          vt, n, work.data(), work.size(), rest...);
    };
    if constexpr (kIsComplex<T>) {
      return call(real_work.data());
    } else {
      return call();
    }
  }

  // The drivers that give V, with any fault that a test asked for in the last matrix.
  cusolverStatus_t QueueFast(const char* routine, cusolverDnHandle_t handle, bool valid,
                             Workspaces spaces, bool thin, std::int64_t batch) const {
    const bool diverges = Strikes(Fault::kFastSvdDiverges);
    const bool skews_u = Strikes(Fault::kFastSvdSkewsU);
    const bool skews_s = Strikes(Fault::kFastSvdSkewsValues);
    return Queue(routine, handle, valid && m >= n, dtype, spaces, {a, s, u, v, info},
                 [=, *this]<typename T>(T) {
                   std::vector<T> vt(n * n);
                   for (std::int64_t i = 0; i < batch; ++i) {
                     info[i] = Gesvd(i, thin ? 'S' : 'A', vt.data());
                     for (std::int64_t j = 0; j < n * n; ++j) {
                       static_cast<T*>(v)[(i * n * n) + j] = Conjugate(vt[(j % n * n) + (j / n)]);
                     }
                   }
                   if (diverges) info[batch - 1] = static_cast<int>(n) + 1;
                   // The last column counts for least in the product.
                   if (skews_u) static_cast<T*>(u)[(batch * m * (thin ? n : m)) - 1] = Cast<T>(2);
                   if (skews_s) static_cast<RealOf<T>*>(s)[(batch - 1) * n] *= 1.001F;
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

}  // namespace
}  // namespace tensoryard::simulated_cuda

using tensoryard::DType;
using tensoryard::cpu::Lapack;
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

#define TY_SIMULATE_TYPED(prefix, form_q, T, Real, dtype)                                          \
  cusolverStatus_t cusolverDn##prefix##form_q##_bufferSize(cusolverDnHandle_t, int, int, int,      \
                                                           const T*, int, const T*, int* lwork) {  \
    return sim::Valid((*lwork = sim::kWorkLength) > 0);                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##prefix##form_q(cusolverDnHandle_t handle, int m, int n, int k,      \
                                              T* A, int lda, const T* tau, T* work, int lwork,     \
                                              int* info) {                                         \
    return sim::Queue("orgqr", handle, m >= n && k == n && lda == m, dtype,                        \
                      {work, lwork * sizeof(T)}, {A, tau, info}, [=]<typename E>(E) {              \
                        sim::FormQ(m, n, reinterpret_cast<E*>(A),                                  \
                                   reinterpret_cast<const E*>(tau));                               \
                      });                                                                          \
  }                                                                                                \
  cusolverStatus_t cusolverDn##prefix##gesvdj_bufferSize(                                          \
      cusolverDnHandle_t, cusolverEigMode_t, int, int, int, const T*, int, const Real*, const T*,  \
      int, const T*, int, int* lwork, gesvdjInfo_t) {                                              \
    return sim::Valid((*lwork = sim::kWorkLength) > 0);                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##prefix##gesvdj(                                                     \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, int econ, int m, int n, T* A, int lda,    \
      Real* S, T* U, int ldu, T* V, int ldv, T* work, int lwork, int* info, gesvdjInfo_t params) { \
    const bool valid =                                                                             \
        jobz == CUSOLVER_EIG_MODE_VECTOR && lda == m && ldu == m && ldv == n && params != nullptr; \
    return sim::SvdCall{dtype, m, n, A, S, U, V, info}.QueueFast(                                  \
        "gesvdj", handle, valid, {work, lwork * sizeof(T)}, econ != 0, 1);                         \
  }                                                                                                \
  cusolverStatus_t cusolverDn##prefix##gesvdjBatched_bufferSize(                                   \
      cusolverDnHandle_t, cusolverEigMode_t, int, int, const T*, int, const Real*, const T*, int,  \
      const T*, int, int* lwork, gesvdjInfo_t, int) {                                              \
    return sim::Valid((*lwork = sim::kWorkLength) > 0);                                            \
  }                                                                                                \
  cusolverStatus_t cusolverDn##prefix##gesvdjBatched(                                              \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, int m, int n, T* A, int lda, Real* S,     \
      T* U, int ldu, T* V, int ldv, T* work, int lwork, int* info, gesvdjInfo_t params,            \
      int batchSize) {                                                                             \
    const bool valid = jobz == CUSOLVER_EIG_MODE_VECTOR && m <= 32 && lda == m && ldu == m &&      \
                       ldv == n && params != nullptr;                                              \
    return sim::SvdCall{dtype, m, n, A, S, U, V, info}.QueueFast(                                  \
        "gesvdjBatched", handle, valid, {work, lwork * sizeof(T)}, false, batchSize);              \
  }
// NOLINTEND(bugprone-macro-parentheses)

TY_SIMULATE_HANDLE(, cusolverDnHandle_t, handle)
TY_SIMULATE_HANDLE(Params, cusolverDnParams_t, params)
TY_SIMULATE_HANDLE(GesvdjInfo, gesvdjInfo_t, info)
TY_SIMULATE_TYPED(S, orgqr, float, float, DType::kFloat32)
TY_SIMULATE_TYPED(D, orgqr, double, double, DType::kFloat64)
TY_SIMULATE_TYPED(C, ungqr, cuComplex, float, DType::kComplex64)
TY_SIMULATE_TYPED(Z, ungqr, cuDoubleComplex, double, DType::kComplex128)

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXpotrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                             cublasFillMode_t, int64_t, cudaDataType, const void*,
                                             int64_t, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Sizes(workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t,
                                  cublasFillMode_t uplo, int64_t n, cudaDataType dataTypeA, void* A,
                                  int64_t lda, cudaDataType computeType, void* bufferOnDevice,
                                  size_t workspaceInBytesOnDevice, void* bufferOnHost,
                                  size_t workspaceInBytesOnHost, int* info) {
  return sim::Queue(
      "potrf", handle, lda >= n && computeType == dataTypeA, sim::DTypeOf(dataTypeA),
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost}, {A, info},
      [=]<typename T>(T) {
        const char triangle = uplo == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U';
        *info = Lapack<T>::kPotrf(LAPACK_COL_MAJOR, triangle, n, static_cast<T*>(A), lda);
      });
}

cusolverStatus_t cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, int64_t,
                                             int64_t, cudaDataType, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Sizes(workspaceInBytesOnDevice, workspaceInBytesOnHost);
}

cusolverStatus_t cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t, int64_t m,
                                  int64_t n, cudaDataType dataTypeA, void* A, int64_t lda,
                                  cudaDataType dataTypeTau, void* tau, cudaDataType computeType,
                                  void* bufferOnDevice, size_t workspaceInBytesOnDevice,
                                  void* bufferOnHost, size_t workspaceInBytesOnHost, int* info) {
  return sim::Queue(
      "geqrf", handle, lda >= m && dataTypeTau == dataTypeA && computeType == dataTypeA,
      sim::DTypeOf(dataTypeA),
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, tau, info}, [=]<typename T>(T) {
        std::vector<T> mixer(n * n);
        *info =
            Lapack<T>::kGeqrt3(LAPACK_COL_MAJOR, m, n, static_cast<T*>(A), lda, mixer.data(), n);
        for (int64_t j = 0; j < n; ++j) static_cast<T*>(tau)[j] = mixer[j * (n + 1)];
      });
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char,
                                             signed char, int64_t, int64_t, cudaDataType,
                                             const void*, int64_t, cudaDataType, const void*,
                                             cudaDataType, const void*, int64_t, cudaDataType,
                                             const void*, int64_t, cudaDataType,
                                             size_t* workspaceInBytesOnDevice,
                                             size_t* workspaceInBytesOnHost) {
  return sim::Sizes(workspaceInBytesOnDevice, workspaceInBytesOnHost);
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
  return sim::Queue(
      "gesvd", handle, valid, call.dtype,
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost},
      {A, S, info},
      [=]<typename T>(T) { *info = diverges ? 1 : call.Gesvd(0, jobu, static_cast<T*>(VT)); });
}

cusolverStatus_t cusolverDnXgesvdp_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                              cusolverEigMode_t, int, int64_t, int64_t,
                                              cudaDataType, const void*, int64_t, cudaDataType,
                                              const void*, cudaDataType, const void*, int64_t,
                                              cudaDataType, const void*, int64_t, cudaDataType,
                                              size_t* workspaceInBytesOnDevice,
                                              size_t* workspaceInBytesOnHost) {
  return sim::Sizes(workspaceInBytesOnDevice, workspaceInBytesOnHost);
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
  return sim::SvdCall{sim::DTypeOf(dataTypeA), m, n, A, S, U, V, d_info}.QueueFast(
      "gesvdp", handle, valid,
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost}, econ != 0,
      1);
}
// NOLINTEND(readability-identifier-naming)
