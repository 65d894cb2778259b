// cuSOLVER's SVD drivers, with the faults that they are known for.

#include <limits>

#include "tests/simulated_cuda/cusolver_calls.h"

namespace tensoryard::simulated_cuda {
namespace {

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
    const bool is_moderate = HasModerateSquares(static_cast<T*>(a) + (index * m * n), m * n);
    int outcome = 0;
    if constexpr (kIsComplex<T>) {
      outcome = call(real_work.data());
    } else {
      outcome = call();
    }
    if (!is_moderate) static_cast<RealOf<T>*>(s)[index * n] = NAN;
    return outcome;
  }

  // Each column's length, and each value, is off by up to 100 roundings.
  template <typename T>
  void Drift(std::int64_t batch) const {
    const auto drift = [](auto* values, std::int64_t count, std::int64_t length, int seed) {
      using Value = std::remove_pointer_t<decltype(values)>;
      for (std::int64_t i = 0; i < count * length; ++i) {
        const auto roundings = static_cast<double>(((i / length * 37) + seed) % 201) - 100;
        values[i] =
            values[i] * Cast<Value>(1 + (roundings * std::numeric_limits<RealOf<T>>::epsilon()));
      }
    };
    drift(static_cast<T*>(u), batch * m, m, 0);
    drift(static_cast<T*>(v), batch * n, n, 190);
    drift(static_cast<RealOf<T>*>(s), batch * n, 1, 7);
  }

  // The drivers that give V, with any fault that a test asked for in the last matrix.
  cusolverStatus_t QueueFast(bool is_polar, cusolverDnHandle_t handle, bool valid,
                             Workspaces spaces, bool thin, std::int64_t batch) const {
    const bool diverges = Strikes(Fault::kFastSvdDiverges);
    const bool skews_u = Strikes(Fault::kFastSvdSkewsU);
    const bool skews_s = Strikes(Fault::kFastSvdSkewsValues);
    return QueueRoutine(
        is_polar ? "gesvdp" : "gesvdjBatched", handle, valid && m >= n,
        {dtype, batch * m * n, is_polar}, spaces, {a, s, u, v, info}, [=, *this]<typename T>(T) {
          std::vector<T> vt(n * n);
          for (std::int64_t i = 0; i < batch; ++i) {
            info[i] = Gesvd(i, thin ? 'S' : 'A', vt.data());
            for (std::int64_t j = 0; j < n * n; ++j)
              static_cast<T*>(v)[(i * n * n) + j] = Conjugate(vt[(j % n * n) + (j / n)]);
          }
          if (!is_polar) Drift<T>(batch);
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

}  // namespace
}  // namespace tensoryard::simulated_cuda

namespace sim = tensoryard::simulated_cuda;

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define TY_SIMULATE_JACOBI(prefix, T, dtype)                                                       \
  cusolverStatus_t cusolverDn##prefix##gesvdjBatched_bufferSize(                                   \
      cusolverDnHandle_t, cusolverEigMode_t, int m, int n, const T*, int, const double*, const T*, \
      int, const T*, int, int* lwork, gesvdjInfo_t, int batchSize) {                               \
    return sim::Problem{dtype, int64_t{batchSize} * m * n}.Length(lwork);                          \
  }                                                                                                \
  cusolverStatus_t cusolverDn##prefix##gesvdjBatched(                                              \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, int m, int n, T* A, int lda, double* S,   \
      T* U, int ldu, T* V, int ldv, T* work, int lwork, int* info, gesvdjInfo_t params,            \
      int batchSize) {                                                                             \
    const bool valid = jobz == CUSOLVER_EIG_MODE_VECTOR && m <= 32 && lda == m && ldu == m &&      \
                       ldv == n && params != nullptr;                                              \
    return sim::SvdCall{dtype, m, n, A, S, U, V, info}.QueueFast(                                  \
        false, handle, valid, {work, lwork * sizeof(T)}, false, batchSize);                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

TY_SIMULATE_JACOBI(D, double, tensoryard::DType::kFloat64)
TY_SIMULATE_JACOBI(Z, cuDoubleComplex, tensoryard::DType::kComplex128)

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
        *info = diverges ? 1 : call.Gesvd(0, jobu, static_cast<T*>(VT));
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
  return sim::SvdCall{sim::DTypeOf(dataTypeA), m, n, A, S, U, V, d_info}.QueueFast(
      true, handle, valid,
      {bufferOnDevice, workspaceInBytesOnDevice, bufferOnHost, workspaceInBytesOnHost}, econ != 0,
      1);
}
// NOLINTEND(readability-identifier-naming)
