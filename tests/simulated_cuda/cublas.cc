// cuBLAS as its manual describes it: the same argument checks, and plain loops for the results.

#include <cublas_v2.h>

#include <algorithm>
#include <complex>

#include "engine/core/element_cast.h"
#include "tests/simulated_cuda/internals.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
};

namespace tensoryard::simulated_cuda {
namespace {

using Wide = Complex<double>;

cublasStatus_t Queue(cublasHandle_t handle, std::function<void()> work) {
  const bool queued = Enqueue(handle->stream, std::move(work)) == cudaSuccess;
  return queued ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

struct Matrix {
  Wide At(std::int64_t index, std::int64_t row, std::int64_t column) const {
    if (operation != CUBLAS_OP_N) std::swap(row, column);
    const auto value = LoadAs<Wide>(dtype, data, (index * stride) + row + (column * leading));
    return operation == CUBLAS_OP_C ? Conjugate(value) : value;
  }
  bool Fits(std::int64_t rows, std::int64_t columns) const {
    RequireOnDevice(data);
    return leading >= std::max<std::int64_t>(1, operation == CUBLAS_OP_N ? rows : columns) &&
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
  return Queue(handle, [=] {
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

// Only from the left, with a lower triangle as it is stored.
cublasStatus_t Solve(cublasHandle_t handle, bool is_that_form, std::int64_t m, std::int64_t n,
                     const void* alpha, const Matrix& a, const Matrix& b) {
  if (!is_that_form || handle->mode != CUBLAS_POINTER_MODE_HOST || !a.Fits(m, m) || !b.Fits(m, n)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  return Queue(handle, [=, scale = LoadAs<Wide>(a.dtype, alpha, 0)] {
    for (std::int64_t i = 0; i < m * n; ++i) {
      const std::int64_t row = i % m;
      Wide rest = scale * b.At(0, row, i / m);
      for (std::int64_t k = 0; k < row; ++k) rest = rest - (a.At(0, row, k) * b.At(0, k, i / m));
      const Wide pivot = a.At(0, row, row);
      const std::complex<double> x =
          std::complex(rest.real, rest.imag) / std::complex(pivot.real, pivot.imag);
      StoreAs(b.dtype, const_cast<void*>(b.data), row + (i / m * b.leading),
              Wide{x.real(), x.imag()});
    }
  });
}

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
#define TY_SIMULATE_BLAS(dot, gemv, trsm, T, dtype)                                          \
  cublasStatus_t dot(cublasHandle_t handle, int64_t n, const T* x, int64_t incx, const T* y, \
                     int64_t incy, T* result) {                                              \
    return sim::Dot(dtype, handle, n, x, incx, y, incy, result);                             \
  }                                                                                          \
  cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t trans, int64_t m, int64_t n,  \
                      const T* alpha, const T* A, int64_t lda, const T* x, int64_t incx,     \
                      const T* beta, T* y, int64_t incy) {                                   \
    return sim::Gemv(dtype, handle, trans, m, n, alpha, A, lda, x, incx, beta, y, incy);     \
  }                                                                                          \
  cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,   \
                      cublasOperation_t trans, cublasDiagType_t diag, int64_t m, int64_t n,  \
                      const T* alpha, const T* A, int64_t lda, T* B, int64_t ldb) {          \
    const bool is_that_form = side == CUBLAS_SIDE_LEFT && uplo == CUBLAS_FILL_MODE_LOWER &&  \
                              trans == CUBLAS_OP_N && diag == CUBLAS_DIAG_NON_UNIT;          \
    return sim::Solve(handle, is_that_form, m, n, alpha, {dtype, A, trans, lda},             \
                      {dtype, B, CUBLAS_OP_N, ldb});                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

TY_SIMULATE_BLAS(cublasSdot_64, cublasSgemv_64, cublasStrsm_64, float, DType::kFloat32)
TY_SIMULATE_BLAS(cublasDdot_64, cublasDgemv_64, cublasDtrsm_64, double, DType::kFloat64)
TY_SIMULATE_BLAS(cublasCdotu_64, cublasCgemv_64, cublasCtrsm_64, cuComplex, DType::kComplex64)
TY_SIMULATE_BLAS(cublasZdotu_64, cublasZgemv_64, cublasZtrsm_64, cuDoubleComplex,
                 DType::kComplex128)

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

// NOLINTEND(readability-identifier-naming)
