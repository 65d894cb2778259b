#include <algorithm>

#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/lapack.h"
#include "engine/cpu/stacks.h"
#include "engine/cpu/tiny_matrices.h"

namespace tensoryard::cpu {
namespace {

// potrf by panels of columns, shared out as in PanelLu.
template <typename T>
class PanelCholesky {
 public:
  PanelCholesky(std::int64_t n, T* a) : n_(n), a_(a) {}

  absl::StatusOr<bool> Factor(CpuStream& stream) {
    FactorPanel(0);
    for (std::int64_t done = 0; done + kWidth < n_ && is_definite_; done += kWidth) {
      TY_RETURN_IF_ERROR(stream.ForEach(CeilDiv(n_ - done, kWidth) - 1, [&](std::int64_t i) {
        const std::int64_t first = done + ((i + 1) * kWidth);
        Update(done, kWidth, first, std::min(kWidth, n_ - first));
        if (i == 0) FactorPanel(first);
      }));
    }
    return is_definite_;
  }

 private:
  static constexpr std::int64_t kWidth = 128;
  static constexpr std::int64_t kNarrowest = 16;

  T* At(std::int64_t row, std::int64_t column) const { return a_ + (column * n_) + row; }

  // Takes `depth` finished columns from `done` on away from `count` later ones.
  void Update(std::int64_t done, std::int64_t depth, std::int64_t first, std::int64_t count) const {
    const BlasThreads one;
    BlasGemm<T>(n_ - first, count, depth, -1, {At(first, done), n_},
                {At(first, done), n_, CblasConjTrans}, 1, At(first, first), n_);
  }

  void FactorPanel(std::int64_t first) {
    const std::int64_t end = std::min(first + kWidth, n_);
    FactorColumns(first, end - first);
    for (std::int64_t column = first; column < end; ++column)
      std::fill_n(At(0, column), column, T{});
  }

  void FactorColumns(std::int64_t first, std::int64_t count) {
    if (const std::int64_t half = RoundUp(count / 2, kNarrowest); count > 2 * kNarrowest) {
      FactorColumns(first, half);
      Update(first, half, first + half, count - half);
      return FactorColumns(first + half, count - half);
    }
    const BlasThreads one;
    is_definite_ =
        is_definite_ && Lapack<T>::kPotrf(LAPACK_COL_MAJOR, 'L', count, At(first, first), n_) == 0;
    const std::int64_t below = n_ - first - count;
    if (!is_definite_ || below == 0) return;
    const auto divide = [&](auto solve, auto unit) {
      solve(CblasColMajor, CblasRight, CblasLower, CblasConjTrans, CblasNonUnit, below, count, unit,
            At(first, first), n_, At(first + count, first), n_);
    };
    CallBlas<T, cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm>(divide, Cast<T>(1));
  }

  const std::int64_t n_;
  T* const a_;
  bool is_definite_ = true;
};

}  // namespace

absl::StatusOr<FirstFailure> CpuStream::Cholesky(const CholeskyArgs& args) {
  const std::int64_t n = args.n;
  TY_RETURN_IF_ERROR(CheckBlasIndices({n}));
  const StackWork work = {args.batch, Cubed(n) / 6};
  if (const auto tiny = TinyKernelsFor(args.dtype, args.batch, n * n).cholesky)
    return ForEachRunOfMatrices(*this, work,
                                [&](auto first, auto count) { return tiny(args, first, count); });
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    return ForEachMatrix(*this, work, [&](std::int64_t i, std::byte*) {
      return PanelCholesky<T>(n, static_cast<T*>(args.a) + (i * n * n)).Factor(*this);
    });
  });
}

}  // namespace tensoryard::cpu
