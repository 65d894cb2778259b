// Kernels that check the results of cuSOLVER's SVD and eigenvalue drivers.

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

}  // namespace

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
