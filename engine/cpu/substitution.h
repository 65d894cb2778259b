#pragma once

// Triangular solves. They go by halves, which leaves most of the work to gemm: that is several
// times as fast as OpenBLAS's own trsm. Call them only while a BlasThreads is in scope.

#include "engine/cpu/blas.h"

namespace tensoryard::cpu {

// One triangle of a column-major matrix.
template <typename T>
struct Triangle {
  bool is_lower() const { return (part == CblasLower) == (operation == CblasNoTrans); }
  // Returns the address of element (row, column) of op(matrix).
  const T* At(std::int64_t row, std::int64_t column) const {
    return operation == CblasNoTrans ? data + (column * leading) + row
                                     : data + (row * leading) + column;
  }
  Triangle From(std::int64_t first) const {
    return {At(first, first), leading, part, operation, diagonal};
  }

  const T* data;
  std::int64_t leading;
  CBLAS_UPLO part = CblasLower;
  CBLAS_TRANSPOSE operation = CblasNoTrans;
  CBLAS_DIAG diagonal = CblasNonUnit;
};

// b = inverse(op(a)) * b, where `b` is n by `columns`.
template <typename T>
void Substitute(std::int64_t n, std::int64_t columns, const Triangle<T>& a, T* b,
                std::int64_t leading) {
  constexpr std::int64_t kLongestLeaf = 32;
  if (columns == 1) {
    return CallBlas<T, cblas_strsv, cblas_dtrsv, cblas_ctrsv, cblas_ztrsv>([&](auto solve) {
      solve(CblasColMajor, a.part, a.operation, a.diagonal, n, a.data, a.leading, b, 1);
    });
  }
  if (n <= kLongestLeaf) {
    const auto solve_leaf = [&](auto solve, auto one) {
      solve(CblasColMajor, CblasLeft, a.part, a.operation, a.diagonal, n, columns, one, a.data,
            a.leading, b, leading);
    };
    return CallBlas<T, cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm>(solve_leaf, Cast<T>(1));
  }
  struct Rows {
    std::int64_t first;
    std::int64_t count;
  };
  const Rows top = {0, RoundUp(n / 2, 16)};
  const Rows bottom = {top.count, n - top.count};
  const auto [known, rest] = a.is_lower() ? std::pair(top, bottom) : std::pair(bottom, top);
  Substitute(known.count, columns, a.From(known.first), b + known.first, leading);
  BlasGemm<T>(rest.count, columns, known.count, -1,
              {a.At(rest.first, known.first), a.leading, a.operation}, {b + known.first, leading},
              1, b + rest.first, leading);
  Substitute(rest.count, columns, a.From(rest.first), b + rest.first, leading);
}

}  // namespace tensoryard::cpu
