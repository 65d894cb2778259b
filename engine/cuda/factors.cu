// Kernels that prepare the operands of factorizations, and rearrange their results.

#include "engine/backend/powers_of_two.h"
#include "engine/cuda/launch.h"
#include "engine/cuda/matrix_kernels.h"

namespace tensoryard::cuda {
namespace {

struct AddressesKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const { to[i] = first + (i * bytes); }

  void** to;
  char* first;
  std::int64_t bytes;
};

struct SummarizeInfosKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    if (infos[i] > 0) summary->has_failure = 1;
    if (infos[i] < 0) summary->refused_argument = -infos[i];
  }

  const int* infos;
  InfoSummary* summary;
};

template <typename T>
struct ScaleKernel {
  // Within this many octaves of 1, even fourth powers stay in range.
  static constexpr double kModerate = sizeof(T) == 4 ? 28 : 240;

  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t matrix = args.batch == 1 ? 0 : i / args.length;
    const T high = static_cast<const T*>(args.largest)[matrix];
    const T low = static_cast<const T*>(args.least)[matrix];
    const double exponent = ExponentOf(-low > high ? -low : high);
    const double shift = Clamped(exponent, -kModerate, kModerate) - exponent;
    if (shift == 0) return;
    T& value = static_cast<T*>(args.values)[i];
    value = static_cast<T>(TimesPowerOfTwo(value, args.undoes ? -shift : shift));
  }

  ScaleArgs args;
};

template <typename T>
struct TriangleKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t row = i % args.n;
    const std::int64_t column = i / args.n % args.n;
    const bool kept = args.lower ? row >= column : row <= column;
    const T value = kept ? static_cast<const T*>(args.from)[(i / args.n * args.rows) + row] : T{};
    static_cast<T*>(args.to)[i] =
        args.lower && row == column ? Cast<T>(Cast<RealOf<T>>(value)) : value;
  }

  TriangleArgs args;
};

template <typename T>
struct AdjointKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    to[i] = Conjugate(from[(i % n * n) + (i / n)]);
  }

  std::int64_t n;
  T* to;
  const T* from;
};

template <typename T>
struct ZeroPivotsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    if (static_cast<const T*>(a.data)[(i * a.n) + (i % a.n)] == T{}) infos[i / a.n] = 1;
  }

  SquareStack a;
  int* infos;
};

template <typename T>
struct PivotsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t row = lu.has_wide_exchanges
                                 ? static_cast<const std::int64_t*>(lu.exchanges)[i]
                                 : static_cast<const std::int32_t*>(lu.exchanges)[i];
    T pivot = static_cast<const T*>(lu.factors)[(i * args.a.n) + (i % args.a.n)];
    if (infos[i / args.a.n] != 0) {
      // Nothing is promised of the pivots after one that is zero. So each is zero, or NaN if its
      // line of the matrix is not finite.
      pivot = T{};
      for (std::int64_t k = 0; k < args.a.n; ++k)
        pivot = pivot + (T{} * static_cast<const T*>(args.a.data)[(i * args.a.n) + k]);
    }
    static_cast<T*>(args.out)[i] = row == (i % args.a.n) + 1 ? pivot : T{} - pivot;
  }

  PivotArgs args;
  LuFactors lu;
  const int* infos;
};

template <typename R>
struct UnpackEigenvectorsKernel {
  TY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t n = args.n;
    const std::int64_t column = i / n % n;
    const R height = static_cast<const Complex<R>*>(args.values)[i / n].imag;
    Complex<R> element = {packed[i], 0};
    if (height > 0 && column + 1 < n) element.imag = packed[i + n];
    if (height < 0 && column > 0) element = {packed[i - n], -packed[i]};
    static_cast<Complex<R>*>(args.vectors)[i] = element;
  }

  EigenArgs args;
  const R* packed;
};

}  // namespace

cudaError_t LaunchAddresses(cudaStream_t stream, void** to, std::int64_t count, void* first,
                            std::int64_t bytes) {
  return Launch(stream, count, AddressesKernel{to, static_cast<char*>(first), bytes});
}

cudaError_t LaunchSummarizeInfos(cudaStream_t stream, const int* infos, std::int64_t count,
                                 InfoSummary* summary) {
  return Launch(stream, count, SummarizeInfosKernel{infos, summary});
}

cudaError_t LaunchScale(cudaStream_t stream, const ScaleArgs& args) {
  return VisitRealFloat(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.batch * args.length, ScaleKernel<T>{args});
  });
}

cudaError_t LaunchCopyTriangle(cudaStream_t stream, const TriangleArgs& args) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    return Launch(stream, args.batch * args.n * args.n, TriangleKernel<T>{args});
  });
}

cudaError_t LaunchAdjoint(cudaStream_t stream, DType dtype, std::int64_t n, void* to,
                          const void* from) {
  return VisitBlasType(dtype, [&]<typename T>(T) {
    return Launch(stream, n * n,
                  AdjointKernel<T>{n, static_cast<T*>(to), static_cast<const T*>(from)});
  });
}

cudaError_t LaunchFindZeroPivots(cudaStream_t stream, const SquareStack& a, int* infos) {
  return VisitBlasType(a.dtype, [&]<typename T>(T) {
    return Launch(stream, a.batch * a.n, ZeroPivotsKernel<T>{a, infos});
  });
}

cudaError_t LaunchPivots(cudaStream_t stream, const PivotArgs& args, const LuFactors& lu,
                         const int* infos) {
  return VisitBlasType(args.a.dtype, [&]<typename T>(T) {
    return Launch(stream, args.a.batch * args.a.n, PivotsKernel<T>{args, lu, infos});
  });
}

cudaError_t LaunchUnpackEigenvectors(cudaStream_t stream, const EigenArgs& args,
                                     const void* packed) {
  return VisitRealFloat(args.dtype, [&]<typename R>(R) {
    return Launch(stream, args.batch * args.n * args.n,
                  UnpackEigenvectorsKernel<R>{args, static_cast<const R*>(packed)});
  });
}

}  // namespace tensoryard::cuda
