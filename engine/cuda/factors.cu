// Kernels that rearrange and check the results of factorizations.

#include "engine/core/element_cast.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/launch.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
struct TriangleKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t row = i % args.n;
    const std::int64_t column = i / args.n;
    const bool kept = args.lower ? row >= column : row <= column;
    static_cast<T*>(args.to)[i] =
        kept ? static_cast<const T*>(args.from)[(column * args.leading) + row] : T{};
  }

  TriangleArgs args;
};

template <typename T>
struct AdjointKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t within = i % (n * n);
    to[i] = Conjugate(from[i - within + (within % n * n) + (within / n)]);
  }

  std::int64_t n;
  T* to;
  const T* from;
};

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

cudaError_t LaunchCopyTriangle(cudaStream_t stream, const TriangleArgs& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.n * args.n, TriangleKernel<T>{args});
  });
}

cudaError_t LaunchAdjoints(cudaStream_t stream, DType dtype, std::int64_t batch, std::int64_t n,
                           void* to, const void* from) {
  return VisitBlasType(dtype, [&]<typename T>(T) {
    return Launch(stream, batch * n * n,
                  AdjointKernel<T>{n, static_cast<T*>(to), static_cast<const T*>(from)});
  });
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
