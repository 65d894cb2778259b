// Cholesky factors, and solving with them.

#include <algorithm>

#include "engine/core/status.h"
#include "engine/cpu/blas.h"
#include "engine/cpu/blas_threads.h"
#include "engine/cpu/cpu_stream.h"
#include "engine/cpu/lapack.h"

namespace tensoryard::cpu {

absl::StatusOr<bool> CpuStream::Cholesky(const CholeskyArgs& args) {
  constexpr std::int64_t kSideWorthThreads = 256;
  const std::int64_t n = args.n;
  TY_RETURN_IF_ERROR(CheckBlasIndices({n}));
  return VisitBlasType(args.dtype, [&]<typename T>(T) {
    T* a = static_cast<T*>(args.a);
    for (std::int64_t column = 1; column < n; ++column) std::fill_n(a + (column * n), column, T{});
    const Team::Token token(team_, /*wanted=*/n >= kSideWorthThreads);
    const BlasThreads threads(token);
    return Lapack<T>::kPotrf(LAPACK_COL_MAJOR, 'L', n, a, n) == 0;
  });
}

absl::Status CpuStream::SolveLower(const SolveLowerArgs& args) {
  const std::int64_t n = args.n;
  TY_RETURN_IF_ERROR(CheckBlasIndices({n}));
  // Columns are independent. Each task packs the triangle again, so it takes a few hundred.
  const std::int64_t step = RoundUp(std::max<std::int64_t>(256, 32 * kKiB / n), 64);
  return ForEach(CeilDiv(args.columns, step), [&](std::int64_t i) {
    const BlasThreads one;
    VisitBlasType(args.dtype, [&]<typename T>(T) {
      BlasSolveLower(n, std::min(step, args.columns - (i * step)),
                     static_cast<const T*>(args.lower), static_cast<T*>(args.b) + (i * step * n));
    });
  });
}

}  // namespace tensoryard::cpu
