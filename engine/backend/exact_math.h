#pragma once

// The C library's functions of real numbers, some of them mended. CUDA's are accurate, but miss by
// a rounding such results as pow(x, 1), log2(8) and hypot(63, 84), which programs count on.

#include <cmath>

#include "engine/backend/complex_math.h"

// NOLINTBEGIN(readability-identifier-naming): they stand in for the library's.
namespace tensoryard::scalar::real {

using namespace std;  // NOLINT(google-build-using-namespace): for those that need no mending.

// A real number with twice T's digits.
template <typename T>
struct Doubled {
  TY_HOST_DEVICE friend Doubled operator*(Doubled a, Doubled b) {
    const T product = a.high * b.high;
    const T lost = std::fma(a.high, b.high, -product);
    return {product, std::fma(a.high, b.low, std::fma(a.low, b.high, lost))};
  }

  T high;
  T low;
};

// For a whole number of halves, this squares with twice the digits.
template <typename T>
TY_HOST_DEVICE T pow(T a, T b) {
  if (b == 2) return a * a;
  const T halves = 2 * std::fabs(b);
  if (halves >= 1 && halves <= (sizeof(T) == 4 ? 300 : 2200) && halves == std::floor(halves)) {
    auto exponent = static_cast<unsigned>(halves);
    Doubled<T> base = {a, 0};
    if (exponent % 2 == 0) {
      exponent /= 2;
    } else {
      base.high = std::sqrt(a);
      base.low = std::fma(-base.high, base.high, a) / (2 * base.high);
    }
    if (b < 0) {
      const T inverse = 1 / base.high;
      base = {inverse, (std::fma(-inverse, base.high, T{1}) - (inverse * base.low)) * inverse};
    }
    for (; exponent % 2 == 0; exponent /= 2) base = base * base;
    Doubled<T> power = base;
    while ((exponent /= 2) != 0) {
      base = base * base;
      if (exponent % 2 != 0) power = power * base;
    }
    const T result = power.high + power.low;
    // Zeros, infinities and NaN have rules of their own.
    if (std::fabs(result) > 0 && !IsInf(result)) return result;
  }
  return std::pow(a, b);
}

template <typename T>
TY_HOST_DEVICE T exp2(T x) {
  const bool is_tiny = sizeof(T) == 4 && x < -126;
  return std::exp2(is_tiny ? x + 64 : x) * (is_tiny ? T{0x1p-64} : 1);
}

template <typename T>
TY_HOST_DEVICE T log2(T x) {
  constexpr int kSignAndExponentBits = sizeof(T) == 4 ? 9 : 12;
  const auto bits = BitsAs<BitsOf<T>>(x);
  const bool is_power = (bits << kSignAndExponentBits) == 0 || (bits & (bits - 1)) == 0;
  const T logarithm = std::log2(x);
  return is_power ? std::rint(logarithm) : logarithm;
}

template <typename T>
TY_HOST_DEVICE T log10(T x) {
  const T logarithm = std::log10(x);
  const T whole = std::rint(logarithm);
  const bool is_near = std::fabs(logarithm - whole) < std::fabs(whole) * T{0x1p-21};
  return is_near && x == real::pow(T{10}, whole) ? whole : logarithm;
}

template <typename T>
TY_HOST_DEVICE T hypot(T a, T b) {
  const T length = std::hypot(a, b);
#ifdef __CUDA_ARCH__
  // One step of Newton's method, on squares with twice the digits.
  if (sizeof(T) == 8 && length > 0x1p-400 && length < 0x1p400) {
    const bool is_flat = std::fabs(a) > std::fabs(b);
    const Doubled<T> larger = {is_flat ? a : b, 0};
    const T smaller = is_flat ? b : a;
    const Doubled<T> part = larger * larger;
    const Doubled<T> whole = Doubled<T>{length, 0} * Doubled<T>{length, 0};
    const T excess = std::fma(-smaller, smaller, whole.high - part.high) + (whole.low - part.low);
    return length - (excess / (2 * length));
  }
#endif
  return length;
}

}  // namespace tensoryard::scalar::real
// NOLINTEND(readability-identifier-naming)
