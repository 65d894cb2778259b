// The eigenvalues of small Hermitian matrices, by rotating rows and columns until they are
// diagonal.

#include "engine/cuda/jacobi.h"
#include "engine/cuda/matrix_kernels.h"

namespace tensoryard::cuda {
namespace {

// The diagonal is kept in the keys, and its places in the matrix hold zeros.
template <typename T>
struct JacobiEigenKernel {
  using Shared = typename Jacobi<T>::Shared;
  using Pair = typename Jacobi<T>::Pair;

  TY_HOST_DEVICE bool Annihilate(Shared& shared, int matrix, Pair pair,
                                 Rotation<T>& rotation) const {
    const T corner = jacobi.Column(shared, matrix, pair.q)[pair.p];
    jacobi.Column(shared, matrix, pair.q)[pair.p] = T{};
    jacobi.Column(shared, matrix, pair.p)[pair.q] = T{};
    double& first = jacobi.Key(shared, matrix, pair.p);
    double& second = jacobi.Key(shared, matrix, pair.q);
    if (LargerPart(corner) < Jacobi<T>::kNegligible ||
        SquaredMagnitude(corner) <= 0x1p-108 * std::fabs(first * second)) {
      return false;
    }
    double spread = 0;
    rotation = Rotation<T>::Diagonalizing(second - first, corner, spread);
    first -= spread;
    second += spread;
    return true;
  }

  TY_HOST_DEVICE void RotateRows(Shared& shared, int count, int round) const {
    jacobi.along_pairs.ForEach(count, [&](int /*i*/, int matrix, int j, int number) {
      const auto [p, q] = jacobi.PairAt(round, number);
      Rotation<T> rotation = shared.rotations[(matrix * (jacobi.n / 2)) + number];
      rotation.sine = Conjugate(rotation.sine);
      T* const column = jacobi.Column(shared, matrix, j);
      rotation.Apply(column[p], column[q]);
    });
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const int n = jacobi.n;
    const int count = jacobi.dealing.CountOf(block);
    const std::int64_t start = jacobi.dealing.FirstOf(block) * n * n;
    jacobi.Begin(shared, count, [&](int matrix, int row, int column) {
      const int at = row < column ? (row * n) + column : (column * n) + row;
      const T value = jacobi.Read(args.a, start + ((matrix * n * n) + at));
      return row == column ? Cast<T>(Cast<double>(value)) : row < column ? Conjugate(value) : value;
    });
    jacobi.of_columns.ForEach(count, [&](int /*i*/, int matrix, int j, int /*column*/) {
      jacobi.Key(shared, matrix, j) = Cast<double>(jacobi.Column(shared, matrix, j)[j]);
      jacobi.Column(shared, matrix, j)[j] = T{};
    });
    jacobi.Sweep(
        shared, count,
        [&](int matrix, Pair pair, Rotation<T>& to) {
          return Annihilate(shared, matrix, pair, to);
        },
        [&](int round) { RotateRows(shared, count, round); });
    jacobi.End(shared, block, /*descends=*/false, args.values, infos);
    if (args.vectors == nullptr) return;
    jacobi.of_v.ForEach(count, [&](int i, int matrix, int row, int column) {
      jacobi.Write(args.vectors, start + i,
                   jacobi.ColumnOfV(shared, matrix, shared.order[(matrix * n) + column])[row]);
    });
  }

  Jacobi<T> jacobi;
  EigenArgs args;
  int* infos;
};

}  // namespace

cudaError_t LaunchJacobiEigen(cudaStream_t stream, const EigenArgs& args, int* infos) {
  const auto launch = [&]<typename T>(T) {
    const int n = static_cast<int>(args.n);
    const Jacobi<T> jacobi(args.dtype, args.batch, n, n, 0);
    return LaunchBlocks(stream, jacobi.dealing.blocks(), JacobiEigenKernel<T>{jacobi, args, infos});
  };
  return IsComplex(args.dtype) ? launch(Complex<double>{}) : launch(double{});
}

}  // namespace tensoryard::cuda
