// Powers of real numbers, on vectors. The usual ones take a quicker way than SLEEF's.

#if defined(TENSORYARD_CPU_VECTOR_POWER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORYARD_CPU_VECTOR_POWER_INL_H
#undef TENSORYARD_CPU_VECTOR_POWER_INL_H
#else
#define TENSORYARD_CPU_VECTOR_POWER_INL_H
#endif

#include "engine/cpu/two_part_math-inl.h"

#if TY_HAS_VECTOR_MATH
HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {

template <typename V>
HWY_INLINE V GeneralPower(V x, V y) {
  using Limits = std::numeric_limits<hn::TFromV<V>>;
  const TwoPart<V> log = PreciseLog(x);
  const V high = y * log.high;
  const V power = PreciseExp<V>({high, hn::MulAdd(y, log.low, hn::MulSub(y, log.high, high))});
  // The exponent multiplies the logarithm's error.
  const auto is_usual = hn::And(IsWithin(x, Limits::min(), Limits::max()), IsWithin(high, -16, 16));
  const hn::DFromV<V> d;
  if (hn::AllTrue(d, is_usual)) return power;
  // Zeros are common, as in a dark image. The sign of -0 would depend on the exponent.
  const hn::RebindToSigned<decltype(d)> bits;
  const auto is_zero =
      hn::And(hn::RebindMask(d, hn::BitCast(bits, x) == hn::Zero(bits)), y > hn::Zero(d));
  if (hn::AllTrue(d, hn::Or(is_usual, is_zero))) return hn::IfThenElseZero(is_usual, power);
  return hn::IfThenElse(is_usual, power, SleefPow(x, y));
}

// Computes x^(halves / 2) by squaring, for a whole number of halves from 0 to 255. It keeps twice
// the digits, so a result that is representable comes out exactly.
template <typename V>
HWY_INLINE V PowerBySquaring(V x, V halves) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  // A whole number that is added to this power of two lies in the sum's lowest bits.
  auto left = hn::BitCast(bits, halves + Like(x, ByWidth<V>(0x1p23, 0x1p52))) & hn::Set(bits, 255);
  const auto take_bit = [&]() HWY_ATTR {
    const auto is_set = hn::RebindMask(d, hn::TestBit(left, hn::Set(bits, 1)));
    left = hn::ShiftRight<1>(left);
    return is_set;
  };
  TwoPart<V> power = {Like(x, 1), hn::Zero(d)};
  if (const auto has_root = take_bit(); !hn::AllFalse(d, has_root))
    power.high = hn::IfThenElse(has_root, hn::Sqrt(x), power.high);
  for (TwoPart<V> base = {x, hn::Zero(d)};; base = PreciseProduct(base, base)) {
    if (const auto has_base = take_bit(); !hn::AllFalse(d, has_base)) {
      const TwoPart<V> product = PreciseProduct(power, base);
      power = {hn::IfThenElse(has_base, product.high, power.high),
               hn::IfThenElse(has_base, product.low, power.low)};
    }
    if (hn::AllTrue(bits, left == hn::Zero(bits))) return power.high + power.low;
  }
}

// Computes x^y, by squaring where y is a small multiple of a half.
template <typename D, typename V>
HWY_INLINE V UncommonPower(D d, V x, V y) {
  const V halves = hn::Abs(y + y);
  const auto is_small = hn::And(halves < Like(y, 256), hn::Floor(halves) == halves);
  if (hn::AllFalse(d, is_small)) return GeneralPower(x, y);
  V power = PowerBySquaring(x, hn::IfThenElseZero(is_small, halves));
  // Near the ends of the range the extra digits are lost. A zero of either sign comes out as +0.
  const auto is_in_range =
      IsWithin(hn::Abs(power), ByWidth<V>(0x1p-100, 0x1p-960), ByWidth<V>(0x1p100, 0x1p960));
  const auto is_zero = hn::And(x == hn::Zero(d), hn::Not(hn::IsNegative(x)));
  const auto is_done = hn::And(is_small, hn::Or(is_in_range, is_zero));
  if (const auto inverts = y < hn::Zero(d); !hn::AllFalse(d, inverts))
    power = hn::IfThenElse(inverts, Like(x, 1) / power, power);
  return hn::AllTrue(d, is_done) ? power : hn::IfThenElse(is_done, power, GeneralPower(x, y));
}

// Computes x^y. The common exponents need only a product or a square root.
template <typename D, typename V>
HWY_INLINE V PowerOf(D d, V x, V y) {
  const V one = Like(x, 1);
  const V square = x * x;
  if (hn::AllTrue(d, y == Like(y, 2))) return square;
  V result =
      hn::IfThenElse(y == Like(y, 2), square, square * hn::IfThenElse(y == Like(y, 3), x, square));
  auto is_done = hn::And(IsWithin(y, 2, 4), hn::Floor(y) == y);
  if (hn::AllTrue(d, is_done)) return result;
  const auto is_root = hn::And(hn::Abs(y) == Like(y, 0.5), x >= Like(x, 0));
  const auto is_plain = hn::Or(is_root, hn::Abs(y) == one);
  if (!hn::AllFalse(d, is_plain)) {
    const V base = hn::IfThenElse(is_root, hn::Sqrt(hn::Abs(x)), x);
    result = hn::IfThenElse(is_plain, hn::IfThenElse(y < Like(y, 0), one / base, base), result);
    is_done = hn::Or(is_done, is_plain);
  }
  return hn::AllTrue(d, is_done) ? result : hn::IfThenElse(is_done, result, UncommonPower(d, x, y));
}

}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
