// Vector loops for the arithmetic and the costly functions of complex numbers. Each formula holds
// for operands of moderate size. The scalar function takes the rest, and with them the special
// values.

#include <algorithm>
#include <numbers>

#include "engine/backend/scalar_functions.h"
#include "engine/cpu/prefetch.h"
#include "engine/cpu/scalar_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/complex_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "engine/cpu/lanes-inl.h"
#include "engine/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

#if TY_HAS_VECTOR_MATH

// These are not inlined, which would multiply the time that this file takes to compile.
template <typename V>
HWY_NOINLINE Pair<V> CosAndSin(V x) {
  return {CosOf(x), SinOf(x)};
}
template <typename V>
HWY_NOINLINE Pair<V> CoshAndSinh(V x) {
  return {CoshOf(x), SinhOf(x)};
}
template <typename V>
HWY_NOINLINE V RealLog1p(V x) {
  return Log1pOf(x);
}

template <typename V>
HWY_INLINE auto IsModerate(Pair<V> z) {
  return IsWithin(hn::Abs(z.real) + hn::Abs(z.imag), ByWidth<V>(1e-12, 1e-100),
                  ByWidth<V>(1e12, 1e14));
}

template <typename V>
HWY_INLINE auto IsFinite(Pair<V> z) {
  return hn::And(hn::IsFinite(z.real), hn::IsFinite(z.imag));
}

// Whether exp(z) and exp(-z) are far from the ends of the range.
template <typename V>
HWY_INLINE auto HasModerateExp(Pair<V> z, double most = 80) {
  return hn::And(IsWithin(z.real, -most, most), IsWithin(z.imag, -1e30, 1e30));
}

// The functions of the circle are those of the hyperbola with the parts exchanged, and the other
// way.
template <typename V>
HWY_INLINE Pair<V> Exchanged(Pair<V> z) {
  return {z.imag, z.real};
}

template <typename V>
HWY_INLINE Pair<V> Plus(Pair<V> z, double real) {
  return {z.real + Like(z.real, real), z.imag};
}

template <typename V>
HWY_INLINE Pair<V> OneMinus(Pair<V> z) {
  return {Like(z.real, 1) - z.real, hn::Neg(z.imag)};
}

template <typename V>
HWY_NOINLINE Pair<V> ComplexSqrt(Pair<V> z) {
  const V half = Like(z.real, 0.5);
  const V larger = hn::Sqrt(half * (hn::Abs(z.real) + LengthOf(z.real, z.imag)));
  const V smaller = half * (hn::Abs(z.imag) / larger);
  const auto is_left = z.real < Like(half, 0);
  return {hn::IfThenElse(is_left, smaller, larger),
          hn::CopySign(hn::IfThenElse(is_left, larger, smaller), z.imag)};
}

template <typename V>
HWY_NOINLINE Pair<V> ComplexExp(Pair<V> z) {
  return CosAndSin(z.imag) * ExpOf(z.real);
}

template <typename V>
HWY_INLINE Pair<V> ComplexExpm1(Pair<V> z) {
  const auto [cosine, sine] = CosAndSin(z.imag);
  const V half_sine = CosAndSin(z.imag * Like(sine, 0.5)).imag;
  return {hn::MulSub(Expm1Of(z.real), cosine, half_sine * (half_sine + half_sine)) + Like(sine, 0),
          ExpOf(z.real) * sine};
}

// `excess` is the squared length less 1, without the cancellation.
template <typename V>
HWY_NOINLINE Pair<V> ComplexLog(Pair<V> z, V excess) {
  const V square = hn::MulAdd(z.real, z.real, z.imag * z.imag);
  const V twice = hn::IfThenElse(IsWithin(square, 0.5, 2), RealLog1p(excess), LogOf(square));
  return {Like(twice, 0.5) * twice, SleefAtan2(z.imag, z.real)};
}

template <typename V>
HWY_INLINE Pair<V> ComplexLog(Pair<V> z) {
  const V larger = hn::Max(hn::Abs(z.real), hn::Abs(z.imag));
  const V smaller = hn::Min(hn::Abs(z.real), hn::Abs(z.imag));
  return ComplexLog(z, hn::MulAdd(smaller, smaller, hn::MulSub(larger, larger, Like(larger, 1))));
}

template <typename V>
HWY_INLINE Pair<V> ComplexLog1p(Pair<V> z) {
  return ComplexLog(Plus(z, 1), hn::MulAdd(z.real, Plus(z, 2).real, z.imag * z.imag));
}

template <typename V>
HWY_INLINE Pair<V> ComplexSinh(Pair<V> z) {
  const auto [cosh, sinh] = CoshAndSinh(z.real);
  const auto [cosine, sine] = CosAndSin(z.imag);
  return {sinh * cosine, cosh * sine};
}

template <typename V>
HWY_INLINE Pair<V> ComplexCosh(Pair<V> z) {
  const auto [cosh, sinh] = CoshAndSinh(z.real);
  const auto [cosine, sine] = CosAndSin(z.imag);
  return {cosh * cosine, sinh * sine};
}

template <typename V>
HWY_INLINE Pair<V> ComplexTanh(Pair<V> z) {
  const auto [cosh, sinh] = CoshAndSinh(z.real);
  const auto [cosine, sine] = CosAndSin(z.imag);
  return Over(Pair<V>{sinh * cosh, sine * cosine}, hn::MulAdd(sinh, sinh, cosine * cosine));
}

// Kahan's formulas, from "Branch cuts for complex elementary functions" (1987).
template <bool kIsCosine, typename V>
HWY_NOINLINE Pair<V> ComplexArc(Pair<V> z) {
  const Pair<V> left = ComplexSqrt(OneMinus(z));
  const Pair<V> right = ComplexSqrt(Plus(z, 1));
  const V height = AsinhOf(hn::MulSub(left.real, right.imag, left.imag * right.real));
  if (kIsCosine) return {Like(height, 2) * SleefAtan2(left.real, right.real), hn::Neg(height)};
  return {SleefAtan2(z.real, hn::MulSub(left.real, right.real, left.imag * right.imag)), height};
}

template <typename V>
HWY_INLINE Pair<V> ComplexAcosh(Pair<V> z) {
  const Pair<V> arc = ComplexArc<true>(z);
  return {hn::Abs(arc.imag), hn::CopySign(arc.real, z.imag)};
}

template <typename V>
HWY_NOINLINE Pair<V> ComplexAtanh(Pair<V> z) {
  const V size = hn::Abs(z.real);
  const V gap = Like(size, 1) - size;
  const V square = z.imag * z.imag;
  const V real = RealLog1p(Like(size, 4) * size / hn::MulAdd(gap, gap, square));
  const V angle = SleefAtan2(z.imag + z.imag, hn::MulSub(gap, Like(size, 1) + size, square));
  return {hn::CopySign(Like(size, 0.25) * real, z.real), Like(size, 0.5) * angle};
}

// Whether z is of moderate size, and so are its distances from the branch points at 1 and -1.
template <typename V>
HWY_INLINE auto AvoidsBranchPoints(Pair<V> z) {
  return hn::And(IsModerate(z), hn::And(IsModerate(OneMinus(z)), IsModerate(Plus(z, 1))));
}

template <typename V>
HWY_INLINE auto IsSmallWhole(Pair<V> z) {
  return hn::And(z.imag == Like(z.real, 0),
                 hn::And(IsWithin(z.real, 0, 64), hn::Floor(z.real) == z.real));
}

// A whole power is taken by squaring, as the scalar function takes it.
template <typename V>
HWY_INLINE Pair<V> ComplexPower(Pair<V> z, Pair<V> w) {
  const hn::DFromV<V> d;
  const auto is_whole = IsSmallWhole(w);
  Pair<V> power = {Like(w.real, 1), hn::Zero(d)};
  Pair<V> base = z;
  auto has_factor = hn::MaskFalse(d);
  for (V left = hn::IfThenElseZero(is_whole, w.real); !hn::AllTrue(d, left == hn::Zero(d));) {
    const V half = hn::Floor(left * Like(left, 0.5));
    const auto is_odd = half + half != left;
    power = Select(is_odd, Select(has_factor, ProductOf(power, base), base), power);
    has_factor = hn::Or(has_factor, is_odd);
    base = ProductOf(base, base);
    left = half;
  }
  if (hn::AllTrue(d, is_whole)) return power;
  return Select(is_whole, power, ComplexExp(ProductOf(w, ComplexLog(z))));
}

// A function on vectors, and the lanes for which it is right if its value there is finite.
template <typename F>
struct Formula;

#define TY_FORMULA(F, covered, value)                                        \
  template <>                                                                \
  struct Formula<scalar::F> {                                                \
    template <typename V>                                                    \
    static HWY_INLINE auto Covers(Pair<V> z, [[maybe_unused]] Pair<V> w) {   \
      return covered;                                                        \
    }                                                                        \
    template <typename V>                                                    \
    static HWY_INLINE Pair<V> Apply(Pair<V> z, [[maybe_unused]] Pair<V> w) { \
      return value;                                                          \
    }                                                                        \
  }

template <typename V>
HWY_INLINE Pair<V> RealPair(V real) {
  return {real, Like(real, 0)};
}

template <typename V>
HWY_INLINE Pair<V> TimesI(Pair<V> z) {
  return {hn::Neg(z.imag), z.real};
}

TY_FORMULA(Multiply, IsFinite(z), ProductOf(z, w));
TY_FORMULA(Square, IsFinite(z), ProductOf(z, z));
TY_FORMULA(Divide, hn::And(HasModerateLength(z.real, z.imag), HasModerateLength(w.real, w.imag)),
           QuotientOf(z, w));
TY_FORMULA(Reciprocal, HasModerateLength(z.real, z.imag), QuotientOf(RealPair(Like(z.real, 1)), z));
TY_FORMULA(Abs, HasModerateLength(z.real, z.imag), RealPair(LengthOf(z.real, z.imag)));
TY_FORMULA(Signum, HasModerateLength(z.real, z.imag), Over(z, LengthOf(z.real, z.imag)));
TY_FORMULA(Pow, hn::And(IsModerate(z), IsFinite(w)), ComplexPower(z, w));
TY_FORMULA(Sqrt, HasModerateLength(z.real, z.imag), ComplexSqrt(z));
TY_FORMULA(Exp, HasModerateExp(z), ComplexExp(z));
TY_FORMULA(Expm1, HasModerateExp(z), ComplexExpm1(z));
TY_FORMULA(Log, IsModerate(z), ComplexLog(z));
TY_FORMULA(Log1p, hn::And(IsModerate(z), IsModerate(Plus(z, 1))), ComplexLog1p(z));
TY_FORMULA(Log2, IsModerate(z), Over(ComplexLog(z), Like(z.real, std::numbers::ln2)));
TY_FORMULA(Log10, IsModerate(z), Over(ComplexLog(z), Like(z.real, std::numbers::ln10)));
TY_FORMULA(Sinh, HasModerateExp(z), ComplexSinh(z));
TY_FORMULA(Cosh, HasModerateExp(z), ComplexCosh(z));
TY_FORMULA(Tanh, HasModerateExp(z, 20), ComplexTanh(z));
TY_FORMULA(Sin, HasModerateExp(Exchanged(z)), Exchanged(ComplexSinh(Exchanged(z))));
TY_FORMULA(Cos, HasModerateExp(Exchanged(z)), ComplexCosh(TimesI(z)));
TY_FORMULA(Tan, HasModerateExp(Exchanged(z), 20), Exchanged(ComplexTanh(Exchanged(z))));
TY_FORMULA(Asin, AvoidsBranchPoints(z), ComplexArc<false>(z));
TY_FORMULA(Acos, AvoidsBranchPoints(z), ComplexArc<true>(z));
TY_FORMULA(Acosh, AvoidsBranchPoints(z), ComplexAcosh(z));
TY_FORMULA(Atanh, AvoidsBranchPoints(z), ComplexAtanh(z));
TY_FORMULA(Asinh, AvoidsBranchPoints(Exchanged(z)), Exchanged(ComplexArc<false>(Exchanged(z))));
TY_FORMULA(Atan, AvoidsBranchPoints(Exchanged(z)), Exchanged(ComplexAtanh(Exchanged(z))));
#undef TY_FORMULA

template <typename F, typename T>
void FormulaLoop(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  using Result = decltype(F::Apply(Complex<T>{}, {}, {}));
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const std::int64_t lanes = std::min(kLanes, count - i);
    const auto* first = static_cast<const Complex<T>*>(a) + i;
    const auto* second = static_cast<const Complex<T>*>(b) + i;
    Result* to = static_cast<Result*>(out) + i;
    PrefetchAhead<2>(first, kLanes);
    if (F::kInfo.arity > 1) PrefetchAhead<2>(second, kLanes);
    const auto z = LoadPairs(d, first, lanes);
    const auto w = F::kInfo.arity == 1 ? z : LoadPairs(d, second, lanes);
    const auto values = Formula<F>::Apply(z, w);
    const auto covered = hn::And(Formula<F>::Covers(z, w), IsFinite(values));
    const bool is_whole = lanes == kLanes && hn::AllTrue(d, covered);
    Result fast[kLanes];
    if constexpr (kIsComplex<Result>) {
      StorePairs(d, values, is_whole ? to : fast, kLanes);
    } else {
      hn::StoreU(values.real, d, is_whole ? to : fast);
    }
    if (HWY_LIKELY(is_whole)) continue;
    const std::uint64_t is_covered = hn::BitsFromMask(d, covered);
    static const ScalarLoop plain =
        PlainLoopFor(F::kId, sizeof(T) == 4 ? DType::kComplex64 : DType::kComplex128);
    HWY_UNROLL(1)
    for (std::int64_t k = 0; k < lanes; ++k) {
      if ((is_covered >> k & 1) == 0) plain(fast + k, first + k, second + k, first + k, 1);
    }
    std::copy_n(fast, lanes, to);
  }
}

// A product needs no parting of the real and imaginary parts, which would take longer than it does.
// It rounds as ProductOf does.
template <typename T>
void ProductLoop(void* out, const void* a, const void* b, const void* /*c*/, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const T* first = static_cast<const T*>(a);
  const T* second = static_cast<const T*>(b);
  T* to = static_cast<T*>(out);
  const auto product = [&](std::int64_t at) HWY_ATTR {
    const auto z = hn::LoadU(d, first + at);
    const auto w = hn::LoadU(d, second + at);
    return hn::AddSub(hn::DupEven(z) * w, hn::DupOdd(z) * hn::Reverse2(d, w));
  };
  std::int64_t i = 0;
  for (; i + (2 * kLanes) <= 2 * count; i += 2 * kLanes) {
    PrefetchAhead<2>(first + i, 2 * kLanes);
    PrefetchAhead<2>(second + i, 2 * kLanes);
    const auto low = product(i);
    const auto high = product(i + kLanes);
    if (!hn::AllTrue(d, hn::IsFinite(low + high))) break;
    hn::StoreU(low, d, to + i);
    hn::StoreU(high, d, to + i + kLanes);
  }
  FormulaLoop<scalar::Multiply, T>(to + i, first + i, second + i, first + i, count - (i / 2));
}

// The compiler's loop for this would branch on each condition.
template <typename T>
void WhereLoop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const T* conditions = static_cast<const T*>(a);
  const T* first = static_cast<const T*>(b);
  const T* second = static_cast<const T*>(c);
  T* to = static_cast<T*>(out);
  std::int64_t i = 0;
  for (; i + kLanes <= 2 * count; i += kLanes) {
    PrefetchAhead<2>(first + i, kLanes);
    PrefetchAhead<2>(second + i, kLanes);
    const auto parts = hn::LoadU(d, conditions + i);
    const auto is_false = hn::And(parts == hn::Zero(d), hn::Reverse2(d, parts) == hn::Zero(d));
    hn::StoreU(hn::IfThenElse(is_false, hn::LoadU(d, second + i), hn::LoadU(d, first + i)), d,
               to + i);
  }
  for (; i < 2 * count; i += 2) {
    const T* chosen = conditions[i] == 0 && conditions[i + 1] == 0 ? second : first;
    to[i] = chosen[i];
    to[i + 1] = chosen[i + 1];
  }
}

#endif

ScalarLoop ComplexLoop([[maybe_unused]] ScalarFunction function, [[maybe_unused]] DType dtype) {
  ScalarLoop loop = nullptr;
#if TY_HAS_VECTOR_MATH
  scalar::AllFunctions::Visit(function, [&]<typename F>(F) HWY_ATTR {
    if constexpr (requires { sizeof(Formula<F>); })
      loop = dtype == DType::kComplex64 ? FormulaLoop<F, float> : FormulaLoop<F, double>;
  });
  if (function == ScalarFunction::kMultiply)
    loop = dtype == DType::kComplex64 ? ProductLoop<float> : ProductLoop<double>;
  if (function == ScalarFunction::kWhere)
    loop = dtype == DType::kComplex64 ? WhereLoop<float> : WhereLoop<double>;
#endif
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {

HWY_EXPORT(ComplexLoop);

ScalarLoop ComplexLoopFor(ScalarFunction function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(ComplexLoop)(function, dtype);
}

}  // namespace tensoryard::cpu
#endif
