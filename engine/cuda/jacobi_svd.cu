// The SVD of small matrices, by rotating their columns until those are orthogonal. Their lengths
// are then the singular values.

#include "engine/cuda/jacobi.h"
#include "engine/cuda/matrix_kernels.h"

namespace tensoryard::cuda {
namespace {

template <typename T>
struct JacobiSvdKernel {
  using Shared = typename Jacobi<T>::Shared;
  using Pair = typename Jacobi<T>::Pair;

  TY_HOST_DEVICE T InnerProduct(const T* x, const T* y) const {
    T sum = {};
    for (int i = 0; i < jacobi.m; ++i) sum = sum + (Conjugate(x[i]) * y[i]);
    return sum;
  }
  TY_HOST_DEVICE double SquaredLength(const T* x) const { return Cast<double>(InnerProduct(x, x)); }

  // Scales a column to unit length, or clears it if it is negligible. Returns the length it had.
  TY_HOST_DEVICE double Normalize(T* column) const {
    const double length = std::sqrt(SquaredLength(column));
    if (length < Jacobi<T>::kNegligible) {
      for (int i = 0; i < jacobi.m; ++i) column[i] = T{};
      return 0;
    }
    for (int i = 0; i < jacobi.m; ++i) column[i] = scalar::Quotient(column[i], Cast<T>(length));
    return length;
  }

  TY_HOST_DEVICE bool Orthogonalize(const T* x, const T* y, Rotation<T>& rotation) const {
    const double first = SquaredLength(x);
    const double second = SquaredLength(y);
    const T overlap = InnerProduct(x, y);
    if (Least(first, second) < Jacobi<T>::kNegligible * Jacobi<T>::kNegligible) return false;
    const double rounding = 0x1p-52 * std::sqrt(first) * std::sqrt(second);
    if (LargerPart(overlap) <= rounding / 2) return false;
    double spread = 0;
    rotation = Rotation<T>::Diagonalizing(second - first, overlap, spread);
    // A smaller overlap may be nothing but the sum's own rounding, which no rotation removes.
    return LargerPart(overlap) > 8 * rounding;
  }

  // Gives each column of zeros a direction that is orthogonal to all the others. It starts from the
  // axis that they have least of.
  TY_HOST_DEVICE void CompleteBasis(Shared& shared, int matrix) const {
    for (int j = 0; j < columns; ++j) {
      if (j < jacobi.n && jacobi.Key(shared, matrix, j) > 0) continue;
      int axis = 0;
      double least = 2;
      for (int i = 0; i < jacobi.m; ++i) {
        double taken = 0;
        for (int k = 0; k < columns; ++k)
          taken += SquaredMagnitude(jacobi.Column(shared, matrix, k)[i]);
        axis = taken < least ? i : axis;
        least = Least(least, taken);
      }
      T* const column = jacobi.Column(shared, matrix, j);
      column[axis] = Cast<T>(1);
      // The second pass removes what the first one's roundings left.
      for (int k = 0; k < 2 * columns; ++k) {
        const T* other = jacobi.Column(shared, matrix, k < columns ? k : k - columns);
        if (other == column) continue;
        const T along = InnerProduct(other, column);
        for (int i = 0; i < jacobi.m; ++i) column[i] = column[i] - (other[i] * along);
      }
      Normalize(column);
    }
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const int m = jacobi.m;
    const int n = jacobi.n;
    const int count = jacobi.dealing.CountOf(block);
    const std::int64_t first = jacobi.dealing.FirstOf(block);
    jacobi.Begin(shared, count, [&](int matrix, int row, int column) {
      return jacobi.Read(args.a, ((((first + matrix) * n) + column) * m) + row);
    });
    const auto choose = [&](int matrix, Pair pair, Rotation<T>& rotation) {
      return Orthogonalize(jacobi.Column(shared, matrix, pair.p),
                           jacobi.Column(shared, matrix, pair.q), rotation);
    };
    jacobi.Sweep(shared, count, choose, [](int /*round*/) {});
    jacobi.of_columns.ForEach(count, [&](int /*i*/, int matrix, int j, int /*column*/) {
      jacobi.Key(shared, matrix, j) = Normalize(jacobi.Column(shared, matrix, j));
    });
    jacobi.End(shared, block, /*descends=*/true, args.s, infos);
    if (args.vectors == SvdVectors::kNone) return;
    EachMatrix(count, [&](int matrix) { CompleteBasis(shared, matrix); });
    const auto source = [&](int matrix, int j) -> int {
      return j < n ? shared.order[(matrix * n) + j] : j;
    };
    jacobi.of_matrix.ForEach(count, [&](int i, int matrix, int row, int column) {
      jacobi.Write(args.u, (first * m * columns) + i,
                   jacobi.Column(shared, matrix, source(matrix, column))[row]);
    });
    jacobi.of_v.ForEach(count, [&](int i, int matrix, int row, int column) {
      jacobi.Write(args.vt, (first * n * n) + i,
                   Conjugate(jacobi.ColumnOfV(shared, matrix, source(matrix, row))[column]));
    });
  }

  Jacobi<T> jacobi;
  SvdArgs args;
  int columns;  // Of U.
  int* infos;
};

}  // namespace

cudaError_t LaunchJacobiSvd(cudaStream_t stream, const SvdArgs& args, int* infos) {
  const auto launch = [&]<typename T>(T) {
    const int n = static_cast<int>(args.n);
    const int columns = static_cast<int>(args.u_columns());
    const Jacobi<T> jacobi(args.dtype, args.batch, static_cast<int>(args.m), n, columns - n);
    return LaunchBlocks(stream, jacobi.dealing.blocks(),
                        JacobiSvdKernel<T>{jacobi, args, columns, infos});
  };
  return IsComplex(args.dtype) ? launch(Complex<double>{}) : launch(double{});
}

}  // namespace tensoryard::cuda
