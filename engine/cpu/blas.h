#pragma once

// BLAS's matrix routines by element type, on column-major matrices. Call them only while a
// BlasThreads is in scope.

#include <cblas.h>

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <type_traits>

#include "engine/core/element_cast.h"
#include "engine/core/status.h"

namespace tensoryard::cpu {

// Every extent and leading dimension must pass this first.
inline absl::Status CheckBlasIndices(std::initializer_list<std::int64_t> indices) {
  constexpr int kLargestIndex = std::numeric_limits<int>::max();
  for (const std::int64_t index : indices) {
    if (index <= kLargestIndex) continue;
    return InvalidArgument("an extent or row stride of %d is more than BLAS can index (%d)", index,
                           kLargestIndex);
  }
  return absl::OkStatus();
}

// A matrix operand, with its leading dimension and whether it is transposed.
template <typename T>
struct BlasInput {
  const T* data;
  std::int64_t leading;
  CBLAS_TRANSPOSE operation = CblasNoTrans;
};

// Calls whichever of the routines takes T, as `call(routine, scalars...)`. Complex routines take
// their scalars by address.
template <typename T, auto kS, auto kD, auto kC, auto kZ, typename Call, typename... Scalars>
void CallBlas(Call call, Scalars... scalars) {
  if constexpr (std::is_same_v<T, float>) call(kS, scalars...);
  if constexpr (std::is_same_v<T, double>) call(kD, scalars...);
  if constexpr (std::is_same_v<T, Complex<float>>) call(kC, &scalars...);
  if constexpr (std::is_same_v<T, Complex<double>>) call(kZ, &scalars...);
}

// c = alpha * op(a) * op(b) + beta * c, where c is m by n.
template <typename T>
void BlasGemm(std::int64_t m, std::int64_t n, std::int64_t k, int alpha, const BlasInput<T>& a,
              const BlasInput<T>& b, int beta, T* c, std::int64_t ldc) {
  CallBlas<T, cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm>(
      [&](auto gemm, auto scale, auto keep) {
        gemm(CblasColMajor, a.operation, b.operation, m, n, k, scale, a.data, a.leading, b.data,
             b.leading, keep, c, ldc);
      },
      Cast<T>(alpha), Cast<T>(beta));
}

// y = alpha * op(a) * x + beta * y, where `a` is m by n. If it is empty, y stays as it is.
template <typename T>
void BlasGemv(std::int64_t m, std::int64_t n, T alpha, const BlasInput<T>& a, const T* x, T beta,
              T* y) {
  CallBlas<T, cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv>(
      [&](auto gemv, auto scale, auto keep) {
        gemv(CblasColMajor, a.operation, m, n, scale, a.data, a.leading, x, 1, keep, y, 1);
      },
      alpha, beta);
}

// The lower triangle of c = op(a) * adjoint(op(a)) + beta * c, where c is n by n.
template <typename T>
void BlasGram(std::int64_t n, std::int64_t k, const BlasInput<T>& a, int beta, T* c,
              std::int64_t ldc) {
  CallBlas<T, cblas_ssyrk, cblas_dsyrk, cblas_cherk, cblas_zherk>([&](auto update) {
    update(CblasColMajor, CblasLower, a.operation, n, k, 1, a.data, a.leading, beta, c, ldc);
  });
}

}  // namespace tensoryard::cpu
