#pragma once

// The elementary functions of complex numbers, for every device. Infinities, NaN and signed zeros
// give what Annex G of the C standard asks for.

#include <cmath>

#include "engine/core/element_cast.h"

namespace tensoryard::scalar {

template <typename T>
TY_HOST_DEVICE bool IsNan(T value) {
  return !(value == value);  // NOLINT(misc-redundant-expression)
}

template <typename T>
TY_HOST_DEVICE bool IsInf(T value) {
  if constexpr (kIsComplex<T>) {
    return IsInf(value.real) || IsInf(value.imag);
  } else {
    return std::fabs(value) > kLargest<T>;
  }
}

template <typename R>
TY_HOST_DEVICE Complex<R> Scaled(Complex<R> z, R factor) {
  return {z.real * factor, z.imag * factor};
}

// Returns a power of two that scales `z` away from overflow and underflow, or 1 if it is near
// neither.
template <typename R>
TY_HOST_DEVICE R InwardFactor(Complex<R> z) {
  const R size = std::fabs(z.real) > std::fabs(z.imag) ? std::fabs(z.real) : std::fabs(z.imag);
  if (size > kLargest<R> / 4) return 0.25;
  return size < static_cast<R>(sizeof(R) == 4 ? 0x1p-100 : 0x1p-960) ? 0x1p60 : 1;
}

namespace complex {

// NOLINTBEGIN(modernize-use-std-numbers): kernels that are compiled at run time have no <numbers>.
template <typename R>
inline constexpr R kLn2 = static_cast<R>(0.693147180559945309417);
template <typename R>
inline constexpr R kLn10 = static_cast<R>(2.30258509299404568402);
template <typename R>
inline constexpr R kHalfPi = static_cast<R>(1.57079632679489661923);
// NOLINTEND(modernize-use-std-numbers)
// The exponential of anything larger is about to overflow.
template <typename R>
inline constexpr R kSteep = sizeof(R) == 4 ? 85 : 700;
// The square of anything larger is.
template <typename R>
inline constexpr R kVast = static_cast<R>(sizeof(R) == 4 ? 1e17 : 1e150);

template <typename R>
TY_HOST_DEVICE bool IsFinite(R x) {
  return std::fabs(x) <= kLargest<R>;
}
// Returns NaN, given an infinity or a NaN.
template <typename R>
TY_HOST_DEVICE R NanFrom(R x) {
  return x * 0;
}
// Swaps the real and imaginary parts, which turns the hyperbolic functions into the circular ones.
template <typename R>
TY_HOST_DEVICE Complex<R> Exchanged(Complex<R> z) {
  return {z.imag, z.real};
}

// Computes share * exp(x) * z, whose parts may be finite although exp(x) is not.
template <typename R>
TY_HOST_DEVICE Complex<R> TimesExp(Complex<R> z, R x, R share) {
  if (x > 2 * kSteep<R>) {
    z = Scaled(z, std::exp(kSteep<R>));
    x -= kSteep<R>;
  }
  const R factor = std::exp(x > kSteep<R> ? x / 2 : x);
  return Scaled(Scaled(z, factor * share), x > kSteep<R> ? factor : 1);
}

template <typename R>
TY_OUT_OF_LINE Complex<R> OnUnitCircle(R angle) {
  return {std::cos(angle), std::sin(angle)};
}
template <typename R>
TY_OUT_OF_LINE R AngleOf(R x, R y) {
  return std::atan2(y, x);
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Sqrt(Complex<R> z) {
  const auto [x, y] = z;
  if (IsInf(y)) return {std::fabs(y), y};
  if (x == 0 && y == 0) return {0, y};
  const R factor = InwardFactor(z);
  const R sum = std::fabs(x * factor) + std::hypot(x * factor, y * factor);
  const R larger = std::sqrt(sum / 2) / std::sqrt(factor);
  const R smaller = std::fabs(y) / (2 * larger);
  return {x < 0 ? smaller : larger, std::copysign(x < 0 ? larger : smaller, y)};
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Exp(Complex<R> z) {
  const auto [x, y] = z;
  if (y == 0) return {std::exp(x), y};
  if (IsInf(x) && !IsFinite(y))
    return x < 0 ? Complex<R>{0, std::copysign(R{0}, y)} : Complex<R>{x, NanFrom(y)};
  return TimesExp(OnUnitCircle(y), x, R{1});
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Expm1(Complex<R> z) {
  const auto [x, y] = z;
  if (y == 0) return {x == 0 ? 0 : std::expm1(x), y};
  if (!(std::fabs(x) < 1) || IsInf(y)) return Exp(z) - Complex<R>{1, 0};
  const auto [cosine, sine] = OnUnitCircle(y);
  const R half_sine = OnUnitCircle(y / 2).imag;
  return {(std::expm1(x) * cosine) - (2 * half_sine * half_sine), std::exp(x) * sine};
}

template <typename R>
TY_OUT_OF_LINE R LogOfLength(Complex<R> z) {
  const bool is_flat = std::fabs(z.real) > std::fabs(z.imag);
  const R larger = is_flat ? z.real : z.imag;
  const R smaller = is_flat ? z.imag : z.real;
  const R first = larger * larger;
  const R second = smaller * smaller;
  if (first + second > R{0.5} && first + second < 2) {
    // Near the unit circle, what the squares lose to rounding may be all of the result.
    const R lost = std::fma(larger, larger, -first) + std::fma(smaller, smaller, -second);
    return std::log1p(((first - 1) + second) + lost) / 2;
  }
  const R factor = InwardFactor(z);
  const R logarithm = std::log(std::hypot(z.real * factor, z.imag * factor));
  return factor == 1 ? logarithm : logarithm - std::log(factor);
}

template <typename R>
TY_HOST_DEVICE Complex<R> Log(Complex<R> z) {
  return {LogOfLength(z), AngleOf(z.real, z.imag)};
}
template <typename R>
TY_HOST_DEVICE Complex<R> Log2(Complex<R> z) {
  return Scaled(Log(z), 1 / kLn2<R>);
}
template <typename R>
TY_HOST_DEVICE Complex<R> Log10(Complex<R> z) {
  return Scaled(Log(z), 1 / kLn10<R>);
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Log1p(Complex<R> z) {
  const auto [x, y] = z;
  if (!((x * x) + (y * y) < R{0.25})) return Log<R>({1 + x, y});
  return {std::log1p((x * (2 + x)) + (y * y)) / 2, AngleOf(1 + x, y)};
}

// Computes {cosh(x) * z.real, sinh(x) * z.imag}.
template <typename R>
TY_OUT_OF_LINE Complex<R> TimesCoshAndSinh(Complex<R> z, R x) {
  if (std::fabs(x) > kSteep<R>)
    return TimesExp<R>({z.real, x < 0 ? -z.imag : z.imag}, std::fabs(x), R{0.5});
  return {std::cosh(x) * z.real, std::sinh(x) * z.imag};
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Sinh(Complex<R> z) {
  const auto [x, y] = z;
  if (!IsFinite(y) && (x == 0 || IsInf(x))) return {x, NanFrom(y)};
  const Complex<R> value = Exchanged(TimesCoshAndSinh(Exchanged(OnUnitCircle(y)), x));
  return {value.real, y == 0 ? y : value.imag};
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Cosh(Complex<R> z) {
  const auto [x, y] = z;
  if (!IsFinite(y) && x == 0) return {NanFrom(y), 0};
  if (!IsFinite(y) && IsInf(x)) return {std::fabs(x), NanFrom(y)};
  const Complex<R> value = TimesCoshAndSinh(OnUnitCircle(y), x);
  return {value.real, y == 0 ? y * std::copysign(R{1}, x) : value.imag};
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Tanh(Complex<R> z) {
  const auto [x, y] = z;
  if (y == 0) return {std::tanh(x), y};
  // The Array API gives this zero the sign of y, where C gives it that of sin(2y).
  if (IsInf(x)) return {std::copysign(R{1}, x), std::copysign(R{0}, y)};
  if (!IsFinite(y)) return {x == 0 ? x : NanFrom(y), NanFrom(y)};
  const auto [cosine, sine] = OnUnitCircle(y);
  if (std::fabs(x) > 20)
    return {std::copysign(R{1}, x), 4 * sine * cosine * std::exp(-2 * std::fabs(x))};
  const auto [cosh, sinh] = TimesCoshAndSinh<R>({1, 1}, x);
  const R divisor = (sinh * sinh) + (cosine * cosine);
  return {sinh * cosh / divisor, sine * cosine / divisor};
}

template <typename R>
TY_HOST_DEVICE Complex<R> Sin(Complex<R> z) {
  return Exchanged(Sinh(Exchanged(z)));
}
template <typename R>
TY_HOST_DEVICE Complex<R> Cos(Complex<R> z) {
  return Cosh<R>({-z.imag, z.real});
}
template <typename R>
TY_HOST_DEVICE Complex<R> Tan(Complex<R> z) {
  return Exchanged(Tanh(Exchanged(z)));
}

// The inverse sine, or the inverse cosine's conjugate. These are Kahan's formulas, from "Branch
// cuts for complex elementary functions" (1987).
template <typename R>
TY_OUT_OF_LINE Complex<R> Arc(Complex<R> z, bool is_cosine) {
  const auto [x, y] = z;
  if (x == 0 && IsNan(y)) return {is_cosine ? kHalfPi<R> : x, y};
  if (std::fabs(x) > R{1e9} || std::fabs(y) > R{1e9}) {
    return {is_cosine ? AngleOf(x, std::fabs(y)) : AngleOf(std::fabs(y), x),
            std::copysign(LogOfLength(z) + kLn2<R>, y)};
  }
  const Complex<R> left = Sqrt<R>({1 - x, -y});
  const Complex<R> right = Sqrt<R>({1 + x, y});
  const R height = std::asinh((left.real * right.imag) - (left.imag * right.real));
  if (is_cosine) return {2 * AngleOf(right.real, left.real), height};
  return {AngleOf((left.real * right.real) - (left.imag * right.imag), x), height};
}

template <typename R>
TY_HOST_DEVICE Complex<R> Asin(Complex<R> z) {
  return Arc(z, /*is_cosine=*/false);
}
template <typename R>
TY_HOST_DEVICE Complex<R> Acos(Complex<R> z) {
  return Conjugate(Arc(z, /*is_cosine=*/true));
}
template <typename R>
TY_HOST_DEVICE Complex<R> Asinh(Complex<R> z) {
  return Exchanged(Asin(Exchanged(z)));
}
template <typename R>
TY_HOST_DEVICE Complex<R> Acosh(Complex<R> z) {
  const Complex<R> arc = Acos(z);
  return {std::fabs(arc.imag), std::copysign(arc.real, z.imag)};
}

template <typename R>
TY_OUT_OF_LINE Complex<R> Atanh(Complex<R> z) {
  const auto [x, y] = z;
  if (x == 0) return {x, AngleOf<R>(1, y)};
  const R half_length = std::hypot(x / 2, y / 2);
  if (half_length > kVast<R>) {
    return {IsInf(half_length) ? std::copysign(R{0}, x) : x / half_length / 4 / half_length,
            IsNan(y) ? y : std::copysign(kHalfPi<R>, y)};
  }
  const R size = std::fabs(x);
  const R gap = 1 - size;
  const R real = gap == 0 && std::fabs(y) < 1 / kVast<R>
                     ? (kLn2<R> - std::log(std::fabs(y))) / 2
                     : std::log1p(4 * size / ((gap * gap) + (y * y))) / 4;
  return {std::copysign(real, x), AngleOf((gap * (1 + size)) - (y * y), 2 * y) / 2};
}

template <typename R>
TY_HOST_DEVICE Complex<R> Atan(Complex<R> z) {
  return Exchanged(Atanh(Exchanged(z)));
}

}  // namespace complex
}  // namespace tensoryard::scalar
