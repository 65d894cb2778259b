// Elimination in matrices so small that one thread takes each, in its block's shared memory.

#include <cmath>

#include "engine/cuda/block_of_matrices.h"
#include "engine/cuda/matrix_kernels.h"

namespace tensoryard::cuda {
namespace {

// A square matrix, and then the columns of its right-hand sides.
template <typename T>
struct TinySystem {
  TY_HOST_DEVICE T& operator()(int row, int column) const { return values[row + (column * n)]; }

  // Makes the matrix upper triangular, by exchanging rows and subtracting them. If `pivots` is not
  // null, it gets numbers whose product is the determinant.
  TY_HOST_DEVICE void Eliminate(T* pivots) const {
    const TinySystem& a = *this;
    for (int k = 0; k < n; ++k) {
      int best = k;
      for (int i = k + 1; i < n; ++i) {
        if (LargerPart(a(i, k)) > LargerPart(a(best, k)) || scalar::IsNan(a(i, k))) best = i;
      }
      for (int j = k; j < columns && best != k; ++j) {
        const T displaced = a(k, j);
        a(k, j) = a(best, j);
        a(best, j) = displaced;
      }
      const T pivot = a(k, k);
      if (pivots != nullptr) pivots[k] = best == k ? pivot : T{} - pivot;
      for (int i = k + 1; i < n; ++i) {
        const T factor = pivot == T{} ? T{} : scalar::Quotient(a(i, k), pivot);
        for (int j = k + 1; j < columns; ++j) a(i, j) = a(i, j) - (factor * a(k, j));
      }
    }
  }

  // Solves with one triangle. Returns false if that is singular.
  TY_HOST_DEVICE bool Substitute(bool is_lower, bool has_unit_diagonal) const {
    const TinySystem& a = *this;
    for (int step = 0; step < n; ++step) {
      const int i = is_lower ? step : n - 1 - step;
      if (!has_unit_diagonal && a(i, i) == T{}) return false;
      const int first = is_lower ? 0 : i + 1;
      for (int j = n; j < columns; ++j) {
        T rest = a(i, j);
        for (int k = first; k < first + step; ++k) rest = rest - (a(i, k) * a(k, j));
        a(i, j) = has_unit_diagonal ? rest : scalar::Quotient(rest, a(i, i));
      }
    }
    return true;
  }

  // Returns false if the matrix is not positive definite.
  TY_HOST_DEVICE bool Cholesky() const {
    const TinySystem& a = *this;
    for (int j = 0; j < n; ++j) {
      auto square = Cast<RealOf<T>>(a(j, j));
      for (int k = 0; k < j; ++k) square -= SquaredMagnitude(a(j, k));
      if (!(square > 0)) return false;
      const T root = Cast<T>(std::sqrt(square));
      a(j, j) = root;
      for (int i = j + 1; i < n; ++i) {
        T rest = a(i, j);
        for (int k = 0; k < j; ++k) rest = rest - (a(i, k) * Conjugate(a(j, k)));
        a(i, j) = scalar::Quotient(rest, root);
        a(j, i) = T{};
      }
    }
    return true;
  }

  T* values;
  int n;
  int columns;
};

enum class TinyTask : std::uint8_t { kSolve, kPivots, kCholesky };

// Each task reads `args.a`, and writes `args.x`: the solutions, the pivots or the factors.
template <typename T>
struct TinySystemsKernel {
  struct Shared {
    T values[44 * kKiB / sizeof(T)];
  };

  TY_HOST_DEVICE bool Run(const TinySystem<T>& system, std::int64_t number) const {
    if (task == TinyTask::kCholesky) return system.Cholesky();
    if (args.form == SolveArgs::Form::kGeneral)
      system.Eliminate(task == TinyTask::kPivots ? static_cast<T*>(args.x) + (number * n)
                                                 : nullptr);
    return task == TinyTask::kPivots ||
           system.Substitute(args.form == SolveArgs::Form::kLower, args.has_unit_diagonal);
  }

  TY_HOST_DEVICE void operator()(std::int64_t block, Shared& shared) const {
    const int count = dealing.CountOf(block);
    const std::int64_t first = dealing.FirstOf(block);
    const auto system = [&](int matrix) {
      return TinySystem<T>{shared.values + (matrix * pitch), n, n + static_cast<int>(args.columns)};
    };
    const T* a = static_cast<const T*>(args.a.data) + (first * of_a.in_each);
    const Cells& of_out = task == TinyTask::kCholesky ? of_a : of_x;
    T* const out = static_cast<T*>(args.x) + (first * of_out.in_each);
    of_a.ForEach(count, [&](int i, int matrix, int row, int j) {
      (args.a.by_rows ? system(matrix)(j, row) : system(matrix)(row, j)) = a[i];
    });
    of_x.ForEach(count,
                 [&](int i, int matrix, int row, int j) { system(matrix)(row, n + j) = out[i]; });
    EachMatrix(count, [&](int matrix) {
      if (!Run(system(matrix), first + matrix)) infos[first + matrix] = 1;
    });
    of_out.ForEach(count, [&](int i, int matrix, int row, int j) {
      out[i] = system(matrix)(row, task == TinyTask::kCholesky ? j : n + j);
    });
  }

  TinyTask task;
  SolveArgs args;
  int* infos;
  int n = static_cast<int>(args.a.n);
  // An odd distance spreads the threads over the banks.
  int pitch = (n * (n + static_cast<int>(args.columns))) | 1;
  Dealing dealing = Dealing(
      args.a.batch, std::min<std::int64_t>(sizeof(Shared) / sizeof(T) / pitch, kBlockThreads));
  Cells of_a = Cells(n, n);
  Cells of_x = Cells(n, args.columns);
};

cudaError_t LaunchTiny(cudaStream_t stream, TinyTask task, const SolveArgs& args, int* infos) {
  return VisitBlasType(args.a.dtype, [&]<typename T>(T) {
    const TinySystemsKernel<T> kernel = {task, args, infos};
    return LaunchBlocks(stream, kernel.dealing.blocks(), kernel);
  });
}

}  // namespace

cudaError_t LaunchTinySolve(cudaStream_t stream, const SolveArgs& args, int* infos) {
  return LaunchTiny(stream, TinyTask::kSolve, args, infos);
}

cudaError_t LaunchTinyPivots(cudaStream_t stream, const PivotArgs& args) {
  return LaunchTiny(stream, TinyTask::kPivots,
                    {SolveArgs::Form::kGeneral, false, args.a, 0, args.out}, nullptr);
}

cudaError_t LaunchTinyCholesky(cudaStream_t stream, const CholeskyArgs& args, int* infos) {
  const SquareStack a = {args.dtype, args.batch, args.n, /*by_rows=*/false, args.a};
  return LaunchTiny(stream, TinyTask::kCholesky, {SolveArgs::Form::kLower, false, a, 0, args.a},
                    infos);
}

}  // namespace tensoryard::cuda
