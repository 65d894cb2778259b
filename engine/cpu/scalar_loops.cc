#include "engine/cpu/scalar_loops.h"

#include <algorithm>
#include <limits>

#include "engine/backend/scalar_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/scalar_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// After those two.
#include "hwy/contrib/math/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensoryard::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename F, typename T>
void VectorLoop(void* out, const void* a, const void* b, const void* c, std::int64_t count) {
  using Given = decltype(F::Apply(T{}, T{}, T{}));
  using Result = std::conditional_t<std::is_same_v<Given, bool>, std::uint8_t, Given>;
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC ivdep
#endif
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<Result*>(out)[i] = F::Apply(
        static_cast<const T*>(a)[i], static_cast<const T*>(b)[i], static_cast<const T*>(c)[i]);
  }
}

#if HWY_TARGET != HWY_EMU128

// Highway's own form of a function, and the range within which it is accurate.
template <typename F>
struct Fast;

#define TY_FAST(F, low, high, expression)                         \
  template <>                                                     \
  struct Fast<scalar::F> {                                        \
    template <typename T>                                         \
    static constexpr std::array<T, 2> kRange = {T(low), T(high)}; \
    template <typename D, typename V>                             \
    static HWY_INLINE V Apply([[maybe_unused]] D d, V x) {        \
      return expression;                                          \
    }                                                             \
  }

#define TY_KEEPING_ZERO(value) hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, value)
TY_FAST(Sqrt, 0, kLargest<T>, hn::Sqrt(x));
TY_FAST(Exp, sizeof(T) == 4 ? -87 : -700, sizeof(T) == 4 ? 88 : 700, hn::Exp(d, x));
TY_FAST(Expm1, -87, 88, TY_KEEPING_ZERO(hn::Expm1(d, x)));
TY_FAST(Log, std::numeric_limits<T>::min(), kLargest<T>, hn::Log(d, x));
TY_FAST(Log1p, -0.5, 1e30, TY_KEEPING_ZERO(hn::Log1p(d, x)));
TY_FAST(Sin, -1000, 1000, TY_KEEPING_ZERO(hn::Sin(d, x)));
TY_FAST(Cos, -1000, 1000,
        hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, 1e-8F)), hn::Set(d, 1), hn::Cos(d, x)));
TY_FAST(Tanh, -40, 40, TY_KEEPING_ZERO(hn::Tanh(d, x)));
#undef TY_KEEPING_ZERO
#undef TY_FAST

// An element's result never depends on its neighbours or its place.
template <typename F, typename T>
void FastLoop(void* out, const void* a, const void* /*b*/, const void* /*c*/, std::int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t kLanes = hn::MaxLanes(d);
  const auto [low, high] = Fast<F>::template kRange<T>;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const std::int64_t lanes = std::min(kLanes, count - i);
    const T* from = static_cast<const T*>(a) + i;
    T* to = static_cast<T*>(out) + i;
    const auto x = lanes == kLanes ? hn::LoadU(d, from) : hn::LoadN(d, from, lanes);
    const auto y = Fast<F>::Apply(d, x);
    if (HWY_LIKELY(lanes == kLanes && hn::AllTrue(d, hn::And(hn::Ge(x, hn::Set(d, low)),
                                                             hn::Le(x, hn::Set(d, high)))))) {
      hn::StoreU(y, d, to);
      continue;
    }
    T fast[kLanes];
    hn::StoreU(y, d, fast);
    for (std::int64_t k = 0; k < lanes; ++k)
      to[k] = from[k] >= low && from[k] <= high ? fast[k] : F::Apply(from[k], T{}, T{});
  }
}

#endif

ScalarLoop VectorLoopFor(ScalarFunction function, DType dtype) {
  ScalarLoop loop = nullptr;
  scalar::AllFunctions::Visit(function, [&]<typename F>(F) HWY_ATTR {
    VisitDType(dtype, [&]<typename T>(T) HWY_ATTR {
      if constexpr (scalar::kComputesIn<F, T> && !kIsComplex<T>) {
        if constexpr ((F::kTraits & kCostly) == 0) loop = VectorLoop<F, T>;
#if HWY_TARGET != HWY_EMU128
        if constexpr (requires { sizeof(Fast<F>); }) loop = FastLoop<F, T>;
#endif
      }
    });
  });
  return loop;
}

}  // namespace
}  // namespace tensoryard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensoryard::cpu {
namespace {
HWY_EXPORT(VectorLoopFor);
}  // namespace

ScalarLoop LoopFor(ScalarFunction function, DType dtype) {
  const ScalarLoop vectorized = HWY_DYNAMIC_DISPATCH(VectorLoopFor)(function, dtype);
  return vectorized != nullptr ? vectorized : PlainLoopFor(function, dtype);
}

}  // namespace tensoryard::cpu
#endif
