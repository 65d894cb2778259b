#pragma once

// What Jacobi's methods for eigenvalues and singular values share. A block keeps a few matrices in
// its shared memory, in double precision, and rotates half of each one's columns against the other
// half at a time. A matrix's result does not depend on the others in its block.

#include <cmath>

#include "engine/backend/powers_of_two.h"
#include "engine/cuda/block_of_matrices.h"

namespace tensoryard::cuda {

// A plane rotation. With one minus its cosine, a small one rounds far less than with its cosine.
template <typename T>
struct Rotation {
  // The one that diagonalizes the Hermitian matrix with `corner` above the diagonal, whose second
  // diagonal element is `gap` more than its first. It widens that gap by twice `spread`.
  TY_HOST_DEVICE static Rotation Diagonalizing(double gap, T corner, double& spread) {
    const double size = scalar::Magnitude(corner);
    const double ratio = std::fabs(gap) / (2 * size);
    const double root = ratio > 0x1p100 ? ratio : std::sqrt(1 + (ratio * ratio));
    const double tangent = (gap < 0 ? -1 : 1) / (ratio + root);
    const double secant = std::sqrt(1 + (tangent * tangent));
    spread = tangent * size;
    return {TimesReal(TimesReal(corner, 1 / size), tangent / secant),
            tangent * tangent / (secant * (1 + secant))};
  }

  TY_HOST_DEVICE void Apply(T& first, T& second) const {
    if (sine == T{}) return;
    const T p = first;
    const T q = second;
    first = p - ((Conjugate(sine) * q) + TimesReal(p, versine));
    second = q + ((sine * p) - TimesReal(q, versine));
  }

  T sine;
  double versine;
};

// T is double or its complex type. Each matrix has m rows, and n columns to rotate, which `spare`
// more follow. Beside it lie V, the product of its rotations, and n numbers that it is sorted by.
template <typename T>
struct Jacobi {
  static constexpr int kMostSweeps = 100;
  // Matrices are scaled to this power of two, at which squares stay in range and few underflow.
  static constexpr double kScale = 400;
  // Smaller numbers then count as zero.
  static constexpr double kNegligible = 0x1p-450;

  struct Shared {
    T values[34 * kKiB / sizeof(T)];
    Rotation<T> rotations[kBlockThreads];
    std::int16_t shift[kBlockThreads];  // Each matrix was scaled by this power of two.
    std::uint8_t order[4 * kBlockThreads];
    // The last sweep in which each matrix, and any of them, had not yet converged. Even and odd
    // sweeps are noted apart, so that no thread writes what another is reading.
    std::uint8_t last_sweep[2][kBlockThreads];
    int last_sweep_of_any[2];
  };

  template <typename U>
  using Single = std::conditional_t<kIsComplex<U>, Complex<float>, float>;

  struct Pair {
    int p;
    int q;
  };

  Jacobi(DType dtype, std::int64_t batch, int m, int n, int spare)
      : is_single(ComponentType(dtype) == DType::kFloat32),
        m(m),
        n(n),
        v_start((m | 1) * (n + spare)),
        pitch((v_start + ((n | 1) * n) + n) | 1),
        dealing(batch, std::min<std::int64_t>(sizeof(Shared::values) / sizeof(T) / pitch,
                                              kBlockThreads / std::max(n / 2, 1))),
        of_matrix(m, n + spare),
        of_v(n, n),
        of_columns(n, 1),
        of_pairs(n / 2, 1),
        along_pairs(m, n / 2) {}

  // Odd distances spread the columns, and the matrices, over the banks.
  TY_HOST_DEVICE T* Column(Shared& shared, int matrix, int j) const {
    return shared.values + (matrix * pitch) + (j * (m | 1));
  }
  TY_HOST_DEVICE T* ColumnOfV(Shared& shared, int matrix, int j) const {
    return shared.values + (matrix * pitch) + v_start + (j * (n | 1));
  }
  TY_HOST_DEVICE double& Key(Shared& shared, int matrix, int j) const {
    return *reinterpret_cast<double*>(ColumnOfV(shared, matrix, n) + j);
  }

  // These two take arrays in the caller's precision. U is T or double.
  TY_HOST_DEVICE T Read(const void* array, std::int64_t at) const {
    return is_single ? Cast<T>(static_cast<const Single<T>*>(array)[at])
                     : static_cast<const T*>(array)[at];
  }
  template <typename U>
  TY_HOST_DEVICE void Write(void* array, std::int64_t at, U value) const {
    if (is_single) {
      static_cast<Single<U>*>(array)[at] = Cast<Single<U>>(value);
    } else {
      static_cast<U*>(array)[at] = value;
    }
  }

  // Fills the block's matrices with `element(matrix, row, column)`, scaled. V becomes the identity.
  template <typename Element>
  TY_HOST_DEVICE void Begin(Shared& shared, int count, Element element) const {
    of_matrix.ForEach(count, [&](int /*i*/, int matrix, int row, int column) {
      Column(shared, matrix, column)[row] = column < n ? element(matrix, row, column) : T{};
      if (row < n && column < n)
        ColumnOfV(shared, matrix, column)[row] = Cast<T>(row == column ? 1 : 0);
    });
    EachMatrix(count, [&](int matrix) {
      double largest = 0;
      for (int j = 0; j < n; ++j) {
        for (int i = 0; i < m; ++i)
          largest = std::fmax(largest, LargerPart(Column(shared, matrix, j)[i]));
      }
      shared.shift[matrix] = static_cast<std::int16_t>(kScale - ExponentOf(largest));
      for (int parity = 0; parity < 2; ++parity)
        shared.last_sweep_of_any[parity] = shared.last_sweep[parity][matrix] = 0;
    });
    of_matrix.ForEach(count, [&](int /*i*/, int matrix, int row, int column) {
      const int half = shared.shift[matrix] / 2;
      T& value = Column(shared, matrix, column)[row];
      value =
          TimesReal(TimesReal(value, PowerOfTwo(half)), PowerOfTwo(shared.shift[matrix] - half));
    });
  }

  // In the rounds of a sweep each column meets each other, as the teams of a league do.
  TY_HOST_DEVICE int rounds() const { return (n - 1) | 1; }
  TY_HOST_DEVICE Pair PairAt(int round, int number) const {
    if (2 * (number + 1) == n) return {round, n - 1};
    const int p = round + number + 1;
    const int q = round - number - 1;
    return {p < rounds() ? p : p - rounds(), q < 0 ? q + rounds() : q};
  }

  // Sweeps until every matrix has converged. `choose(matrix, pair, rotation)` may set the rotation,
  // and returns whether the pair was still far from done. `finish(round)` follows each round.
  template <typename Choose, typename Finish>
  TY_HOST_DEVICE void Sweep(Shared& shared, int count, Choose choose, Finish finish) const {
    for (int sweep = 1; sweep <= kMostSweeps; ++sweep) {
      if (shared.last_sweep_of_any[(sweep - 1) % 2] < sweep - 1) return;
      for (int round = 0; round < rounds(); ++round) {
        of_pairs.ForEach(count, [&](int i, int matrix, int number, int /*column*/) {
          shared.rotations[i] = {};
          if (shared.last_sweep[(sweep - 1) % 2][matrix] < sweep - 1) return;
          if (!choose(matrix, PairAt(round, number), shared.rotations[i])) return;
          shared.last_sweep[sweep % 2][matrix] = static_cast<std::uint8_t>(sweep);
          shared.last_sweep_of_any[sweep % 2] = sweep;
        });
        along_pairs.ForEach(count, [&](int /*i*/, int matrix, int row, int number) {
          const auto [p, q] = PairAt(round, number);
          const Rotation<T> rotation = shared.rotations[(matrix * (n / 2)) + number];
          rotation.Apply(Column(shared, matrix, p)[row], Column(shared, matrix, q)[row]);
          if (row < n)
            rotation.Apply(ColumnOfV(shared, matrix, p)[row], ColumnOfV(shared, matrix, q)[row]);
        });
        finish(round);
      }
    }
  }

  // Sorts each matrix's keys into `values`, unscaled, and notes in `order` where each came from.
  // A matrix that has not converged gets an info of 1.
  TY_HOST_DEVICE void End(Shared& shared, std::int64_t block, bool descends, void* values,
                          int* infos) const {
    const std::int64_t first = dealing.FirstOf(block);
    of_columns.ForEach(dealing.CountOf(block), [&](int /*i*/, int matrix, int j, int /*column*/) {
      const double key = Key(shared, matrix, j);
      int place = 0;
      for (int i = 0; i < n; ++i) {
        const double other = Key(shared, matrix, i);
        place += (descends ? other > key : other < key) || (other == key && i < j) ? 1 : 0;
      }
      shared.order[(matrix * n) + place] = static_cast<std::uint8_t>(j);
      Write(values, ((first + matrix) * n) + place, TimesPowerOfTwo(key, -shared.shift[matrix]));
      if (shared.last_sweep[kMostSweeps % 2][matrix] == kMostSweeps) infos[first + matrix] = 1;
    });
  }

  bool is_single;
  int m;
  int n;
  int v_start;
  int pitch;
  Dealing dealing;
  Cells of_matrix;
  Cells of_v;
  Cells of_columns;
  Cells of_pairs;
  Cells along_pairs;
};

}  // namespace tensoryard::cuda
