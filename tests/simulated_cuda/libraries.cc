// cuBLAS and cuSOLVER as their manuals describe them: the same argument checks, and plain loops or
// LAPACK for the results.

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <complex>
#include <cstring>
#include <vector>

#include "engine/core/element_cast.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/lapack.h"
#include "tests/simulated_cuda/simulation.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
};

struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};

struct cusolverDnParams {};

namespace tensoryard::simulated_cuda {
namespace {

using Wide = Complex<double>;

DType DTypeOf(cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return DType::kFloat16;
    case CUDA_R_16BF: return DType::kBFloat16;
    case CUDA_R_32F: return DType::kFloat32;
    case CUDA_R_64F: return DType::kFloat64;
    case CUDA_C_32F: return DType::kComplex64;
    default: return DType::kComplex128;
  }
}

struct Matrix {
  Wide At(std::int64_t index, std::int64_t row, std::int64_t column) const {
    if (operation == CUBLAS_OP_T) std::swap(row, column);
    return LoadAs<Wide>(dtype, data, (index * stride) + row + (column * leading));
  }
  bool Fits(std::int64_t rows, std::int64_t columns) const {
    RequireOnDevice(data);
    return leading >= std::max<std::int64_t>(1, operation == CUBLAS_OP_T ? columns : rows) &&
           stride >= 0;
  }

  DType dtype;
  const void* data;
  cublasOperation_t operation;
  std::int64_t leading;
  std::int64_t stride = 0;
};

struct Extents {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t batch = 1;
};

cublasStatus_t Multiply(cublasHandle_t handle, Extents size, Wide alpha, const Matrix& a,
                        const Matrix& b, Wide beta, const Matrix& c) {
  if (!a.Fits(size.m, size.k) || !b.Fits(size.k, size.n) || !c.Fits(size.m, size.n)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const auto times = [dtype = c.dtype](Wide x, Wide y) {
    return IsComplex(dtype) ? x * y : Wide{x.real * y.real, 0};
  };
  Enqueue(handle->stream, [=] {
    for (std::int64_t i = 0; i < size.batch * size.n * size.m; ++i) {
      const std::int64_t row = i % size.m;
      const std::int64_t column = i / size.m % size.n;
      const std::int64_t index = i / size.m / size.n;
      Wide sum{};
      for (std::int64_t k = 0; k < size.k && !(alpha == Wide{}); ++k) {
        sum = sum + times(a.At(index, row, k), b.At(index, k, column));
      }
      sum = times(alpha, sum) + (beta == Wide{} ? Wide{} : times(beta, c.At(index, row, column)));
      StoreAs(c.dtype, const_cast<void*>(c.data), (index * c.stride) + row + (column * c.leading),
              sum);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t Dot(DType dtype, cublasHandle_t handle, std::int64_t n, const void* x,
                   std::int64_t incx, const void* y, std::int64_t incy, void* result) {
  if (handle->mode != CUBLAS_POINTER_MODE_DEVICE) return CUBLAS_STATUS_INVALID_VALUE;
  return Multiply(handle, {1, 1, n}, {1, 0}, {dtype, x, CUBLAS_OP_N, incx},
                  {dtype, y, CUBLAS_OP_T, incy}, {}, {dtype, result, CUBLAS_OP_N, 1});
}

cublasStatus_t Gemv(DType dtype, cublasHandle_t handle, cublasOperation_t trans, std::int64_t m,
                    std::int64_t n, const void* alpha, const void* a, std::int64_t lda,
                    const void* x, std::int64_t incx, const void* beta, void* y,
                    std::int64_t incy) {
  if (handle->mode != CUBLAS_POINTER_MODE_HOST || incy != 1) return CUBLAS_STATUS_INVALID_VALUE;
  if (trans == CUBLAS_OP_T) std::swap(m, n);
  return Multiply(handle, {m, 1, n}, LoadAs<Wide>(dtype, alpha, 0), {dtype, a, trans, lda},
                  {dtype, x, CUBLAS_OP_T, incx}, LoadAs<Wide>(dtype, beta, 0),
                  {dtype, y, CUBLAS_OP_N, m});
}

constexpr std::size_t kSolverWorkspace = 1024;

}  // namespace
}  // namespace tensoryard::simulated_cuda

using tensoryard::DType;
namespace sim = tensoryard::simulated_cuda;

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "simulated error"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define TY_SIMULATE_BLAS(dot, gemv, T, dtype)                                                \
  cublasStatus_t dot(cublasHandle_t handle, int64_t n, const T* x, int64_t incx, const T* y, \
                     int64_t incy, T* result) {                                              \
    return sim::Dot(dtype, handle, n, x, incx, y, incy, result);                             \
  }                                                                                          \
  cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t trans, int64_t m, int64_t n,  \
                      const T* alpha, const T* A, int64_t lda, const T* x, int64_t incx,     \
                      const T* beta, T* y, int64_t incy) {                                   \
    return sim::Gemv(dtype, handle, trans, m, n, alpha, A, lda, x, incx, beta, y, incy);     \
  }
// NOLINTEND(bugprone-macro-parentheses)

TY_SIMULATE_BLAS(cublasSdot_64, cublasSgemv_64, float, DType::kFloat32)
TY_SIMULATE_BLAS(cublasDdot_64, cublasDgemv_64, double, DType::kFloat64)
TY_SIMULATE_BLAS(cublasCdotu_64, cublasCgemv_64, cuComplex, DType::kComplex64)
TY_SIMULATE_BLAS(cublasZdotu_64, cublasZgemv_64, cuDoubleComplex, DType::kComplex128)

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* A, cudaDataType Atype, int64_t lda, long long strideA,
    const void* B, cudaDataType Btype, int64_t ldb, long long strideB, const void* beta, void* C,
    cudaDataType Ctype, int64_t ldc, long long strideC, int64_t batchCount,
    cublasComputeType_t computeType, cublasGemmAlgo_t /*algo*/) {
  const DType in = sim::DTypeOf(Atype);
  const DType out = sim::DTypeOf(Ctype);
  const bool is_double = ComponentType(out) == DType::kFloat64;
  if (Atype != Btype || (in != out && !(IsNarrowFloat(in) && out == DType::kFloat32)) ||
      computeType != (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
      handle->mode != CUBLAS_POINTER_MODE_HOST) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  return sim::Multiply(handle, {m, n, k, batchCount}, tensoryard::LoadAs<sim::Wide>(out, alpha, 0),
                       {in, A, transa, lda, strideA}, {in, B, transb, ldb, strideB},
                       tensoryard::LoadAs<sim::Wide>(out, beta, 0),
                       {out, C, CUBLAS_OP_N, ldc, strideC});
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) {
  *params = new cusolverDnParams;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params) {
  delete params;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgesvd_bufferSize(
    cusolverDnHandle_t /*handle*/, cusolverDnParams_t /*params*/, signed char /*jobu*/,
    signed char /*jobvt*/, int64_t m, int64_t n, cudaDataType dataTypeA, const void* /*A*/,
    int64_t lda, cudaDataType dataTypeS, const void* /*S*/, cudaDataType dataTypeU,
    const void* /*U*/, int64_t ldu, cudaDataType dataTypeVT, const void* /*VT*/, int64_t ldvt,
    cudaDataType computeType, size_t* workspaceInBytesOnDevice, size_t* workspaceInBytesOnHost) {
  if (m < n || lda < m || ldu < m || ldvt < n || dataTypeU != dataTypeA ||
      dataTypeVT != dataTypeA || computeType != dataTypeA ||
      sim::DTypeOf(dataTypeS) != ComponentType(sim::DTypeOf(dataTypeA))) {
    return CUSOLVER_STATUS_INVALID_VALUE;
  }
  *workspaceInBytesOnDevice = *workspaceInBytesOnHost = sim::kSolverWorkspace;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t /*params*/,
                                  signed char jobu, signed char jobvt, int64_t m, int64_t n,
                                  cudaDataType dataTypeA, void* A, int64_t lda,
                                  cudaDataType /*dataTypeS*/, void* S, cudaDataType /*dataTypeU*/,
                                  void* U, int64_t ldu, cudaDataType /*dataTypeVT*/, void* VT,
                                  int64_t ldvt, cudaDataType /*computeType*/, void* bufferOnDevice,
                                  size_t workspaceInBytesOnDevice, void* bufferOnHost,
                                  size_t workspaceInBytesOnHost, int* info) {
  if (m < n || std::min(workspaceInBytesOnDevice, workspaceInBytesOnHost) < sim::kSolverWorkspace) {
    return CUSOLVER_STATUS_INVALID_VALUE;
  }
  for (const void* pointer : {A, S, bufferOnDevice, static_cast<void*>(info)})
    sim::RequireOnDevice(pointer);
  sim::Enqueue(handle->stream, [=] {
    std::memset(bufferOnDevice, 1, sim::kSolverWorkspace);
    std::memset(bufferOnHost, 1, sim::kSolverWorkspace);
    VisitBlasType(sim::DTypeOf(dataTypeA), [&]<typename T>(T) {
      using Real = tensoryard::RealOf<T>;
      const tensoryard::cpu::BlasThreads one;
      std::vector<T> work(64 * (m + n));
      std::vector<Real> real_work(5 * n);
      const auto call = [&](auto... rest) {
        *info = tensoryard::cpu::Lapack<T>::kGesvd(
            LAPACK_COL_MAJOR, jobu, jobvt, m, n, static_cast<T*>(A), lda, static_cast<Real*>(S),
            static_cast<T*>(U), ldu, static_cast<T*>(VT), ldvt, work.data(), work.size(), rest...);
      };
      if constexpr (tensoryard::kIsComplex<T>) {
        call(real_work.data());
      } else {
        call();
      }
    });
  });
  return CUSOLVER_STATUS_SUCCESS;
}

// NOLINTEND(readability-identifier-naming)
