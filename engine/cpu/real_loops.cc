// Vector loops for the costly functions of real numbers and integers.

#include <cmath>

#include "engine/backend/scalar_functions.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scalar_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/real_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/vector_math-inl.h"
#include "engine/cpu/vector_power-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

#if TY_HAS_VECTOR_MATH

// A function on vectors, and the lanes for which it is right. The rest go to the scalar function.
template <typename F>
struct Fast;

#define TY_FAST(F, covered, value)                                               \
  template <>                                                                    \
  struct Fast<scalar::F> {                                                       \
    template <typename D, typename V>                                            \
    static HWY_INLINE auto Covers([[maybe_unused]] D d, [[maybe_unused]] V x,    \
                                  [[maybe_unused]] V y) {                        \
      return covered;                                                            \
    }                                                                            \
    template <typename D, typename V>                                            \
    static HWY_INLINE V Apply([[maybe_unused]] D d, V x, [[maybe_unused]] V y) { \
      return value;                                                              \
    }                                                                            \
  }

template <typename D>
HWY_INLINE auto Everywhere(D d) {
  return hn::Not(hn::MaskFalse(d));
}

// Whether the quotient is small enough for every whole number near it to be a float.
template <typename V>
HWY_INLINE auto HasSmallQuotient(V x, V y) {
  return hn::And(hn::IsFinite(y), hn::Abs(x / y) < Like(x, ByWidth<V>(0x1p22, 0x1p51)));
}

// The rounded quotient may reach a whole number that the true one does not.
template <typename V>
HWY_INLINE V FloorOfQuotient(V x, V y) {
  const V guess = hn::Floor(x / y);
  const V rest = hn::NegMulAdd(guess, y, x);
  const auto is_over = hn::And(rest != Like(x, 0), hn::IsNegative(hn::Xor(rest, y)));
  return hn::IfThenElse(is_over, guess - Like(x, 1), guess);
}

template <typename D, typename V>
HWY_INLINE V NextTowards(D d, V x, V y) {
  const hn::RebindToSigned<D> bits;
  const auto grows = hn::RebindMask(bits, hn::Xor(y > x, x < Like(x, 0)));
  return hn::BitCast(
      d, hn::BitCast(bits, x) + hn::IfThenElse(grows, hn::Set(bits, 1), hn::Set(bits, -1)));
}

template <typename V>
HWY_INLINE V AcoshOf(V x) {
  const V excess = x - Like(x, 1);
  return Log1pOf(excess + hn::Sqrt(excess * (x + Like(x, 1))));
}

template <typename V>
HWY_INLINE V AtanhOf(V x) {
  const V size = hn::Abs(x);
  return hn::CopySign(Like(x, 0.5) * Log1pOf((size + size) / (Like(x, 1) - size)), x);
}

// Newton's method finds the root's reciprocal without dividing. One more step on the root itself
// makes the roots of exact cubes exact.
template <typename D, typename V>
HWY_INLINE V CubeRootOf(D d, V x) {
  constexpr bool kIsWide = sizeof(hn::TFromV<V>) == 8;
  const hn::Repartition<std::int32_t, D> words;
  const hn::Repartition<float, D> floats;
  const V size = hn::Abs(x);
  const V third = Like(x, 1.0 / 3);
  // A float's bits are nearly its logarithm, so a third of them gives a guess within 4%.
  const auto shrunk = hn::ConvertTo(floats, hn::BitCast(words, size)) * hn::Set(floats, 1.0F / 3);
  V inverse = hn::BitCast(
      d, hn::Set(words, kIsWide ? 0x553ef0ff : 0x54a21d2a) - hn::ConvertTo(words, shrunk));
  HWY_UNROLL(3)
  for (int step = 0; step < (kIsWide ? 3 : 2); ++step) {
    const V gap = hn::NegMulAdd(size * inverse, inverse * inverse, Like(x, 1));
    inverse = hn::MulAdd(inverse * third, gap, inverse);
  }
  const V square = inverse * inverse;
  const V root = size * square;
  return hn::CopySign(hn::MulAdd(hn::NegMulAdd(root * root, root, size), square * third, root), x);
}

// erf(x) / x as a polynomial in x^2, for |x| up to 1. The coefficients here and in the next
// function are minimax fits, whose own error is under a sixth of a rounding of erf.
template <typename V>
HWY_INLINE V ErfOverX(V square) {
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    return Polynomial(square, 7.853775408225433e-05, -0.0008010167588377736, 0.005188324721125138,
                      -0.026853810374564434, 0.11283585111302945, -0.3761262582094755,
                      1.1283791657262359);
  } else {
    return Polynomial(square, -7.779434147797646e-10, 1.3710961400161857e-08,
                      -1.6206309217284938e-07, 1.644713095739716e-06, -1.4924712250437853e-05,
                      0.00012055293574114656, -0.0008548325929217719, 0.005223977606116374,
                      -0.0268661706431112, 0.11283791670944184, -0.3761263890318352,
                      1.1283791670955126);
  }
}

// log(1 - erf(1 + excess)), from 0 to where erf rounds to 1. It is only as exact as erf needs.
template <typename V>
HWY_INLINE V LogOfErfTail(V excess) {
  if constexpr (sizeof(hn::TFromV<V>) == 4) {
    return Polynomial(excess, 0.0001603688517023706, -0.001737932149004277, 0.009782314867103592,
                      -0.04144337576889122, -0.843130946634653, -2.6389658911019147,
                      -1.8496055263433817);
  } else {
    return Polynomial(excess, 1.6921070927812548e-11, -3.5378634403217095e-10,
                      3.126652676481218e-09, -1.3486914150130653e-08, 6.740014500435444e-09,
                      2.996861062013338e-07, -2.2598572301637135e-06, 9.797527995172773e-06,
                      -2.728953862771133e-05, 2.634303826744792e-05, 0.00023729951673318115,
                      -0.0019778970626373937, 0.010033824524295519, -0.04156109796413829,
                      -0.8431072563623132, -2.638967514234723, -1.8496055099332485);
  }
}

// For any x but NaN.
template <typename V>
HWY_INLINE V ErfOf(V x) {
  const V one = Like(x, 1);
  const V size = hn::Min(hn::Abs(x), Like(x, ByWidth<V>(4, 6)));
  const V near_zero = size * ErfOverX(size * size);
  const V near_one = one - UsualExp(LogOfErfTail(size - one));
  return hn::CopySign(hn::IfThenElse(size < one, near_zero, near_one), x);
}

TY_FAST(Sqrt, Everywhere(d), hn::Sqrt(x));
TY_FAST(Cbrt,
        hn::Or(x == Like(x, 0),
               IsWithin(hn::Abs(x), ByWidth<V>(1e-30, 1e-290), ByWidth<V>(1e38, 1e308))),
        CubeRootOf(d, x));
TY_FAST(Exp, Everywhere(d), ExpOf(x));
TY_FAST(Exp2, Everywhere(d), Exp2Of(x));
TY_FAST(Expm1, x <= Like(x, 88), Expm1Of(x));
TY_FAST(Log, Everywhere(d), LogOf(x));
TY_FAST(Log1p, hn::And(x > Like(x, -1), x < Like(x, 1e30)), Log1pOf(x));
TY_FAST(Log2, Everywhere(d), SleefLog2(x));
TY_FAST(Log10, Everywhere(d), SleefLog10(x));
TY_FAST(Sin, Everywhere(d), SinOf(x));
TY_FAST(Cos, Everywhere(d), CosOf(x));
TY_FAST(Tan, Everywhere(d), SleefTan(x));
TY_FAST(Asin, IsWithin(x, -1, 1), KeepingZero(x, hn::Asin(d, x)));
TY_FAST(Acos, IsWithin(x, -1, 1), hn::Acos(d, x));
TY_FAST(Atan, Everywhere(d), SleefAtan(x));
TY_FAST(Sinh, IsWithin(x, -80, 80), SinhOf(x));
TY_FAST(Cosh, IsWithin(x, -80, 80), CoshOf(x));
TY_FAST(Tanh, hn::Not(hn::IsNaN(x)), TanhOf(x));
TY_FAST(Asinh, IsWithin(x, -1e15, 1e15), AsinhOf(x));
TY_FAST(Acosh, IsWithin(x, 1, 1e15), AcoshOf(x));
TY_FAST(Atanh, hn::Abs(x) < Like(x, 1), AtanhOf(x));
TY_FAST(Erf, hn::Not(hn::IsNaN(x)), ErfOf(x));
TY_FAST(Pow, Everywhere(d), PowerOf(d, x, y));
// SLEEF's reduction of the angle overflows near the ends of the range.
TY_FAST(Atan2, HasModerateLength(x, y), SleefAtan2(x, y));
TY_FAST(Hypot, HasModerateLength(x, y), LengthOf(x, y));
TY_FAST(LogAddExp, hn::Not(hn::IsNaN(x - y)),
        hn::Max(x, y) + Log1pOf(ExpOf(hn::Neg(hn::Abs(x - y)))));
TY_FAST(FloorDivide, HasSmallQuotient(x, y), FloorOfQuotient(x, y));
TY_FAST(Modulo, HasSmallQuotient(x, y),
        hn::CopySign(hn::NegMulAdd(FloorOfQuotient(x, y), y, x), y));
TY_FAST(NextAfter, hn::And(x != Like(x, 0), hn::Or(x<y, x> y)), NextTowards(d, x, y));
#undef TY_FAST

// Stores the values, but for the lanes that the fast function does not cover.
template <typename F, typename T, typename V>
HWY_NOINLINE void StoreMended(V values, std::uint64_t is_covered, const T* a, const T* b, T* to) {
  constexpr std::int64_t kLanes = hn::MaxLanes(hn::DFromV<V>());
  T fast[kLanes];
  hn::StoreU(values, hn::DFromV<V>(), fast);
  HWY_UNROLL(1)
  for (std::int64_t k = 0; k < kLanes; ++k)
    to[k] = (is_covered >> k & 1) != 0 ? fast[k] : F::Apply(a[k], b[k], T{});
}

template <typename F, typename T>
HWY_NOINLINE void FastVectors(T* to, const T* a, const T* b, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  for (std::int64_t i = 0; i < count; i += kLanes) {
    PrefetchAhead<2>(a + i, kLanes);
    if (F::kInfo.arity > 1) PrefetchAhead<2>(b + i, kLanes);
    const auto x = hn::LoadU(d, a + i);
    const auto y = hn::LoadU(d, b + i);
    const auto covered = Fast<F>::Covers(d, x, y);
    const auto values = Fast<F>::Apply(d, x, y);
    if (HWY_LIKELY(hn::AllTrue(d, covered))) {
      hn::StoreU(values, d, to + i);
    } else {
      StoreMended<F>(values, hn::BitsFromMask(d, covered), a + i, b + i, to + i);
    }
  }
}

template <typename F, typename T>
void FastLoop(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const std::int64_t even = count / kLanes * kLanes;
  const T* first = static_cast<const T*>(a);
  const T* second = static_cast<const T*>(b);
  FastVectors<F>(static_cast<T*>(out), first, second, even);
  if (even == count) return;
  // The spare lanes repeat an element, so they take no slow path that the others do not.
  T x[kLanes];
  T y[kLanes];
  hn::StoreU(hn::LoadNOr(hn::Set(d, first[even]), d, first + even, count - even), d, x);
  hn::StoreU(hn::LoadNOr(hn::Set(d, second[even]), d, second + even, count - even), d, y);
  FastVectors<F>(x, x, y, kLanes);
  hn::StoreN(hn::LoadU(d, x), d, static_cast<T*>(out) + even, count - even);
}

// Powers for which PowerOf has no quicker way, and so need not look for one.
struct GeneralPow : scalar::Pow {};
template <>
struct Fast<GeneralPow> : Fast<scalar::Pow> {
  template <typename D, typename V>
  static HWY_INLINE V Apply(D /*d*/, V x, V y) {
    return GeneralPower(x, y);
  }
};

// Only exponents that are multiples of a half have quicker ways. Both loops give the same bits.
template <typename T>
void FloatPowerLoop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  const hn::ScalableTag<T> d;
  for (std::int64_t i = 0; i < count; i += hn::MaxLanes(d)) {
    const auto y = hn::LoadNOr(hn::Set(d, 0.25), d, static_cast<const T*>(b) + i, count - i);
    if (!hn::AllFalse(d, hn::Floor(y + y) == y + y))
      return FastLoop<scalar::Pow, T>(out, a, b, c, count);
  }
  FastLoop<GeneralPow, T>(out, a, b, c, count);
}

// AVX2 cannot convert between doubles and 64-bit integers. Below 2^51, a whole number that is added
// to this lies in the sum's lowest bits.
constexpr double kWholeAnchor = 0x1.8p52;

template <typename Float, typename T>
HWY_INLINE Float ExactFloat(T whole) {
  if constexpr (sizeof(T) < 8) return static_cast<Float>(whole);
  const std::uint64_t sum = BitsAs<std::uint64_t>(kWholeAnchor) + static_cast<std::uint64_t>(whole);
  return static_cast<Float>(BitsAs<double>(sum) - kWholeAnchor);
}

// Wraps if T is too narrow.
template <typename T, typename Float>
HWY_INLINE T ExactInteger(Float whole) {
  if constexpr (sizeof(Float) == 4) return static_cast<T>(static_cast<std::int32_t>(whole));
  return static_cast<T>(BitsAs<std::uint64_t>(whole + kWholeAnchor) -
                        BitsAs<std::uint64_t>(kWholeAnchor));
}

// Processors have no vector division of integers, but floats with bits to spare divide exactly.
template <typename F, typename T>
void IntegerDivisionLoop(void* out, const void* a, const void* b, const void* /*c*/,
                         std::int64_t count) {
  using Float = std::conditional_t<sizeof(T) <= 2, float, double>;
  const T* dividends = static_cast<const T*>(a);
  const T* divisors = static_cast<const T*>(b);
  T* to = static_cast<T*>(out);
  std::uint64_t bits = 0;
  if constexpr (sizeof(T) == 8) {
    for (std::int64_t i = 0; i < count; ++i)
      bits |= scalar::Magnitude(dividends[i]) | scalar::Magnitude(divisors[i]);
  }
  if (bits >> 51 != 0) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = F::Apply(dividends[i], divisors[i], T{});
    return;
  }
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
  for (std::int64_t i = 0; i < count; ++i) {
    // Dividing by zero gives zero. A choice here would keep narrow integers out of vectors.
    const T is_zero = divisors[i] == 0;
    const auto x = ExactFloat<Float, T>(dividends[i] & (is_zero - 1));
    const auto y = ExactFloat<Float, T>(divisors[i] | is_zero);
    const Float quotient = std::floor(x / y);
    to[i] = ExactInteger<T>(std::is_same_v<F, scalar::Modulo> ? x - (quotient * y) : quotient);
  }
}

// Signs do not change a product's bits, so T is unsigned.
template <typename T>
void IntegerPowerLoop(void* out, const void* a, const void* b, const void* /*c*/,
                      std::int64_t count) {
  const hn::ScalableTag<T> d;
  const auto one = hn::Set(d, 1);
  for (std::int64_t i = 0; i < count; i += hn::MaxLanes(d)) {
    auto base = hn::LoadN(d, static_cast<const T*>(a) + i, count - i);
    auto exponent = hn::LoadN(d, static_cast<const T*>(b) + i, count - i);
    auto power = hn::IfThenElse(hn::TestBit(exponent, one), base, one);
    while (exponent = hn::ShiftRight<1>(exponent), !hn::AllTrue(d, exponent == hn::Zero(d))) {
      base = hn::Mul(base, base);
      power = hn::IfThenElse(hn::TestBit(exponent, one), hn::Mul(power, base), power);
    }
    hn::StoreN(power, d, static_cast<T*>(out) + i, count - i);
  }
}

#endif

ScalarLoop RealLoop([[maybe_unused]] ScalarFunction function, [[maybe_unused]] DType dtype) {
  ScalarLoop loop = nullptr;
#if TY_HAS_VECTOR_MATH
  scalar::AllFunctions::Visit(function, [&]<typename F>(F) HWY_ATTR {
    if constexpr (requires { sizeof(Fast<F>); }) {
      VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
        if constexpr (std::is_floating_point_v<T> && std::is_same_v<F, scalar::Pow>) {
          loop = FloatPowerLoop<T>;
        } else if constexpr (std::is_floating_point_v<T>) {
          loop = FastLoop<F, T>;
        } else if constexpr (std::is_integral_v<T> && std::is_same_v<F, scalar::Pow>) {
          loop = IntegerPowerLoop<std::make_unsigned_t<T>>;
        } else if constexpr (std::is_integral_v<T> && scalar::kComputesIn<F, T>) {
          loop = IntegerDivisionLoop<F, T>;
        }
      });
    }
  });
#endif
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(RealLoop);

ScalarLoop RealLoopFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(RealLoop)(function, dtype);
}

}  // namespace tensoryard::cpu
#endif
