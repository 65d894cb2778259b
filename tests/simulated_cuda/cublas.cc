// cuBLAS as its manual describes it: the same argument checks, and plain loops for the results.

#include <cublas_v2.h>

#include <algorithm>

#include "engine/core/element_cast.h"
#include "engine/cpu/blas_threads.h"
#include "tests/simulated_cuda/factoring.h"
#include "tests/simulated_cuda/internals.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's headers fix these names.

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
  bool keeps_precision = false;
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
  const bool is_single = ComponentType(c.dtype) != DType::kFloat64;
  return Queue(handle, [=] {
    for (std::int64_t i = 0; i < size.batch * size.n * size.m; ++i) {
      const std::int64_t row = i % size.m;
      const std::int64_t column = i / size.m % size.n;
      const std::int64_t index = i / size.m / size.n;
      Wide sum{};
      for (std::int64_t k = 0; k < size.k && !(alpha == Wide{}); ++k) {
        sum = sum + times(a.At(index, row, k), b.At(index, k, column));
        if (is_single) sum = Cast<Wide>(Cast<Complex<float>>(sum));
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

// Queues `work(i)` for each matrix of a batch, whose arrays are all on the device.
template <typename Work>
cublasStatus_t QueueBatch(const char* routine, cublasHandle_t handle, bool valid,
                          std::int64_t count, std::initializer_list<const void*> arrays,
                          Work work) {
  if (!valid || count > 65535 || handle->mode != CUBLAS_POINTER_MODE_HOST)
    return CUBLAS_STATUS_INVALID_VALUE;
  std::ranges::for_each(arrays, RequireOnDevice);
  CountCall(routine);
  return Queue(handle, [=] {
    const cpu::BlasThreads one;
    for (std::int64_t i = 0; i < count; ++i) work(i);
  });
}

TriangleForm FormOf(cublasFillMode_t uplo, cublasOperation_t trans, cublasDiagType_t diag) {
  return {uplo == CUBLAS_FILL_MODE_LOWER, trans != CUBLAS_OP_N, diag == CUBLAS_DIAG_UNIT};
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

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->keeps_precision = mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T and Own are types.
#define TY_SIMULATE_BLAS(prefix, dot, T, Own, dtype)                                               \
  cublasStatus_t cublas##prefix##dot##_v2_64(cublasHandle_t handle, int64_t n, const T* x,         \
                                             int64_t incx, const T* y, int64_t incy, T* result) {  \
    return sim::Dot(dtype, handle, n, x, incx, y, incy, result);                                   \
  }                                                                                                \
  cublasStatus_t cublas##prefix##gemv_v2_64(                                                       \
      cublasHandle_t handle, cublasOperation_t trans, int64_t m, int64_t n, const T* alpha,        \
      const T* A, int64_t lda, const T* x, int64_t incx, const T* beta, T* y, int64_t incy) {      \
    return sim::Gemv(dtype, handle, trans, m, n, alpha, A, lda, x, incx, beta, y, incy);           \
  }                                                                                                \
  cublasStatus_t cublas##prefix##trsm_v2_64(                                                       \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,                         \
      cublasOperation_t trans, cublasDiagType_t diag, int64_t m, int64_t n, const T* alpha,        \
      const T* A, int64_t lda, T* B, int64_t ldb) {                                                \
    const bool valid = side == CUBLAS_SIDE_LEFT && lda == m && ldb == m &&                         \
                       tensoryard::LoadAs<double>(dtype, alpha, 0) == 1;                           \
    return sim::QueueBatch("trsm", handle, valid, 1, {A, B}, [=](int64_t) {                        \
      sim::Trsm(sim::FormOf(uplo, trans, diag), m, n, reinterpret_cast<const Own*>(A),             \
                reinterpret_cast<Own*>(B));                                                        \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##prefix##trsmBatched_64(                                                   \
      cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo,                         \
      cublasOperation_t trans, cublasDiagType_t diag, int64_t m, int64_t n, const T* alpha,        \
      const T* const A[], int64_t lda, T* const B[], int64_t ldb, int64_t batchCount) {            \
    const bool valid = side == CUBLAS_SIDE_LEFT && lda == m && ldb == m &&                         \
                       tensoryard::LoadAs<double>(dtype, alpha, 0) == 1;                           \
    return sim::QueueBatch("trsmBatched", handle, valid, batchCount, {A, B}, [=](int64_t i) {      \
      sim::Trsm(sim::FormOf(uplo, trans, diag), m, n, reinterpret_cast<const Own*>(A[i]),          \
                reinterpret_cast<Own*>(B[i]));                                                     \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##prefix##getrfBatched(cublasHandle_t handle, int n, T* const A[], int lda, \
                                              int* P, int* info, int batchSize) {                  \
    return sim::QueueBatch(                                                                        \
        "getrfBatched", handle, lda == n, batchSize, {A, P, info},                                 \
        [=](int64_t i) { info[i] = sim::Getrf(n, reinterpret_cast<Own*>(A[i]), P + (i * n)); });   \
  }                                                                                                \
  cublasStatus_t cublas##prefix##getrsBatched(                                                     \
      cublasHandle_t handle, cublasOperation_t trans, int n, int nrhs, const T* const Aarray[],    \
      int lda, const int* devIpiv, T* const Barray[], int ldb, int* info, int batchSize) {         \
    *info = 0;                                                                                     \
    return sim::QueueBatch("getrsBatched", handle, lda == n && ldb == n, batchSize,                \
                           {Aarray, devIpiv, Barray}, [=](int64_t i) {                             \
                             sim::Getrs(trans != CUBLAS_OP_N, n, nrhs,                             \
                                        reinterpret_cast<const Own*>(Aarray[i]),                   \
                                        devIpiv + (i * n), reinterpret_cast<Own*>(Barray[i]));     \
                           });                                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(bugprone-multi-level-implicit-pointer-conversion): arrays of pointers are checked
// too.
TY_SIMULATE_BLAS(S, dot, float, float, DType::kFloat32)
TY_SIMULATE_BLAS(D, dot, double, double, DType::kFloat64)
TY_SIMULATE_BLAS(C, dotu, cuComplex, tensoryard::Complex<float>, DType::kComplex64)
TY_SIMULATE_BLAS(Z, dotu, cuDoubleComplex, tensoryard::Complex<double>, DType::kComplex128)
// NOLINTEND(bugprone-multi-level-implicit-pointer-conversion)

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
      handle->mode != CUBLAS_POINTER_MODE_HOST ||
      (IsNarrowFloat(out) && !handle->keeps_precision)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const DType scalars = IsNarrowFloat(out) ? DType::kFloat32 : out;
  return sim::Multiply(
      handle, {m, n, k, batchCount}, tensoryard::LoadAs<sim::Wide>(scalars, alpha, 0),
      {in, A, transa, lda, strideA}, {in, B, transb, ldb, strideB},
      tensoryard::LoadAs<sim::Wide>(scalars, beta, 0), {out, C, CUBLAS_OP_N, ldc, strideC});
}

// NOLINTEND(readability-identifier-naming)
