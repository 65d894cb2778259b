#pragma once

// The scalar arithmetic that is more than an operator, for every device.

#include <cmath>
#include <type_traits>

#include "engine/backend/complex_math.h"
#include "engine/backend/exact_math.h"
#include "engine/core/element_cast.h"

namespace tensoryard::scalar {

// Converts an integer to an unsigned type at least as wide as int, so that arithmetic on it wraps.
// Other values are returned unchanged.
template <typename T>
TY_HOST_DEVICE auto Wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<std::common_type_t<T, int>>>(value);
  } else {
    return value;
  }
}

template <typename T>
TY_HOST_DEVICE bool IsNegative(T value) {
  if constexpr (std::is_unsigned_v<T>) {
    return false;
  } else {
    return value < 0;
  }
}

template <typename T>
TY_HOST_DEVICE T Negative(T value) {
  if constexpr (kIsComplex<T>) {
    return {-value.real, -value.imag};
  } else {
    return static_cast<T>(-Wrapping(value));
  }
}

// Counts the bits that are 1, by sums of ever wider fields, which vectors can do too.
template <typename T>
TY_HOST_DEVICE T OnesIn(T value) {
  using Bits = std::make_unsigned_t<T>;
  constexpr auto kAll = static_cast<Bits>(-1);
  auto sums = static_cast<Bits>(value);
  sums -= (sums >> 1) & (kAll / 3);
  sums = (sums & (kAll / 5)) + ((sums >> 2) & (kAll / 5));
  sums = (sums + (sums >> 4)) & (kAll / 17);
  if constexpr (sizeof(T) > 1) sums += sums >> 8;
  if constexpr (sizeof(T) > 2) sums += sums >> 16;
  if constexpr (sizeof(T) > 4) sums += sums >> 32;
  return static_cast<T>(sums & 127);
}

template <typename T>
TY_HOST_DEVICE RealOf<T> Magnitude(T value) {
  if constexpr (kIsComplex<T>) {
    return real::hypot(value.real, value.imag);
  } else if constexpr (std::is_integral_v<T>) {
    return IsNegative(value) ? Negative(value) : value;
  } else {
    return std::fabs(value);
  }
}

template <typename T>
TY_HOST_DEVICE RealOf<T> ImaginaryPart(T value) {
  if constexpr (kIsComplex<T>) {
    return value.imag;
  } else {
    return 0;
  }
}

// Multiplies. The terms of a complex product can overflow where the product does not, so an
// infinite product is computed again from halved factors.
template <typename T>
TY_HOST_DEVICE T Times(T a, T b) {
  const auto product = static_cast<T>(Wrapping(a) * Wrapping(b));
  if constexpr (kIsComplex<T>) {
    if (IsInf(product)) {
      const T again = Scaled(Scaled(a, RealOf<T>{0.5}) * Scaled(b, RealOf<T>{0.5}), RealOf<T>{4});
      if (!IsInf(again) && !IsNan(again)) return again;
    }
  }
  return product;
}

template <typename T>
TY_HOST_DEVICE T Sign(T value) {
  if constexpr (kIsComplex<T>) {
    value = Scaled(value, InwardFactor(value));
    const RealOf<T> length = Magnitude(value);
    return length == 0 ? T{0, 0} : T{value.real / length, value.imag / length};
  } else {
    return IsNan(value) ? value : static_cast<T>(int{value > 0} - int{IsNegative(value)});
  }
}

// Divides. Complex numbers use Smith's method, which never squares the divisor.
template <typename T>
TY_HOST_DEVICE T Quotient(T a, T b) {
  if constexpr (kIsComplex<T>) {
    if (b.imag == 0) return {a.real / b.real, a.imag / b.real};
    const RealOf<T> unscale = InwardFactor(b) / InwardFactor(a);
    a = Scaled(a, InwardFactor(a));
    b = Scaled(b, InwardFactor(b));
    if (std::fabs(b.real) < std::fabs(b.imag)) {
      a = {a.imag, -a.real};
      b = {b.imag, -b.real};
    }
    const RealOf<T> ratio = b.imag / b.real;
    const RealOf<T> scale = b.real + (b.imag * ratio);
    const T quotient = {(a.real + (a.imag * ratio)) / scale, (a.imag - (a.real * ratio)) / scale};
    return Scaled(quotient, unscale);
  } else {
    return a / b;
  }
}

// The remainder has the sign of the divisor. The remainder of an integer divided by zero is zero.
template <typename T>
TY_HOST_DEVICE T Remainder(T a, T b) {
  T rest = 0;
  if constexpr (std::is_integral_v<T>) {
    if (b == 0 || (IsNegative(b) && b == static_cast<T>(-1))) return 0;
    rest = static_cast<T>(a % b);
  } else {
    rest = std::fmod(a, b);
    if (rest == 0) return std::copysign(T{0}, b);
  }
  return rest != 0 && IsNegative(rest) != IsNegative(b) ? static_cast<T>(rest + b) : rest;
}

// Euclid's method. It works without signs, since the lowest integer has no positive counterpart.
template <typename T>
TY_HOST_DEVICE T GreatestCommonDivisor(T a, T b) {
  using Size = std::make_unsigned_t<T>;
  auto dividend = static_cast<Size>(Magnitude(a));
  for (auto divisor = static_cast<Size>(Magnitude(b)); divisor != 0;) {
    const auto rest = static_cast<Size>(dividend % divisor);
    dividend = divisor;
    divisor = rest;
  }
  return static_cast<T>(dividend);
}

template <typename T>
TY_HOST_DEVICE T FloorQuotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (IsNegative(b) && b == static_cast<T>(-1)) return Negative(a);
    return static_cast<T>((a / b) - (a % b != 0 && IsNegative(a) != IsNegative(b) ? 1 : 0));
  } else {
    if (a == 0 || b == 0 || IsInf(a) || IsInf(b)) return std::floor(a / b);
    // The quotient itself may round up to a whole number that the true one does not reach.
    const T rest = std::fmod(a, b);
    const T nearly = ((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
    // A half goes down, as in NumPy and Python.
    const T whole = std::floor(nearly) + (nearly - std::floor(nearly) > T{0.5} ? 1 : 0);
    return whole == 0 ? std::copysign(T{0}, a / b) : whole;
  }
}

// The first factor is taken as it is, since multiplying by a complex 1 can change a zero's sign.
template <typename T>
TY_HOST_DEVICE T PowerBySquaring(T base, std::uint64_t exponent) {
  if (exponent == 0) return Cast<T>(1);
  for (; (exponent & 1) == 0; exponent >>= 1) base = Times(base, base);
  T result = base;
  while ((exponent >>= 1) != 0) {
    base = Times(base, base);
    if ((exponent & 1) != 0) result = Times(result, base);
  }
  return result;
}

template <typename T>
TY_HOST_DEVICE T Power(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    // The op allows a negative exponent only for the bases 1 and -1, where only its parity matters.
    return PowerBySquaring(a, static_cast<std::uint64_t>(Wrapping(b)));
  } else if constexpr (kIsComplex<T>) {
    if (b.imag == 0 && b.real >= 0 && b.real <= 64 && b.real == std::floor(b.real)) {
      return PowerBySquaring(a, static_cast<std::uint64_t>(b.real));
    }
    // The exponent multiplies the logarithm's error.
    using Wide = Complex<double>;
    return Cast<T>(complex::Exp(Cast<Wide>(b) * complex::Log(Cast<Wide>(a))));
  } else {
    return real::pow(a, b);
  }
}

template <typename T>
TY_HOST_DEVICE T Rounded(T value) {
  if constexpr (kIsComplex<T>) {
    return {std::rint(value.real), std::rint(value.imag)};
  } else {
    return std::is_integral_v<T> ? value : static_cast<T>(std::rint(value));
  }
}

template <typename T>
TY_HOST_DEVICE T LogOfSumOfExps(T a, T b) {
  if (a == b) return a + static_cast<T>(0.693147180559945309417);
  return (a > b ? a : b) + std::log1p(std::exp(-std::fabs(a - b)));
}

// Whether a shift by `count` drops every bit, because `count` is negative or at least T's width.
template <typename T>
TY_HOST_DEVICE bool ShiftsAllOut(T count) {
  return Wrapping(count) >= 8 * sizeof(T);
}

}  // namespace tensoryard::scalar
