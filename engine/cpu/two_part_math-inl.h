// Functions on vectors that keep more digits than one number has, as the sum of two.

#if defined(TENSORYARD_CPU_TWO_PART_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_TWO_PART_MATH_INL_H
#undef TENSORYARD_CPU_TWO_PART_MATH_INL_H
#else
#define TENSORYARD_CPU_TWO_PART_MATH_INL_H
#endif

#include <numbers>

#include "engine/cpu/vector_math-inl.h"

#if TY_HAS_VECTOR_MATH
HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

template <typename V>
HWY_INLINE TwoPart<V> PreciseProduct(TwoPart<V> a, TwoPart<V> b) {
  const V high = a.high * b.high;
  const V lost = hn::MulSub(a.high, b.high, high);
  return {high, hn::MulAdd(a.high, b.low, hn::MulAdd(a.low, b.high, lost))};
}

// `b` must not have a greater exponent than `a`.
template <typename V>
HWY_INLINE TwoPart<V> PreciseSum(TwoPart<V> a, TwoPart<V> b) {
  const V high = a.high + b.high;
  return {high, ((a.high - high) + b.high) + (a.low + b.low)};
}

// Gives the same number, with its rounded value as the high part and the remainder as the low.
template <typename V>
HWY_INLINE TwoPart<V> Rounded(TwoPart<V> x) {
  const V high = x.high + x.low;
  return {high, (x.high - high) + x.low};
}

// Computes log(x) for a positive normal x. Here x = 2^e * m with m near 1, and log(m) is the series
// of 2 atanh(s) for s = (m - 1) / (m + 1). The error is a fortieth of a rounding.
template <typename V>
HWY_INLINE TwoPart<V> PreciseLog(V x) {
  using T = hn::TFromV<V>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> bits;
  const auto twos = hn::ShiftRight<kFractionBits>(
      hn::BitCast(bits, x) - hn::BitCast(bits, Like(x, std::numbers::sqrt2 / 2)));
  const V above =
      hn::BitCast(d, hn::BitCast(bits, x) - hn::ShiftLeft<kFractionBits>(twos)) - Like(x, 1);
  const V half_inverse = Like(x, 2) / (above + Like(x, 2));
  const V twice_s = above * half_inverse;
  const V rest = hn::NegMulAdd(twice_s, Like(x, 0.5) * above, above - twice_s) * half_inverse;
  const V square = Like(x, 0.25) * twice_s * twice_s;
  const V series = sizeof(T) == 4
                       ? Polynomial(square, 1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3)
                       : Polynomial(square, 1.0 / 23, 1.0 / 21, 1.0 / 19, 1.0 / 17, 1.0 / 15,
                                    1.0 / 13, 1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3);
  const V e = hn::ConvertTo(d, twos);
  const V whole = e * LogOfTwo(x).high;
  const V sum = whole + twice_s;
  const V small =
      hn::MulAdd(e, LogOfTwo(x).low, hn::MulAdd(rest, square, rest)) + ((whole - sum) + twice_s);
  const V tail = hn::MulAdd(twice_s * square, series, small);
  return Rounded<V>({sum, tail});
}

// Computes exp(t) for |t| up to 80. Only the last addition rounds much, so a result that is
// representable comes out exactly.
template <typename V>
HWY_INLINE V PreciseExp(TwoPart<V> t) {
  using T = hn::TFromV<V>;
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> bits;
  const V one = hn::Set(d, 1);
  const V twos = hn::Round(t.high * Like(one, std::numbers::log2e));
  const V reduced = hn::NegMulAdd(twos, LogOfTwo(one).high, t.high);
  const V small = hn::NegMulAdd(twos, LogOfTwo(one).low, t.low);
  const V r = reduced + small;
  const V sum = one + reduced;
  const V value = sum + hn::MulAdd(r * r, ExpSeries(r), ((one - sum) + reduced) + small);
  return hn::BitCast(
      d, hn::BitCast(bits, value) +
             hn::ShiftLeft<std::numeric_limits<T>::digits - 1>(hn::ConvertTo(bits, twos)));
}

// Computes cos(x) for a double from 0 to 2 pi. It is the sine or the cosine of what is left after
// the nearest number of quarter turns, and each is a series in the square of that. The error is
// under a hundredth of the last place.
HWY_INLINE TwoPart<Vector<double>> PreciseCos(Vector<double> x) {
  using V = Vector<double>;
  const hn::ScalableTag<double> d;
  const V quarters = hn::Round(x * Like(x, 2 / std::numbers::pi));
  // A quarter turn is the sum of three numbers. The first two have exact products with `quarters`.
  const V most = hn::NegMulAdd(quarters, Like(x, 0x1.921fb54442d18p0), x);
  const TwoPart<V> r = PreciseSum<V>(
      {most, hn::Zero(d)},
      {quarters * Like(x, -0x1.1a62633145c00p-54), quarters * Like(x, -0x1.b839a252049c1p-104)});
  const TwoPart<V> square = PreciseProduct(r, r);
  const auto is_sine = hn::Abs(quarters - Like(x, 2)) == Like(x, 1);
  const auto either = [&](double of_sine, double of_cosine) HWY_ATTR {
    return hn::IfThenElse(is_sine, Like(x, of_sine), Like(x, of_cosine));
  };
  // The terms from the sixth power on need only one part. 18! is exact in a double.
  V rest = hn::Zero(d);
  double factorial = 6402373705728000;
  HWY_UNROLL(7)
  for (int power = 18; power >= 6; power -= 2) {
    rest = hn::NegMulAdd(rest, square.high, either(1 / (factorial * (power + 1)), 1 / factorial));
    factorial /= power * (power - 1);
  }
  TwoPart<V> series = PreciseSum<V>(
      {either(1.0 / 120, 1.0 / 24), either(0x1.1111111111111p-63, 0x1.5555555555555p-59)},
      {hn::Neg(rest) * square.high, hn::Zero(d)});
  series = PreciseSum<V>({either(-1.0 / 6, -0.5), either(-0x1.5555555555555p-57, 0)},
                         PreciseProduct(series, square));
  series = PreciseSum<V>({Like(x, 1), hn::Zero(d)}, PreciseProduct(series, square));
  const V sign = hn::IfThenElse(IsWithin(quarters, 1, 2), Like(x, -1), Like(x, 1));
  return Rounded(PreciseProduct<V>(series, {hn::IfThenElse(is_sine, sign * r.high, sign),
                                            hn::IfThenElseZero(is_sine, sign * r.low)}));
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
