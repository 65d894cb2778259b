// Eigenproblems through LAPACK, with workspace from the pool.

#include <algorithm>

#include "engine/cpu/lapack.h"
#include "engine/cpu/stacks.h"
#include "engine/cpu/tiny_matrices.h"

namespace tensoryard::cpu {
namespace {

// The lengths of LAPACK's three work arrays, which lie one after another.
template <typename T>
struct EigenWorkspace {
  std::int64_t bytes() const {
    return (numbers * std::int64_t{sizeof(T)}) + (reals * std::int64_t{sizeof(RealOf<T>)}) +
           (4 * integers);
  }
  RealOf<T>* RealsIn(T* work) const { return reinterpret_cast<RealOf<T>*>(work + numbers); }
  lapack_int* IntegersIn(T* work) const {
    return reinterpret_cast<lapack_int*>(RealsIn(work) + reals);
  }

  std::int64_t numbers;
  std::int64_t reals;
  std::int64_t integers;
};

// This is room for the blocked algorithms. A query would give the lengths as floats, rounded.
std::int64_t RoomForBlocks(std::int64_t n) { return (260 * n) + (n > 32 ? 8 * kKiB : 0); }

template <typename T>
absl::StatusOr<FirstFailure> HermitianEigen(CpuStream& stream, const EigenArgs& args) {
  const std::int64_t n = args.n;
  // Jacobi rotations do more arithmetic than LAPACK, so they are faster only up to this side.
  const std::int64_t largest_tiny = sizeof(RealOf<T>) == 4 ? 20 : 12;
  const auto tiny = TinyKernelsFor(args.dtype, args.batch, n * n).hermitian_eigen;
  if (tiny != nullptr && n <= largest_tiny)
    return ForEachRunOfMatrices(stream, {args.batch, 40 * Cubed(n)},
                                [&](auto first, auto count) { return tiny(args, first, count); });
  const std::int64_t square = args.vectors != nullptr ? n * n : 0;
  const EigenWorkspace<T> room = {((kIsComplex<T> ? 1 : 2) * square) + RoomForBlocks(n),
                                  kIsComplex<T> ? (2 * square) + (5 * n) + 1 : 0, (5 * n) + 3};
  return ForEachMatrix(stream, {args.batch, (4 * Cubed(n)) + 1e4, room.bytes()},
                       [&](std::int64_t i, std::byte* scratch) {
                         T* const a = static_cast<T*>(args.a) + (i * n * n);
                         T* const work = reinterpret_cast<T*>(scratch);
                         const auto heevd = [&](auto... real_work) {
                           return Lapack<T>::kHeevd(
                               LAPACK_COL_MAJOR, args.vectors != nullptr ? 'V' : 'N', 'L', n, a, n,
                               static_cast<RealOf<T>*>(args.values) + (i * n), work, room.numbers,
                               real_work..., room.IntegersIn(work), room.integers);
                         };
                         lapack_int info = 0;
                         stream.WithAllCores([&] {
                           if constexpr (kIsComplex<T>) {
                             info = heevd(room.RealsIn(work), room.reals);
                           } else {
                             info = heevd();
                           }
                         });
                         if (args.vectors != nullptr)
                           std::copy_n(a, square, static_cast<T*>(args.vectors) + (i * square));
                         return info == 0;
                       });
}

// A pair of conjugate eigenvalues shares two real columns.
template <typename T>
void UnpackPairs(std::int64_t n, const T* real, const T* imag, const T* packed, Complex<T>* values,
                 Complex<T>* vectors) {
  for (std::int64_t j = 0; j < n; ++j) {
    values[j] = {real[j], imag[j]};
    const std::int64_t first = (imag[j] < 0 ? j - 1 : j) * n;
    for (std::int64_t i = 0; vectors != nullptr && i < n; ++i) {
      const T part = imag[j] == 0 ? 0 : packed[first + n + i];
      vectors[(j * n) + i] = {packed[first + i], imag[j] < 0 ? -part : part};
    }
  }
}

template <typename T>
absl::StatusOr<FirstFailure> GeneralEigen(CpuStream& stream, const EigenArgs& args) {
  using Result = Complex<RealOf<T>>;
  const std::int64_t n = args.n;
  const char job = args.vectors != nullptr ? 'V' : 'N';
  const EigenWorkspace<T> room = {RoomForBlocks(n),
                                  (2 * n) + (kIsComplex<T> || job == 'N' ? 0 : n * n), 0};
  return ForEachMatrix(
      stream, {args.batch, (12 * Cubed(n)) + 1e4, room.bytes()},
      [&](std::int64_t i, std::byte* scratch) {
        T* const a = static_cast<T*>(args.a) + (i * n * n);
        T* const work = reinterpret_cast<T*>(scratch);
        RealOf<T>* const reals = room.RealsIn(work);
        Result* const values = static_cast<Result*>(args.values) + (i * n);
        Result* const vectors =
            job == 'V' ? static_cast<Result*>(args.vectors) + (i * n * n) : nullptr;
        lapack_int info = 0;
        stream.WithAllCores([&] {
          if constexpr (kIsComplex<T>) {
            info = Lapack<T>::kGeev(LAPACK_COL_MAJOR, 'N', job, n, a, n, values, nullptr, 1,
                                    vectors, n, work, room.numbers, reals);
          } else {
            info = Lapack<T>::kGeev(LAPACK_COL_MAJOR, 'N', job, n, a, n, reals, reals + n, nullptr,
                                    1, reals + (2 * n), n, work, room.numbers);
            if (info == 0) UnpackPairs(n, reals, reals + n, reals + (2 * n), values, vectors);
          }
        });
        return info == 0;
      });
}

}  // namespace

absl::StatusOr<FirstFailure> CpuStream::Eigen(const EigenArgs& args) {
  if (args.n > 32000)
    return InvalidArgument("LAPACK cannot index the workspace for a matrix of %d by %d", args.n,
                           args.n);
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    return args.is_hermitian ? HermitianEigen<T>(*this, args) : GeneralEigen<T>(*this, args);
  });
}

}  // namespace tensoryard::cpu
