// Linear systems and determinants, by LU or by substitution.

#include <algorithm>

#include "engine/cpu/blas_threads.h"
#include "engine/cpu/panel_lu.h"
#include "engine/cpu/stacks.h"
#include "engine/cpu/substitution.h"
#include "engine/cpu/tiny_matrices.h"

namespace tensoryard::cpu {
namespace {

absl::Status CheckLuSize(std::int64_t n) {
  return n > 46000 ? InvalidArgument("LAPACK cannot index a matrix of %d by %d", n, n)
                   : absl::OkStatus();
}

template <typename T>
const T* SquareAt(const SquareStack& stack, std::int64_t index) {
  return static_cast<const T*>(stack.data) + (index * stack.n * stack.n);
}

// The LU of one matrix as it lies, which for one that lies by rows is the transpose.
template <typename T>
struct Lu {
  static std::int64_t Bytes(std::int64_t n) { return (n * n * std::int64_t{sizeof(T)}) + (n * 4); }

  Lu(std::int64_t side, std::byte* memory)
      : n(side),
        factors(reinterpret_cast<T*>(memory)),
        pivots(reinterpret_cast<lapack_int*>(factors + (n * n))) {}

  // False if the matrix is singular.
  absl::StatusOr<bool> Factor(CpuStream& stream, const T* a) const {
    TY_RETURN_IF_ERROR(stream.CopyFromHost(factors, a, n * n * std::int64_t{sizeof(T)}));
    return PanelLu<T>(stream, n, factors, pivots).Factor();
  }

  void Solve(bool transposes, std::int64_t columns, T* x) const {
    const CBLAS_TRANSPOSE operation = transposes ? CblasTrans : CblasNoTrans;
    const Triangle<T> lower = {factors, n, CblasLower, operation, CblasUnit};
    const Triangle<T> upper = {factors, n, CblasUpper, operation};
    for (T* column = x; !transposes && column < x + (columns * n); column += n) {
      for (std::int64_t i = 0; i < n; ++i) std::swap(column[i], column[pivots[i] - 1]);
    }
    // Zeros at the top stay zeros on the way down, and the columns of an identity have many.
    std::int64_t top = n - 1;
    for (const T* column = x; column < x + (columns * n); column += n)
      top = std::find_if(column, column + top, [](T value) { return !(value == T{}); }) - column;
    Substitute(n - top, columns, (transposes ? upper : lower).From(top), x + top, n);
    Substitute(n, columns, transposes ? lower : upper, x, n);
    for (T* column = x; transposes && column < x + (columns * n); column += n) {
      for (std::int64_t i = n; i-- > 0;) std::swap(column[i], column[pivots[i] - 1]);
    }
  }

  std::int64_t n;
  T* factors;
  lapack_int* pivots;
};

// Columns are independent. Each task packs the triangles again, so it takes up to a few hundred.
absl::Status ForEachFewColumns(CpuStream& stream, std::int64_t n, std::int64_t columns,
                               absl::FunctionRef<void(std::int64_t, std::int64_t)> task) {
  // A task should stop within 100 ms of a cancel.
  const std::int64_t most =
      std::clamp<std::int64_t>(2 * kGiB / (n * n), 16, std::max<std::int64_t>(256, 32 * kKiB / n));
  const std::int64_t share = CeilDiv(columns, RoundUp(CeilDiv(columns, most), stream.cores()));
  const std::int64_t step = RoundUp(std::max(share, CeilDiv(kMiB, n * n)), 8);
  return stream.ForEach(CeilDiv(columns, step), [&](std::int64_t i) {
    const BlasThreads one;
    task(i * step, std::min(step, columns - (i * step)));
  });
}

template <typename T>
absl::StatusOr<bool> SolveGeneral(CpuStream& stream, const SolveArgs& args, const T* a, T* x,
                                  std::byte* scratch) {
  const Lu<T> lu(args.a.n, scratch);
  TY_ASSIGN_OR_RETURN(const bool is_regular, lu.Factor(stream, a));
  if (!is_regular) return false;
  TY_RETURN_IF_ERROR(
      ForEachFewColumns(stream, lu.n, args.columns, [&](std::int64_t first, std::int64_t count) {
        lu.Solve(args.a.by_rows, count, x + (first * lu.n));
      }));
  return true;
}

template <typename T>
absl::StatusOr<bool> SolveTriangular(CpuStream& stream, const SolveArgs& args, const T* a, T* x) {
  const std::int64_t n = args.a.n;
  for (std::int64_t i = 0; i < n && !args.has_unit_diagonal; ++i) {
    if (a[i * (n + 1)] == T{}) return false;
  }
  const Triangle<T> triangle = {
      a, n, (args.form == SolveArgs::Form::kLower) != args.a.by_rows ? CblasLower : CblasUpper,
      args.a.by_rows ? CblasTrans : CblasNoTrans,
      args.has_unit_diagonal ? CblasUnit : CblasNonUnit};
  TY_RETURN_IF_ERROR(
      ForEachFewColumns(stream, n, args.columns, [&](std::int64_t first, std::int64_t count) {
        Substitute(n, count, triangle, x + (first * n), n);
      }));
  return true;
}

}  // namespace

absl::StatusOr<FirstFailure> CpuStream::Solve(const SolveArgs& args) {
  const std::int64_t n = args.a.n;
  const bool is_general = args.form == SolveArgs::Form::kGeneral;
  TY_RETURN_IF_ERROR(CheckLuSize(n));
  StackWork work = {args.a.batch, static_cast<double>(n * n) *
                                      static_cast<double>(args.columns + (is_general ? n / 3 : 0))};
  if (const auto tiny =
          TinyKernelsFor(args.a.dtype, work.batch, n * std::max(n, args.columns)).solve)
    return ForEachRunOfMatrices(*this, work,
                                [&](auto first, auto count) { return tiny(args, first, count); });
  return VisitBlasType(args.a.dtype, [&]<typename T>(T) {
    if (is_general) work.scratch_bytes = Lu<T>::Bytes(n);
    return ForEachMatrix(*this, work, [&](std::int64_t i, std::byte* scratch) {
      T* const x = static_cast<T*>(args.x) + (i * n * args.columns);
      return is_general ? SolveGeneral(*this, args, SquareAt<T>(args.a, i), x, scratch)
                        : SolveTriangular(*this, args, SquareAt<T>(args.a, i), x);
    });
  });
}

absl::Status CpuStream::Pivots(const PivotArgs& args) {
  const std::int64_t n = args.a.n;
  TY_RETURN_IF_ERROR(CheckLuSize(n));
  StackWork work = {args.a.batch, Cubed(n) / 3};
  if (const auto tiny = TinyKernelsFor(args.a.dtype, work.batch, n * n).pivots)
    return ForEachRunOfMatrices(*this, work,
                                [&](auto first, auto count) { return tiny(args, first, count); })
        .status();
  return VisitBlasType(args.a.dtype, [&]<typename T>(T) {
    work.scratch_bytes = Lu<T>::Bytes(n);
    const auto factor = [&](std::int64_t index, std::byte* scratch) -> absl::StatusOr<bool> {
      const Lu<T> lu(n, scratch);
      TY_RETURN_IF_ERROR(lu.Factor(*this, SquareAt<T>(args.a, index)).status());
      for (std::int64_t i = 0; i < n; ++i) {
        const T pivot = lu.factors[i * (n + 1)];
        static_cast<T*>(args.out)[(index * n) + i] = lu.pivots[i] == i + 1 ? pivot : T{} - pivot;
      }
      return true;
    };
    return ForEachMatrix(*this, work, factor).status();
  });
}

}  // namespace tensoryard::cpu
