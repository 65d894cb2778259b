// The QR of a stack of small matrices, with a thread for each column. cuBLAS has a routine for
// that, whose Q is far from orthogonal where the squares of a column underflow.

#include <cmath>

#include "engine/backend/array_args.h"
#include "engine/backend/powers_of_two.h"
#include "engine/cuda/block_of_matrices.h"
#include "engine/cuda/matrix_kernels.h"

namespace tensoryard::cuda {
namespace {

// A block's matrices lie side by side in scratch memory, row by row, so that neighbouring threads
// use neighbouring elements.
template <typename T>
struct HouseholderKernel {
  struct Shared {
    T tau[kBlockThreads];
  };

  struct Column {
    TY_HOST_DEVICE T& operator[](int row) const { return top[row * pitch]; }

    T* top;
    int pitch;
  };

  // As in LAPACK, this leaves the diagonal of R in row k, and the reflector below it. It returns
  // the reflector's factor.
  TY_HOST_DEVICE T MakeReflector(Column x, int k) const {
    using Wide = WideSum<T>;
    double largest = 0;
    for (int i = k; i < m; ++i) largest = std::fmax(largest, double{LargerPart(x[i])});
    const double exponent = ExponentOf(largest);
    const auto scaled = [&](int i) { return TimesReal(Cast<Wide>(x[i]), PowerOfTwo(-exponent)); };
    double below = 0;
    for (int i = k + 1; i < m; ++i) below += SquaredMagnitude(scaled(i));
    const Wide top = scaled(k);
    if (below == 0 && scalar::ImaginaryPart(top) == 0) return T{};
    const double length =
        -std::copysign(std::sqrt(SquaredMagnitude(top) + below), Cast<double>(top));
    const Wide inverse = scalar::Quotient(Cast<Wide>(1), top - Cast<Wide>(length));
    for (int i = k + 1; i < m; ++i) x[i] = Cast<T>(scaled(i) * inverse);
    x[k] = Cast<T>(length * PowerOfTwo(exponent));
    return Cast<T>(scalar::Quotient(Cast<Wide>(length) - top, Cast<Wide>(length)));
  }

  TY_HOST_DEVICE void Reflect(Column reflector, int k, T tau, Column x) const {
    if (tau == T{}) return;
    T along = x[k];
    for (int i = k + 1; i < m; ++i) along = along + (Conjugate(reflector[i]) * x[i]);
    along = tau * along;
    x[k] = x[k] - along;
    // Several rows are loaded before any is stored, to cover the memory's latency.
    constexpr int kAtOnce = 4;
    for (int i = k + 1; i < m; i += kAtOnce) {
      T rows[kAtOnce];
      TY_UNROLL
      for (int j = 0; j < kAtOnce; ++j) {
        const int row = Least(i + j, m - 1);
        rows[j] = x[row] - (reflector[row] * along);
      }
      TY_UNROLL
      for (int j = 0; j < kAtOnce; ++j) {
        if (i + j < m) x[i + j] = rows[j];
      }
    }
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const int count = dealing.CountOf(block);
    const std::int64_t first = dealing.FirstOf(block);
    T* const a = static_cast<T*>(args.a) + (first * m * n);
    const auto in = [&](T* scratch, int matrix, int j) {
      return Column{scratch + (first * m * n) + ((matrix * n) + j), count * n};
    };
    of_a.ForEach(count,
                 [&](int i, int matrix, int row, int j) { in(work, matrix, j)[row] = a[i]; });
    for (int k = 0; k < n; ++k) {
      EachMatrix(count, [&](int matrix) {
        shared.tau[(matrix * n) + k] = MakeReflector(in(work, matrix, k), k);
      });
      of_columns.ForEach(count, [&](int /*i*/, int matrix, int j, int /*column*/) {
        if (j <= k) return;
        Reflect(in(work, matrix, k), k, Conjugate(shared.tau[(matrix * n) + k]),
                in(work, matrix, j));
      });
    }
    of_r.ForEach(count, [&](int i, int matrix, int row, int j) {
      static_cast<T*>(args.r)[(first * n * n) + i] = row <= j ? in(work, matrix, j)[row] : T{};
    });
    if (!args.wants_q) return;
    of_columns.ForEach(count, [&](int /*i*/, int matrix, int j, int /*column*/) {
      const Column x = in(q, matrix, j);
      for (int i = 0; i < m; ++i) x[i] = Cast<T>(i == j ? 1 : 0);
      // The later reflectors leave this column of the identity as it is.
      for (int k = n - 1; k >= 0; --k) {
        if (k <= j) Reflect(in(work, matrix, k), k, shared.tau[(matrix * n) + k], x);
      }
    });
    of_a.ForEach(count, [&](int i, int matrix, int row, int j) { a[i] = in(q, matrix, j)[row]; });
  }

  QrArgs args;
  T* work;
  T* q;
  int m = static_cast<int>(args.m);
  int n = static_cast<int>(args.n);
  Dealing dealing = Dealing(args.batch, kBlockThreads / n);
  Cells of_a = Cells(m, n);
  Cells of_r = Cells(n, n);
  Cells of_columns = Cells(n, 1);
};

}  // namespace

cudaError_t LaunchHouseholder(cudaStream_t stream, const QrArgs& args, void* scratch) {
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    T* const work = static_cast<T*>(scratch);
    const HouseholderKernel<T> kernel = {args, work, work + (args.batch * args.m * args.n)};
    return LaunchBlocks(stream, kernel.dealing.blocks(), kernel);
  });
}

}  // namespace tensoryard::cuda
