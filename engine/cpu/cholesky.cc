#include <algorithm>

#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/lapack.h"
#include "engine/cpu/stacks.h"
#include "engine/cpu/tiny_matrices.h"

namespace tensoryard::cpu {

absl::StatusOr<bool> CpuStream::Cholesky(const CholeskyArgs& args) {
  constexpr std::int64_t kSideWorthThreads = 256;
  const std::int64_t n = args.n;
  TY_RETURN_IF_ERROR(CheckBlasIndices({n}));
  const StackWork work = {args.batch, Cubed(n) / 6};
  if (const TinyKernels* tiny = TinyKernelsFor(args.dtype, args.batch, n * n))
    return ForEachRunOfMatrices(
        *this, work, [&](auto first, auto count) { return tiny->cholesky(args, first, count); });
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    return ForEachMatrix(*this, work, [&](std::int64_t i, std::byte*) {
      T* a = static_cast<T*>(args.a) + (i * n * n);
      for (std::int64_t column = 1; column < n; ++column)
        std::fill_n(a + (column * n), column, T{});
      const Team::Token token(team_, /*wanted=*/n >= kSideWorthThreads);
      const BlasThreads threads(token);
      return Lapack<T>::kPotrf(LAPACK_COL_MAJOR, 'L', n, a, n) == 0;
    });
  });
}

}  // namespace tensoryard::cpu
