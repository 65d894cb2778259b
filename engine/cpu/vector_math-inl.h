// The real functions on vectors of float or double. Highway's are used where they are accurate, as
// they are the faster, and SLEEF's elsewhere. No lane's result depends on the other lanes.

#if defined(TENSORYARD_CPU_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_VECTOR_MATH_INL_H
#undef TENSORYARD_CPU_VECTOR_MATH_INL_H
#else
#define TENSORYARD_CPU_VECTOR_MATH_INL_H
#endif

#include <limits>
#include <numbers>

#include "engine/core/element_cast.h"
#include "hwy/highway.h"
// This header must come after highway.h.
#include "hwy/contrib/math/math-inl.h"

// Portable C++ has no vectors, and calls the C library instead.
#undef TY_HAS_VECTOR_MATH
#define TY_HAS_VECTOR_MATH \
  (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON)

#if TY_HAS_VECTOR_MATH
HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

// SLEEF's own header declares only the functions of the instruction set that a whole file is
// compiled for. The "finz" forms are those that treat every lane alike.
#if HWY_TARGET == HWY_AVX3
#define TY_SLEEF_FLOAT(name, ulps) Sleef_finz_##name##f16_##ulps##avx512f
#define TY_SLEEF_DOUBLE(name, ulps) Sleef_finz_##name##d8_##ulps##avx512f
#elif HWY_TARGET == HWY_AVX2
#define TY_SLEEF_FLOAT(name, ulps) Sleef_finz_##name##f8_##ulps##avx2
#define TY_SLEEF_DOUBLE(name, ulps) Sleef_finz_##name##d4_##ulps##avx2
#else
#define TY_SLEEF_FLOAT(name, ulps) Sleef_finz_##name##f4_##ulps##advsimd
#define TY_SLEEF_DOUBLE(name, ulps) Sleef_finz_##name##d2_##ulps##advsimd
#endif

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define TY_SLEEF_UNARY(Name, symbol, T)                                 \
  extern "C" decltype(Vector<T>::raw) symbol(decltype(Vector<T>::raw)); \
  HWY_INLINE Vector<T> Name(Vector<T> x) { return Vector<T>{symbol(x.raw)}; }
#define TY_SLEEF_BINARY(Name, symbol, T)                                                          \
  extern "C" decltype(Vector<T>::raw) symbol(decltype(Vector<T>::raw), decltype(Vector<T>::raw)); \
  HWY_INLINE Vector<T> Name(Vector<T> a, Vector<T> b) { return Vector<T>{symbol(a.raw, b.raw)}; }
#define TY_SLEEF(KIND, Name, name, ulps)        \
  KIND(Name, TY_SLEEF_FLOAT(name, ulps), float) \
  KIND(Name, TY_SLEEF_DOUBLE(name, ulps), double)

TY_SLEEF(TY_SLEEF_UNARY, SleefExp, exp, u10)
TY_SLEEF(TY_SLEEF_UNARY, SleefExp2, exp2, u10)
TY_SLEEF(TY_SLEEF_UNARY, SleefLog, log, u35)
TY_SLEEF(TY_SLEEF_UNARY, SleefLog2, log2, u35)
TY_SLEEF(TY_SLEEF_UNARY, SleefLog10, log10, u10)
TY_SLEEF(TY_SLEEF_UNARY, SleefSin, sin, u35)
TY_SLEEF(TY_SLEEF_UNARY, SleefCos, cos, u35)
TY_SLEEF(TY_SLEEF_UNARY, SleefTan, tan, u35)
TY_SLEEF(TY_SLEEF_UNARY, SleefAtan, atan, u35)
TY_SLEEF(TY_SLEEF_BINARY, SleefAtan2, atan2, u35)
TY_SLEEF(TY_SLEEF_BINARY, SleefPow, pow, u10)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

#undef TY_SLEEF
#undef TY_SLEEF_BINARY
#undef TY_SLEEF_UNARY
#undef TY_SLEEF_DOUBLE
#undef TY_SLEEF_FLOAT

template <typename V>
HWY_INLINE V Like(V /*example*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

// Returns `narrow` for vectors of float, and `wide` for vectors of double.
template <typename V>
constexpr double ByWidth(double narrow, double wide) {
  return sizeof(hn::TFromV<V>) == 4 ? narrow : wide;
}

// False for NaN.
template <typename V>
HWY_INLINE auto IsWithin(V x, double low, double high) {
  return hn::And(x >= Like(x, low), x <= Like(x, high));
}

template <typename V>
HWY_INLINE V KeepingZero(V x, V value) {
  return hn::IfThenElse(x == Like(x, 0), x, value);
}

// The highest coefficient comes first. Odd and even powers are summed separately, which halves the
// latency.
template <typename V, typename... Rest>
HWY_INLINE V Polynomial(V x, double highest, double next, Rest... rest) {
  const V square = x * x;
  V odd = Like(x, highest);
  V even = Like(x, next);
  HWY_UNROLL(16)
  for (const double coefficient : {rest...}) {
    const V lower = hn::MulAdd(odd, square, Like(x, coefficient));
    odd = even;
    even = lower;
  }
  return hn::MulAdd(odd, x, even);
}

// A number as the sum of two, which has twice the digits.
template <typename V>
struct TwoPart {
  V high;
  V low;
};

// Returns log(2). The high part has so few digits that its product with an exponent is exact.
template <typename V>
HWY_INLINE TwoPart<V> LogOfTwo(V like) {
  constexpr double kHigh = ByWidth<V>(0x1.62e4p-1, 0x1.62e42feep-1);
  return {Like(like, kHigh),
          Like(like, ByWidth<V>(std::numbers::ln2 - kHigh, 0x1.a39ef35793c76p-33))};
}

// (exp(r) - 1 - r) / r^2, for |r| up to half of log(2).
template <typename V>
HWY_INLINE V ExpSeries(V r) {
  return sizeof(hn::TFromV<V>) == 4
             ? Polynomial(r, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5)
             : Polynomial(r, 1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800,
                          1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24,
                          1.0 / 6, 0.5);
}

// Adding this rounds to a whole number, which is left in the sum's lowest bits.
template <typename V>
HWY_INLINE V Anchor(V like) {
  return Like(like, ByWidth<V>(0x1.8p23, 0x1.8p52));
}

// Multiplies `value` by 2 to the power of the whole number that was added to the anchor.
template <typename V>
HWY_INLINE V Scaled(V value, V anchored) {
  using T = hn::TFromV<V>;
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  const auto scale = hn::ShiftLeft<std::numeric_limits<T>::digits - 1>(hn::BitCast(bits, anchored));
  return hn::BitCast(d, hn::BitCast(bits, value) + scale);
}

// Computes exp(r) - 1, for |r| up to half of log(2).
template <typename V>
HWY_INLINE V SmallExpm1(V r) {
  return hn::MulAdd(r * r, ExpSeries(r), r);
}

// Returns exp(r) times 2 to the power of the whole number that was added to the anchor.
template <typename V>
HWY_INLINE V ScaledExp(V r, V anchored) {
  return Scaled(Like(r, 1) + SmallExpm1(r), anchored);
}

// Splits x into a whole multiple of log(2), which is added to the anchor, and a small rest.
template <typename V>
struct SplitForExp {
  HWY_INLINE explicit SplitForExp(V x)
      : anchored(hn::MulAdd(x, Like(x, std::numbers::log2e), Anchor(x))) {
    const V twos = anchored - Anchor(x);
    rest = hn::NegMulAdd(twos, LogOfTwo(x).low, hn::NegMulAdd(twos, LogOfTwo(x).high, x));
  }

  V anchored;
  V rest;
};

// Computes exp(x) where that is a normal number. Highway's takes twice the steps, to cover other x.
template <typename V>
HWY_INLINE V UsualExp(V x) {
  const SplitForExp<V> split(x);
  return ScaledExp(split.rest, split.anchored);
}

// Computes exp(x) - 1, for x from -80 to 88.
template <typename V>
HWY_INLINE V UsualExpm1(V x) {
  const SplitForExp<V> split(x);
  const V scale = Scaled(Like(x, 1), split.anchored);
  return hn::MulAdd(scale, SmallExpm1(split.rest), scale - Like(x, 1));
}

// These five take any input.

template <typename V>
HWY_INLINE V ExpOf(V x) {
  const hn::DFromV<V> d;
  const auto is_usual = IsWithin(x, ByWidth<V>(-87, -700), ByWidth<V>(88, 700));
  const V y = UsualExp(x);
  if (HWY_LIKELY(hn::AllTrue(d, is_usual))) return y;
  // Results of zero are common, as in a masked softmax or far from a Gaussian's centre.
  const auto is_zero = x < Like(x, ByWidth<V>(-104, -746));
  if (hn::AllTrue(d, hn::Or(is_usual, is_zero))) return hn::IfThenElseZero(is_usual, y);
  return hn::IfThenElse(is_usual, y, SleefExp(x));
}

template <typename V>
HWY_INLINE V Exp2Of(V x) {
  const hn::DFromV<V> d;
  const auto is_usual = hn::Abs(x) <= Like(x, ByWidth<V>(125, 1021));
  const V anchored = x + Anchor(x);
  const V y = ScaledExp((x - (anchored - Anchor(x))) * Like(x, std::numbers::ln2), anchored);
  return HWY_LIKELY(hn::AllTrue(d, is_usual)) ? y : hn::IfThenElse(is_usual, y, SleefExp2(x));
}

template <typename V>
HWY_INLINE V LogOf(V x) {
  using Limits = std::numeric_limits<hn::TFromV<V>>;
  const hn::DFromV<V> d;
  const auto is_usual = IsWithin(x, Limits::min(), Limits::max());
  const V y = hn::Log(d, x);
  return HWY_LIKELY(hn::AllTrue(d, is_usual)) ? y : hn::IfThenElse(is_usual, y, SleefLog(x));
}

template <typename V>
HWY_INLINE V SinOf(V x) {
  const hn::DFromV<V> d;
  const auto is_usual = IsWithin(x, -1000, 1000);
  const V y = KeepingZero(x, hn::Sin(d, x));
  return HWY_LIKELY(hn::AllTrue(d, is_usual)) ? y : hn::IfThenElse(is_usual, y, SleefSin(x));
}

template <typename V>
HWY_INLINE V CosOf(V x) {
  const hn::DFromV<V> d;
  const auto is_usual = IsWithin(x, -1000, 1000);
  const V y = hn::IfThenElse(hn::Abs(x) < Like(x, 1e-8), Like(x, 1), hn::Cos(d, x));
  return HWY_LIKELY(hn::AllTrue(d, is_usual)) ? y : hn::IfThenElse(is_usual, y, SleefCos(x));
}

// For finite x above -1, up to 1e30.
template <typename V>
HWY_INLINE V Log1pOf(V x) {
  return KeepingZero(x, hn::Log1p(hn::DFromV<V>(), x));
}

// For x up to 88.
template <typename V>
HWY_INLINE V Expm1Of(V x) {
  return KeepingZero(x, UsualExpm1(hn::Max(x, Like(x, -80))));
}

// These two are for |x| up to 80.
template <typename V>
HWY_INLINE V SinhOf(V x) {
  const V grown = UsualExpm1(hn::Abs(x));
  return hn::CopySign(Like(x, 0.5) * (grown + (grown / (grown + Like(x, 1)))), x);
}
template <typename V>
HWY_INLINE V CoshOf(V x) {
  const V grown = UsualExp(hn::Abs(x));
  return hn::MulAdd(Like(x, 0.5), grown, Like(x, 0.5) / grown);
}

// For any x but NaN.
template <typename V>
HWY_INLINE V TanhOf(V x) {
  const V grown = UsualExpm1(hn::Min(hn::Abs(x + x), Like(x, 40)));
  return hn::CopySignToAbs(grown / (grown + Like(x, 2)), x);
}

// For |x| up to 1e15.
template <typename V>
HWY_INLINE V AsinhOf(V x) {
  const V one = Like(x, 1);
  const V square = x * x;
  return hn::CopySign(Log1pOf(hn::Abs(x) + (square / (one + hn::Sqrt(one + square)))), x);
}

// Whether the point (a, b) is the origin, or has a length whose square is safe to work with.
template <typename V>
HWY_INLINE auto HasModerateLength(V a, V b) {
  const V size = hn::Abs(a) + hn::Abs(b);
  return hn::Or(size == Like(a, 0),
                IsWithin(size, ByWidth<V>(1e-15, 1e-140), ByWidth<V>(1e15, 1e140)));
}

// For a point that HasModerateLength.
template <typename V>
HWY_INLINE V LengthOf(V a, V b) {
  const V larger = hn::Max(hn::Abs(a), hn::Abs(b));
  const V smaller = hn::Min(hn::Abs(a), hn::Abs(b));
  return hn::Sqrt(hn::MulAdd(larger, larger, smaller * smaller));
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
