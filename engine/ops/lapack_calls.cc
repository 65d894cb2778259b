#include "engine/ops/lapack_calls.h"

#include <cstring>
#include <tuple>
#include <vector>

#include "engine/cpu/lapack.h"
#include "engine/ops/lines.h"
#include "engine/ops/panel_lu.h"

namespace tensoryard::lapack {
namespace {

template <typename T, typename... Routines>
auto RoutineFor(Routines... single_double_complex_wide) {
  return std::get<(kIsComplex<T> ? 2 : 0) + (sizeof(RealOf<T>) == 8 ? 1 : 0)>(
      std::tuple(single_double_complex_wide...));
}

lapack_int SideOf(const Tensor& a) { return static_cast<lapack_int>(a.shape()[1]); }

// A pair of conjugate eigenvalues shares two real columns.
template <typename T>
bool RealEigen(lapack_int n, T* a, Complex<T>* values, Complex<T>* vectors) {
  std::vector<T> real(n);
  std::vector<T> imag(n);
  std::vector<T> packed(vectors == nullptr ? 1 : std::size_t{1} * n * n);
  if (RoutineFor<T>(LAPACKE_sgeev, LAPACKE_dgeev)(
          LAPACK_COL_MAJOR, 'N', vectors == nullptr ? 'N' : 'V', n, a, n, real.data(), imag.data(),
          nullptr, 1, packed.data(), n) != 0) {
    return false;
  }
  for (std::int64_t j = 0; j < n; ++j) {
    values[j] = {real[j], imag[j]};
    const std::int64_t first = (imag[j] < 0 ? j - 1 : j) * n;
    for (std::int64_t i = 0; vectors != nullptr && i < n; ++i) {
      const T part = imag[j] == 0 ? 0 : packed[first + n + i];
      vectors[(j * n) + i] = {packed[first + i], imag[j] < 0 ? -part : part};
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<bool> Factor(Stream& host, const Tensor& a, const Tensor& pivots) {
  return VisitBlasType(a.dtype(), [&]<typename T>(T) {
    return PanelLu<T>(host, SideOf(a), ElementsOf<T>(a), ElementsOf<lapack_int>(pivots)).Factor();
  });
}

void SolveTransposed(const Tensor& lu, const Tensor& pivots, const Tensor& b) {
  VisitBlasType(lu.dtype(), [&]<typename T>(T) {
    const auto getrs = RoutineFor<T>(LAPACKE_sgetrs_work, LAPACKE_dgetrs_work, LAPACKE_cgetrs_work,
                                     LAPACKE_zgetrs_work);
    getrs(LAPACK_COL_MAJOR, 'T', SideOf(lu), static_cast<lapack_int>(b.shape()[0]),
          ElementsOf<T>(lu), SideOf(lu), ElementsOf<lapack_int>(pivots), ElementsOf<T>(b),
          SideOf(lu));
  });
}

bool HermitianEigen(const Tensor& a, const Tensor& values, const std::optional<Tensor>& vectors) {
  const bool converged = VisitBlasType(a.dtype(), [&]<typename T>(T) {
    const auto heevd =
        RoutineFor<T>(LAPACKE_ssyevd, LAPACKE_dsyevd, LAPACKE_cheevd, LAPACKE_zheevd);
    return heevd(LAPACK_COL_MAJOR, vectors ? 'V' : 'N', 'L', SideOf(a), ElementsOf<T>(a), SideOf(a),
                 ElementsOf<RealOf<T>>(values)) == 0;
  });
  if (vectors) std::memcpy(vectors->host_data(), a.host_data(), a.byte_size());
  return converged;
}

bool Eigen(const Tensor& a, const Tensor& values, const std::optional<Tensor>& vectors) {
  return VisitBlasType(a.dtype(), [&]<typename T>(T) {
    using Result = Complex<RealOf<T>>;
    Result* columns = vectors ? ElementsOf<Result>(*vectors) : nullptr;
    if constexpr (kIsComplex<T>) {
      return RoutineFor<RealOf<T>>(LAPACKE_cgeev, LAPACKE_zgeev)(
                 LAPACK_COL_MAJOR, 'N', vectors ? 'V' : 'N', SideOf(a), ElementsOf<T>(a), SideOf(a),
                 ElementsOf<T>(values), nullptr, 1, columns, SideOf(a)) == 0;
    } else {
      return RealEigen(SideOf(a), ElementsOf<T>(a), ElementsOf<Result>(values), columns);
    }
  });
}

}  // namespace tensoryard::lapack
