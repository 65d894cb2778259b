#pragma once

// The arithmetic that the simulated cuBLAS and cuSOLVER share. Matrices are dense.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "engine/backend/scalar_math.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::simulated_cuda {

// Whether the squares of its largest numbers are in range. A routine that does not rescale needs
// so.
template <typename T>
bool HasModerateSquares(const T* a, std::int64_t count) {
  RealOf<T> largest = 0;
  for (const T value : std::span(a, count)) largest = std::max(largest, scalar::Magnitude(value));
  return largest == 0 || std::isnormal(largest * largest);
}

template <typename T>
void Geqrf(std::int64_t m, std::int64_t n, T* a, T* tau) {
  const bool is_moderate = HasModerateSquares(a, m * n);
  std::vector<T> mixer(n * n);
  cpu::Lapack<T>::kGeqrt3(LAPACK_COL_MAJOR, m, n, a, m, mixer.data(), n);
  for (std::int64_t j = 0; j < n; ++j) tau[j] = mixer[j * (n + 1)];
  if (!is_moderate) *a = Cast<T>(NAN);
}

// Returns `info`. What follows a zero pivot is spoilt.
template <typename T, typename Integer>
int Getrf(std::int64_t n, T* a, Integer* exchanges) {
  std::vector<lapack_int> rows(n);
  const int info = cpu::Lapack<T>::kGetrf(LAPACK_COL_MAJOR, n, n, a, n, rows.data());
  std::ranges::copy(rows, exchanges);
  if (info > 0 && info < n) a[(n * n) - 1] = Cast<T>(NAN);
  return info;
}

struct TriangleForm {
  bool lower;
  bool transposes;
  bool has_unit_diagonal;
};

template <typename T>
void Trsm(TriangleForm form, std::int64_t n, std::int64_t columns, const T* a, T* b) {
  const auto at = [&](std::int64_t i, std::int64_t j) {
    return form.transposes ? a[j + (i * n)] : a[i + (j * n)];
  };
  const auto nth = [&](std::int64_t step) {
    return form.lower != form.transposes ? step : n - 1 - step;
  };
  for (T* x = b; x < b + (columns * n); x += n) {
    for (std::int64_t step = 0; step < n; ++step) {
      const std::int64_t i = nth(step);
      for (std::int64_t k = 0; k < step; ++k) x[i] = x[i] - (at(i, nth(k)) * x[nth(k)]);
      if (!form.has_unit_diagonal) x[i] = scalar::Quotient(x[i], at(i, i));
    }
  }
}

template <typename T, typename Integer>
void Getrs(bool transposes, std::int64_t n, std::int64_t columns, const T* a,
           const Integer* exchanges, T* b) {
  for (T* x = b; x < b + (columns * n); x += n) {
    for (std::int64_t i = 0; i < n && !transposes; ++i) std::swap(x[i], x[exchanges[i] - 1]);
    for (const bool lower : {!transposes, transposes}) Trsm({lower, transposes, lower}, n, 1, a, x);
    for (std::int64_t i = n; i-- > 0 && transposes;) std::swap(x[i], x[exchanges[i] - 1]);
  }
}

}  // namespace tensoryard::simulated_cuda
