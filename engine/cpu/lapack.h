#pragma once

// LAPACK's routines by element type. Only the column-major `_work` forms: the others allocate
// outside our budget.

#include "engine/core/element.h"

// NOLINTBEGIN(readability-identifier-naming): LAPACKE reads these.
#define lapack_complex_float tensoryard::Complex<float>
#define lapack_complex_double tensoryard::Complex<double>
// NOLINTEND(readability-identifier-naming)
#include <lapacke.h>

namespace tensoryard::cpu {

template <typename T>
struct Lapack;

#define TY_DEFINE_LAPACK(Element, prefix, hermitian)                      \
  template <>                                                             \
  struct Lapack<Element> {                                                \
    static constexpr auto kGesdd = LAPACKE_##prefix##gesdd_work;          \
    static constexpr auto kGeqrt3 = LAPACKE_##prefix##geqrt3_work;        \
    static constexpr auto kGetrf = LAPACKE_##prefix##getrf_work;          \
    static constexpr auto kGeev = LAPACKE_##prefix##geev_work;            \
    static constexpr auto kHeevd = LAPACKE_##prefix##hermitian##evd_work; \
    static constexpr auto kPotrf = LAPACKE_##prefix##potrf_work;          \
    static constexpr auto kGebrd = LAPACKE_##prefix##gebrd_work;          \
    static constexpr auto kLarft = LAPACKE_##prefix##larft_work;          \
    static constexpr auto kGesvd = LAPACKE_##prefix##gesvd_work;          \
  }

TY_DEFINE_LAPACK(float, s, sy);
TY_DEFINE_LAPACK(double, d, sy);
TY_DEFINE_LAPACK(Complex<float>, c, he);
TY_DEFINE_LAPACK(Complex<double>, z, he);

#undef TY_DEFINE_LAPACK

// Bidiagonal matrices are always real.
template <typename Real>
inline constexpr auto kBdsdc = LAPACKE_dbdsdc_work;
template <>
inline constexpr auto kBdsdc<float> = LAPACKE_sbdsdc_work;

template <typename Real>
inline constexpr auto kLarfg = LAPACKE_dlarfg_work;
template <>
inline constexpr auto kLarfg<float> = LAPACKE_slarfg_work;

}  // namespace tensoryard::cpu
