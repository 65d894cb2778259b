#pragma once

// A second try at a sum of products that came out infinite or NaN, in case only a step overflowed.

#include <cmath>

#include "engine/backend/stream.h"
#include "engine/core/element_cast.h"

namespace tensoryard::cpu {

template <typename T>
bool IsFiniteNumber(T value) {
  if constexpr (kIsComplex<T>) {
    return IsFiniteNumber(value.real) && IsFiniteNumber(value.imag);
  } else {
    return std::is_integral_v<T> || std::fabs(value) <= kLargest<T>;
  }
}

// One strided operand of WideDot.
struct Factors {
  DType dtype;
  const void* data;
  std::int64_t stride;
  bool is_conjugated = false;

  Complex<double> operator[](std::int64_t i) const {
    const auto value = LoadAs<Complex<double>>(dtype, data, i * stride);
    return {value.real, is_conjugated ? -value.imag : value.imag};
  }
};

// Sums in long double, in which no product overflows. Returns `first_try` if a factor is not
// finite.
template <typename T>
T WideDot(const Stream& stream, std::int64_t count, Factors x, Factors y, T first_try) {
  long double real = 0;
  long double imag = 0;
  for (std::int64_t i = 0; i < count && !stream.cancelled(); ++i) {
    const Complex<double> a = x[i];
    const Complex<double> b = y[i];
    if (!IsFiniteNumber(a) || !IsFiniteNumber(b)) return first_try;
    const long double a_real = a.real;
    const long double a_imag = a.imag;
    real += (a_real * b.real) - (a_imag * b.imag);
    imag += (a_real * b.imag) + (a_imag * b.real);
  }
  return Cast<T>(Complex<double>{static_cast<double>(real), static_cast<double>(imag)});
}

}  // namespace tensoryard::cpu
