#pragma once

// The routines of cuBLAS and cuSOLVER that have a name for each element type.

#include "engine/core/element_cast.h"
#include "engine/cuda/handles.h"

namespace tensoryard::cuda {

template <typename T>
struct Routines;

#define TY_DEFINE_ROUTINES(T, Cuda, prefix, dot, form_q)                        \
  template <>                                                                   \
  struct Routines<T> {                                                          \
    using Element = Cuda;                                                       \
    static constexpr auto kDot = cublas##prefix##dot##_v2_64;                   \
    static constexpr auto kGemv = cublas##prefix##gemv_v2_64;                   \
    static constexpr auto kTrsm = cublas##prefix##trsm_v2_64;                   \
    static constexpr auto kTrsmBatched = cublas##prefix##trsmBatched_64;        \
    static constexpr auto kGetrfBatched = cublas##prefix##getrfBatched;         \
    static constexpr auto kGetrsBatched = cublas##prefix##getrsBatched;         \
    static constexpr auto kPotrfBatched = cusolverDn##prefix##potrfBatched;     \
    static constexpr auto kFormQSize = cusolverDn##prefix##form_q##_bufferSize; \
    static constexpr auto kFormQ = cusolverDn##prefix##form_q;                  \
  }

TY_DEFINE_ROUTINES(float, float, S, dot, orgqr);
TY_DEFINE_ROUTINES(double, double, D, dot, orgqr);
TY_DEFINE_ROUTINES(Complex<float>, cuComplex, C, dotu, ungqr);
TY_DEFINE_ROUTINES(Complex<double>, cuDoubleComplex, Z, dotu, ungqr);
#undef TY_DEFINE_ROUTINES

template <typename T>
auto BlasScalar(Complex<double> value) {
  return BitsAs<typename Routines<T>::Element>(Cast<T>(value));
}

}  // namespace tensoryard::cuda
