#pragma once

// The elementary functions of complex numbers, for every device. Infinities, NaN and signed zeros
// give what Annex G of the C standard asks for. A complex64 is widened to use them.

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

using Number = Complex<double>;

// NOLINTBEGIN(modernize-use-std-numbers): kernels that are compiled at run time have no <numbers>.
inline constexpr double kLn2 = 0.693147180559945309417;
inline constexpr double kLn10 = 2.30258509299404568402;
inline constexpr double kHalfPi = 1.57079632679489661923;
// NOLINTEND(modernize-use-std-numbers)
// The exponential of anything larger is about to overflow.
inline constexpr double kSteep = 700;

TY_HOST_DEVICE bool IsFinite(double x) { return std::fabs(x) <= kLargest<double>; }
// Returns NaN, given an infinity or a NaN.
TY_HOST_DEVICE double NanFrom(double x) { return x * 0; }
// Swaps the real and imaginary parts, which turns the hyperbolic functions into the circular ones.
TY_HOST_DEVICE Number Exchanged(Number z) { return {z.imag, z.real}; }

// Computes exp(x) * z, which may be finite although exp(x) is not.
TY_HOST_DEVICE Number TimesExp(Number z, double x) {
  const double factor = std::exp(x > kSteep ? x / 2 : x);
  return Scaled(Scaled(z, factor), x > kSteep ? factor : 1);
}

TY_OUT_OF_LINE Number OnUnitCircle(double angle) { return {std::cos(angle), std::sin(angle)}; }
TY_OUT_OF_LINE double AngleOf(double x, double y) { return std::atan2(y, x); }

TY_OUT_OF_LINE Number Sqrt(Number z) {
  const auto [x, y] = z;
  if (IsInf(y)) return {std::fabs(y), y};
  if (x == 0 && y == 0) return {0, y};
  const double factor = InwardFactor(z);
  const double sum = std::fabs(x * factor) + std::hypot(x * factor, y * factor);
  const double larger = std::sqrt(sum / 2) / std::sqrt(factor);
  const double smaller = std::fabs(y) / (2 * larger);
  return {x < 0 ? smaller : larger, std::copysign(x < 0 ? larger : smaller, y)};
}

TY_OUT_OF_LINE Number Exp(Number z) {
  const auto [x, y] = z;
  if (y == 0) return {std::exp(x), y};
  if (IsInf(x) && !IsFinite(y))
    return x < 0 ? Number{0, std::copysign(0.0, y)} : Number{x, NanFrom(y)};
  return TimesExp(OnUnitCircle(y), x);
}

TY_OUT_OF_LINE Number Expm1(Number z) {
  const auto [x, y] = z;
  if (y == 0) return {x == 0 ? 0 : std::expm1(x), y};
  if (!(std::fabs(x) < 1) || IsInf(y)) return Exp(z) - Number{1, 0};
  const auto [cosine, sine] = OnUnitCircle(y);
  const double half_sine = OnUnitCircle(y / 2).imag;
  return {(std::expm1(x) * cosine) - (2 * half_sine * half_sine), std::exp(x) * sine};
}

TY_OUT_OF_LINE double LogOfLength(Number z) {
  const bool is_flat = std::fabs(z.real) > std::fabs(z.imag);
  const double larger = is_flat ? z.real : z.imag;
  const double smaller = is_flat ? z.imag : z.real;
  const double first = larger * larger;
  const double second = smaller * smaller;
  if (first + second > 0.5 && first + second < 2) {
    // Near the unit circle, what the squares lose to rounding may be all of the result.
    const double lost = std::fma(larger, larger, -first) + std::fma(smaller, smaller, -second);
    return std::log1p(((first - 1) + second) + lost) / 2;
  }
  const double factor = InwardFactor(z);
  const double logarithm = std::log(std::hypot(z.real * factor, z.imag * factor));
  return factor == 1 ? logarithm : logarithm - std::log(factor);
}

TY_HOST_DEVICE Number Log(Number z) { return {LogOfLength(z), AngleOf(z.real, z.imag)}; }
TY_HOST_DEVICE Number Log2(Number z) { return Scaled(Log(z), 1 / kLn2); }
TY_HOST_DEVICE Number Log10(Number z) { return Scaled(Log(z), 1 / kLn10); }

TY_OUT_OF_LINE Number Log1p(Number z) {
  const auto [x, y] = z;
  if (!((x * x) + (y * y) < 0.25)) return Log({1 + x, y});
  return {std::log1p((x * (2 + x)) + (y * y)) / 2, AngleOf(1 + x, y)};
}

// Computes {cosh(x) * z.real, sinh(x) * z.imag}.
TY_OUT_OF_LINE Number TimesCoshAndSinh(Number z, double x) {
  if (std::fabs(x) > kSteep)
    return TimesExp({z.real / 2, z.imag * std::copysign(0.5, x)}, std::fabs(x));
  return {std::cosh(x) * z.real, std::sinh(x) * z.imag};
}

TY_OUT_OF_LINE Number Sinh(Number z) {
  const auto [x, y] = z;
  if (!IsFinite(y) && (x == 0 || IsInf(x))) return {x, NanFrom(y)};
  const Number value = Exchanged(TimesCoshAndSinh(Exchanged(OnUnitCircle(y)), x));
  return {value.real, y == 0 ? y : value.imag};
}

TY_OUT_OF_LINE Number Cosh(Number z) {
  const auto [x, y] = z;
  if (!IsFinite(y) && x == 0) return {NanFrom(y), 0};
  if (!IsFinite(y) && IsInf(x)) return {std::fabs(x), NanFrom(y)};
  const Number value = TimesCoshAndSinh(OnUnitCircle(y), x);
  return {value.real, y == 0 ? y * std::copysign(1.0, x) : value.imag};
}

TY_OUT_OF_LINE Number Tanh(Number z) {
  const auto [x, y] = z;
  if (y == 0) return {std::tanh(x), y};
  // The Array API gives this zero the sign of y, where C gives it that of sin(2y).
  if (IsInf(x)) return {std::copysign(1.0, x), std::copysign(0.0, y)};
  if (!IsFinite(y)) return {x == 0 ? x : NanFrom(y), NanFrom(y)};
  const auto [cosine, sine] = OnUnitCircle(y);
  if (std::fabs(x) > 20)
    return {std::copysign(1.0, x), 4 * sine * cosine * std::exp(-2 * std::fabs(x))};
  const auto [cosh, sinh] = TimesCoshAndSinh({1, 1}, x);
  const double divisor = (sinh * sinh) + (cosine * cosine);
  return {sinh * cosh / divisor, sine * cosine / divisor};
}

TY_HOST_DEVICE Number Sin(Number z) { return Exchanged(Sinh(Exchanged(z))); }
TY_HOST_DEVICE Number Cos(Number z) { return Cosh({-z.imag, z.real}); }
TY_HOST_DEVICE Number Tan(Number z) { return Exchanged(Tanh(Exchanged(z))); }

// The inverse sine, or the inverse cosine's conjugate. These are Kahan's formulas, from "Branch
// cuts for complex elementary functions" (1987).
TY_OUT_OF_LINE Number Arc(Number z, bool is_cosine) {
  const auto [x, y] = z;
  if (x == 0 && IsNan(y)) return {is_cosine ? kHalfPi : x, y};
  if (std::fabs(x) > 1e9 || std::fabs(y) > 1e9) {
    return {is_cosine ? AngleOf(x, std::fabs(y)) : AngleOf(std::fabs(y), x),
            std::copysign(LogOfLength(z) + kLn2, y)};
  }
  const Number left = Sqrt({1 - x, -y});
  const Number right = Sqrt({1 + x, y});
  const double height = std::asinh((left.real * right.imag) - (left.imag * right.real));
  if (is_cosine) return {2 * AngleOf(right.real, left.real), height};
  return {AngleOf((left.real * right.real) - (left.imag * right.imag), x), height};
}

TY_HOST_DEVICE Number Asin(Number z) { return Arc(z, /*is_cosine=*/false); }
TY_HOST_DEVICE Number Acos(Number z) { return Conjugate(Arc(z, /*is_cosine=*/true)); }
TY_HOST_DEVICE Number Asinh(Number z) { return Exchanged(Asin(Exchanged(z))); }
TY_HOST_DEVICE Number Acosh(Number z) {
  const Number arc = Acos(z);
  return {std::fabs(arc.imag), std::copysign(arc.real, z.imag)};
}

TY_OUT_OF_LINE Number Atanh(Number z) {
  const auto [x, y] = z;
  if (x == 0) return {x, AngleOf(1, y)};
  const double half_length = std::hypot(x / 2, y / 2);
  if (half_length > 1e150) {
    return {IsInf(half_length) ? std::copysign(0.0, x) : x / half_length / 4 / half_length,
            IsNan(y) ? y : std::copysign(kHalfPi, y)};
  }
  const double size = std::fabs(x);
  const double gap = 1 - size;
  const double real = gap == 0 && std::fabs(y) < 1e-150
                          ? (kLn2 - std::log(std::fabs(y))) / 2
                          : std::log1p(4 * size / ((gap * gap) + (y * y))) / 4;
  return {std::copysign(real, x), AngleOf((gap * (1 + size)) - (y * y), 2 * y) / 2};
}

TY_HOST_DEVICE Number Atan(Number z) { return Exchanged(Atanh(Exchanged(z))); }

}  // namespace complex
}  // namespace tensoryard::scalar
