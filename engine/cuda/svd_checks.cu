// Kernels that mend and check the results of cuSOLVER's SVD drivers.

#include <cmath>

#include "engine/core/element_cast.h"
#include "engine/cuda/launch.h"
#include "engine/cuda/matrix_kernels.h"

namespace tensoryard::cuda {
namespace {

using Widest = Complex<double>;

// False for NaN.
TY_HOST_DEVICE bool IsWithin(Widest difference, double bound) {
  return difference.real <= bound && -difference.real <= bound && difference.imag <= bound &&
         -difference.imag <= bound;
}

// Threads may mark a matrix at once, but all of them write the same.
template <typename T>
struct IdentityCheckKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const Widest expected = {i % n == i / n % n ? 1.0 : 0.0, 0};
    const auto actual = Cast<Widest>(static_cast<const T*>(check.products)[i]);
    if (!IsWithin(actual - expected, check.tolerance)) check.flaws[i / (n * n)] = 1;
  }

  ProductCheck check;
  std::int64_t n;
};

template <typename T>
struct ScaledColumnCheckKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t m = columns.u.leading;
    const std::int64_t column = i / m % columns.n;
    const std::int64_t index = i / m / columns.n;
    const auto* s = static_cast<const RealOf<T>*>(columns.s) + (index * columns.n);
    const double bound = check.tolerance * s[0];
    const auto unit =
        Cast<Widest>(static_cast<const T*>(columns.u.data)[columns.u.Offset(index, i % m, column)]);
    const auto actual = Cast<Widest>(static_cast<const T*>(check.products)[i]);
    const bool descends = s[column] >= (column + 1 < columns.n ? s[column + 1] : 0);
    if (!(descends && bound < kLargest<double> && columns.perturbation <= bound &&
          IsWithin(actual - (unit * Widest{s[column], 0}), bound))) {
      check.flaws[index] = 1;
    }
  }

  ProductCheck check;
  ScaledColumns columns;
};

template <typename T>
struct PolishKernel {
  TY_HOST_DEVICE static void Normalize(T* column, std::int64_t length) {
    double squares = 0;
    for (std::int64_t k = 0; k < length; ++k)
      squares += Cast<double>(Conjugate(column[k]) * column[k]);
    for (std::int64_t k = 0; k < length; ++k)
      column[k] = column[k] * Cast<T>(1 / std::sqrt(squares));
  }

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t m = factors.m;
    const std::int64_t n = factors.n;
    T* const u = static_cast<T*>(factors.u) + (i * m);
    Normalize(u, m);
    if (i % m >= n) return;
    const std::int64_t place = (i / m * n) + (i % m);
    T* const v = static_cast<T*>(factors.v) + (place * n);
    Normalize(v, n);
    const T* column = static_cast<const T*>(factors.a) + (i / m * m * n);
    T value{};
    for (std::int64_t j = 0; j < n; ++j, column += m) {
      T along{};
      for (std::int64_t k = 0; k < m; ++k) along = along + (Conjugate(u[k]) * column[k]);
      value = value + (along * v[j]);
    }
    factors.s[place] = Cast<double>(value);
  }

  JacobiFactors factors;
};

// Rounding may have put values that are equal, or zero, out of order.
struct DescendKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    double* const s = factors.s + (i * factors.n);
    for (std::int64_t j = 0; j < factors.n; ++j)
      s[j] = Clamped(s[j] + 0, 0.0, j == 0 ? kLargest<double> : s[j - 1]);
  }

  JacobiFactors factors;
};

}  // namespace

cudaError_t LaunchPolish(cudaStream_t stream, const JacobiFactors& factors) {
  const std::int64_t columns = factors.batch * factors.m;
  const cudaError_t error = IsComplex(factors.dtype)
                                ? Launch(stream, columns, PolishKernel<Widest>{factors})
                                : Launch(stream, columns, PolishKernel<double>{factors});
  return error != cudaSuccess ? error : Launch(stream, factors.batch, DescendKernel{factors});
}

cudaError_t LaunchCheckIdentities(cudaStream_t stream, const ProductCheck& check, std::int64_t n) {
  return VisitBlasType(check.dtype, [&]<typename T>(T) {
    return Launch(stream, check.batch * n * n, IdentityCheckKernel<T>{check, n});
  });
}

cudaError_t LaunchCheckScaledColumns(cudaStream_t stream, const ProductCheck& check,
                                     const ScaledColumns& columns) {
  return VisitBlasType(check.dtype, [&]<typename T>(T) {
    return Launch(stream, check.batch * columns.u.leading * columns.n,
                  ScaledColumnCheckKernel<T>{check, columns});
  });
}

}  // namespace tensoryard::cuda
