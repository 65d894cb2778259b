#pragma once

#include <cstdint>
#include <type_traits>

#include "engine/core/element_cast.h"

namespace tensoryard {

// Turns a row's sum into alpha * sum + beta * y, for gemv kernels that accumulate in T.
template <typename T>
struct GemvEpilogue {
  GemvEpilogue(Complex<double> alpha, Complex<double> beta)
      : alpha(Scalar(alpha)), beta(Scalar(beta)) {}

  TY_HOST_DEVICE void Store(T sum, T* y) const {
    // Multiplying by a complex 1 would turn an infinite part into NaN, so that is skipped.
    const T scaled = alpha == Cast<T>(1) ? sum : alpha * sum;
    *y = beta == T{} ? scaled : scaled + (beta * *y);
  }

  static T Scalar(Complex<double> value) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(Cast<std::int64_t>(value));
    } else {
      return Cast<T>(value);
    }
  }

  T alpha;
  T beta;
};

}  // namespace tensoryard
